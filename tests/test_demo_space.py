"""The staged Space: on CPU hardware, and under the real `spaces` package as on ZeroGPU."""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
import tifffile
from browsing import PATIENCE, chromium, needs_a_browser, served, visit
from conftest import CLEAN, NOISY, psnr
from playwright.sync_api import expect

pytestmark = needs_a_browser
TESTS = Path(__file__).parent


class Scheduler(BaseHTTPRequestHandler):
    """ZeroGPU's scheduler, for a visitor who has `server.left` seconds."""

    def do_POST(self):
        _, _, path, query, _ = urlsplit(self.path)
        asked, code, answer = dict(parse_qsl(query)), 200, {}
        if path == "/schedule" and int(asked["durationSeconds"]) > self.server.left:
            code, answer = 429, {"left": self.server.left, "wait": 3600}
        elif path == "/schedule":
            answer = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "GPU-0", "allowToken": "token"}
            self.server.calls.append(asked)
        elif path == "/release":
            self.server.releases.put(asked)
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def scheduler():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scheduler) as server:
        server.left, server.calls, server.releases = 120, [], Queue()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def space(tmp_path):
    script = TESTS.parent / "scripts" / "stage.py"
    subprocess.run([sys.executable, script, "space", tmp_path], check=True)
    # Mark both packages, to show that the staged copies are the ones that run.
    for name in ("scoreprior", "scoreprior_demo"):
        with (tmp_path / name / "__init__.py").open("a") as file:
            file.write(f"open('{name}-ran', 'w').close()\n")
    yield tmp_path
    assert len(list(tmp_path.glob("*-ran"))) == 2


def test_the_staged_space_runs_on_its_own(space):
    with (space / "scoreprior_demo" / "__init__.py").open("a") as file:  # as ZeroGPU needs
        file.write("import sys\nassert 'spaces' in sys.modules and 'torch' not in sys.modules\n")
    with (
        served([sys.executable, "app.py"], space) as (address, _),
        chromium() as browser,
        visit(browser, address) as tab,
    ):
        tab.upload("portrait.png", NOISY)
        assert psnr(tab.settled("portrait.png").downloaded(), CLEAN) > psnr(NOISY, CLEAN) + 7
    assert "torch>=2.8,<2.12\n" in (space / "requirements.txt").read_text()


def test_on_zero_gpu_only_long_jobs_are_calls_and_they_stream_stop_and_explain(space, scheduler):
    (space / "cgroup").write_text("0::/space")
    tifffile.imwrite(space / "infinite.tif", np.where(NOISY[..., 0] > 250, np.inf, NOISY[..., 0]))
    settings = {
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{scheduler.server_port}",
        "ZEROGPU_PROC_SELF_CGROUP_PATH": str(space / "cgroup"),
    }
    command = [sys.executable, TESTS / "demo_servers" / "zero_gpu.py"]
    with (
        served(command, space, **settings) as (address, _),
        chromium() as browser,
        visit(browser, address, extra_http_headers={"X-IP-Token": "a.e30.b"}) as tab,
    ):
        tab.type("Strength, brightness", 0.5)
        tab.upload("portrait.png", NOISY)
        tab.settled("Denoised portrait.png").choose("Posterior draw")
        lab = tab.settled("could have given").open("lab").settled("score-gaussian")
        lab.choose("Noise model")
        lab.page.get_by_role("option", name="11. Gamma, plus Gaussian").click()
        lab.settled("No bundled score").type("Shape alpha", 30)
        expect(lab.slot("code")).to_contain_text("Gamma(30)")
        assert not scheduler.calls

        lab.press("Learn the score from this image")
        expect(lab.slot("learned").locator("img")).to_be_visible()
        lab.press("Stop")
        assert scheduler.releases.get(timeout=PATIENCE / 1000)["fail"] == "false"

        dvi = lab.open("dvi").settled()
        dvi.upload("portrait.png", NOISY)
        dvi.settled("portrait.png").choose("As published (slow)")
        dvi.settled("64 by 64").press("Run")
        expect(dvi.status).to_contain_text(re.compile(r"\b[1-9]\d* steps so far"))
        dvi.press("Stop")
        dvi.settled("Stopped").choose("Fast")
        dvi.settled("Press Run").press("Run")
        assert psnr(dvi.settled("Finished").pixels("mean"), CLEAN) > psnr(NOISY, CLEAN) + 7
        assert [call["token"] for call in scheduler.calls] == ["a.e30.b"] * 3
        assert scheduler.releases.qsize() == 2
        _, slow, fast = (int(call["durationSeconds"]) for call in scheduler.calls)
        assert fast <= 15 < slow <= 45

        dvi.upload("infinite.tif", (space / "infinite.tif").read_bytes())
        dvi.settled("infinite.tif").press("Run")
        expect(dvi.status.get_by_role("alert")).to_contain_text("contains infinity")
        scheduler.left = 5
        dvi.press("Run")
        expect(dvi.status.get_by_role("alert")).to_contain_text("5s left")
