"""The launched app, in a real browser."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from conftest import CLEAN, NOISY, add_noise, psnr
from PIL import Image
from playwright.sync_api import expect, sync_playwright

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
pytestmark = pytest.mark.skipif(
    not BROWSER and not os.getenv("CI"), reason="needs Chromium on PATH"
)
expect.set_options(timeout=60_000)


@contextmanager
def served(command, home, **settings):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = os.environ | settings
    environment |= {
        "PYTHONUNBUFFERED": "1",
        "GRADIO_TEMP_DIR": str(home / "cache"),
        "GRADIO_SERVER_PORT": str(port),
    }
    with subprocess.Popen(
        command, cwd=home, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert any(f"127.0.0.1:{port}" in line for line in server.stdout)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    home = tmp_path_factory.mktemp("demo")
    (home / "mine").mkdir()
    Image.fromarray(NOISY).save(home / "mine" / "ours.png")
    program = (
        [os.environ["SCOREPRIOR"]]
        if "SCOREPRIOR" in os.environ
        else [sys.executable, "-m", "scoreprior"]
    )
    with served([*program, "demo", "--no-browser", "--examples", "mine"], home) as found:
        yield found
    assert not [path for path in (home / "cache").rglob("*") if path.is_file()]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@contextmanager
def visit(browser, address):
    with browser.new_page() as page:
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(address)
        yield page


@pytest.fixture
def page(browser, address):
    with visit(browser, address) as page:
        yield page


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def decibels(page, name):
    return float(re.search(r"([\d.]+) dB", page.locator(name).inner_text())[1])


def upload(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": bytes(content)}
    page.locator("#upload input[type=file]").set_input_files(file)


def download(page):
    expect(page.locator("#status")).to_contain_text("Denoised")
    with page.expect_download() as pending:
        page.locator("#download").click()
    return pending.value.suggested_filename, imagecodecs.png_decode(
        pending.value.path().read_bytes()
    )


def test_the_download_is_closer_to_the_clean_image_than_the_upload(page):
    upload(page, "portrait.png", imagecodecs.png_encode(NOISY))
    name, result = download(page)
    assert name == "portrait_denoised.png"
    assert psnr(result, CLEAN) > psnr(NOISY, CLEAN) + 7
    expect(page.locator("#slider img")).to_have_count(2)
    expect(page.locator("#std img")).to_have_js_property("naturalWidth", CLEAN.shape[1])


def test_sixteen_bits_come_back_as_sixteen_bits(page):
    upload(page, "deep.png", imagecodecs.png_encode(np.uint16(NOISY[..., 1]) * 16))
    _, result = download(page)
    assert result.dtype == np.uint16
    assert psnr(result / 16, CLEAN[..., 1]) > psnr(NOISY[..., 1], CLEAN[..., 1]) + 5


def test_a_click_moves_the_view_of_a_large_image(page, tmp_path):
    halves = np.repeat([[60] * 1200 + [190] * 1200], 200, 0)
    upload(page, "wide.png", imagecodecs.png_encode(add_noise(halves)))
    after = page.locator("#slider img").last
    expect(after).to_be_visible()
    middle = after.get_attribute("src")
    overview = page.locator("#overview img")
    box = overview.bounding_box()
    overview.click(position={"x": box["width"] * 0.9, "y": box["height"] / 2})
    expect(after).not_to_have_attribute("src", middle)
    (tmp_path / "view.png").write_bytes(page.request.get(after.get_attribute("src")).body())
    assert np.min(Image.open(tmp_path / "view.png")) > 150


def test_a_broken_upload_is_named_and_the_next_one_works(page):
    upload(page, "notes.png", b"not an image")
    expect(page.locator("#status [role=alert]")).to_contain_text(
        "cannot read notes.png: it is not a PNG"
    )
    expect(page.locator("#download")).to_be_hidden()
    page.locator("#upload").get_by_label("Clear").click()
    upload(page, "portrait.png", imagecodecs.png_encode(NOISY))
    assert download(page)[1].shape == NOISY.shape


def test_a_name_stays_text(page):
    upload(page, "<img src=x onerror=alert(1)>**a**.png", b"not an image")
    expect(page.locator("#status [role=alert]")).to_contain_text("cannot read")
    expect(page.locator("#status img, #status strong")).to_have_count(0)


def test_too_many_pixels_are_refused_from_the_header(page, tmp_path):
    Image.new("1", (9000, 8000)).save(tmp_path / "vast.png")
    upload(page, "vast.png", (tmp_path / "vast.png").read_bytes())
    expect(page.locator("#status [role=alert]")).to_contain_text("the limit is 64 MP")


def test_a_pasted_picture_replaces_an_example(page):
    press(page, "Cat (simulated noise)")
    expect(page.locator("#status")).to_contain_text(re.compile("451 by 300.*Poisson noise of 0.2"))
    paste = """bytes => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png"));
        document.dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
    }"""
    page.evaluate(paste, list(imagecodecs.png_encode(NOISY)))
    expect(page.locator("#status")).to_contain_text("160 by 128")


def test_two_visitors_with_one_file_get_their_own_download(page, browser, address):
    press(page, "ours.png")
    full = download(page)[1]
    with visit(browser, address) as other:
        other.get_by_label("number input for Strength").fill("0")
        press(other, "ours.png")
        assert np.array_equal(download(other)[1], NOISY)
    assert np.array_equal(download(page)[1], full)
    assert psnr(full, CLEAN) > psnr(NOISY, CLEAN) + 7


def test_the_diffusion_prior_can_be_chosen(page):
    upload(page, "small.png", imagecodecs.png_encode(NOISY[:48, 60:108]))
    bundled = download(page)[1]
    page.get_by_label("Diffusion model").click()
    expect(page.locator(".cm-content").first).to_contain_text("ddpm-cifar10-32")
    assert 28 < psnr(download(page)[1], bundled) < 50


def test_the_noise_lab_shows_both_routes_guesses_learns_and_stops(page):
    press(page, "Noise lab", "tab")
    status = page.locator("#lab-status")
    expect(status).to_contain_text("score-gaussian")
    assert decibels(page, "#learned") > decibels(page, "#noisy") + 9
    page.get_by_label("Noise model").click()
    press(page, "5. Gamma", "option")
    expect(status).to_contain_text("score-gamma")
    box = page.get_by_label("number input for Shape alpha")
    box.clear()
    box.press_sequentially("10", delay=300)
    expect(status).to_contain_text("No bundled score")
    assert decibels(page, "#pretrained") > decibels(page, "#noisy") + 9
    expect(page.locator("#formula .katex")).to_have_count(2)
    expect(page.locator(".cm-content:visible")).to_contain_text("Gamma(10)")
    assert not page.locator(".toast-body").count()
    press(page, "Guess the noise")
    expect(status).to_contain_text(re.compile(r"Gamma noise with alpha (9|10)\b"))
    press(page, "Learn the score from this image")
    expect(status).to_contain_text(re.compile(r"step [1-4]\d\d of"))
    page.locator("#lab-stop").click()
    expect(status).to_have_text("Stopped.")
    expect(page.locator("#learned img")).to_be_visible()


def test_scoredvi_streams_stops_and_runs_on_the_region_picked(page):
    press(page, "ScoreDVI", "tab")
    status = page.locator("#dvi-status")
    press(page, "Cat (simulated noise)")
    region = page.locator("#region img")
    page.get_by_label("As published").click()
    page.get_by_label("Image-wise").click()
    region.wait_for()
    press(page, "Run")
    expect(status).to_contain_text(re.compile("Working: .* 64 by 64"))
    page.locator("#stop").click()
    expect(status).to_have_text("Stopped.")

    page.get_by_label("Fast", exact=True).click()
    region.scroll_into_view_if_needed()
    box = region.bounding_box()
    with page.expect_response(lambda r: "file=" in r.url):
        region.click(position={"x": box["width"] * 0.75, "y": box["height"] / 2})
    page.wait_for_timeout(500)
    press(page, "Run")
    expect(status).to_contain_text("Finished")
    expect(page.locator(".cm-content:visible")).to_contain_text("195:451")
    expect(page.locator("#weights img")).to_have_js_property("naturalWidth", 4 * 256)
    expect(page.locator("#terms")).to_contain_text("L5 weights")
    press(page, "Cell (simulated noise)")
    expect(page.locator("#mean img")).to_have_count(0)


def test_the_toy_shows_the_gap_and_every_notebook_link_opens(page, address):
    press(page, "Tweedie in 1-D", "tab")
    expect(page.locator("#toy-status")).to_contain_text("is 0.00 grey levels")
    press(page, "Gamma leaves a gap")
    expect(page.locator("#toy-status")).to_contain_text(re.compile(r"is 1\d\."))
    expect(page.locator("#gap")).to_contain_text("posterior std")
    for tab in ("Noise lab", "ScoreDVI", "Denoise"):
        press(page, tab, "tab")
        expect(page.locator(".notebooks:visible a").first).to_be_visible()
    links = [link.get_attribute("href") for link in page.locator(".notebooks a").all()]
    assert len(links) == 11
    assert all("# %%" in page.request.get(f"{address}/{link}").text() for link in links)


PICKLING_GPU = """
import inspect, pickle, sys
assert "torch" not in sys.modules

def GPU(function):
    def copy(value):
        return pickle.loads(pickle.dumps(value))

    def call(*arguments):
        open("gpu-calls", "a").write(function.__name__ + " ")
        result = function(*copy(arguments))
        return map(copy, result) if inspect.isgenerator(result) else copy(result)

    return call
"""


@pytest.mark.parametrize("hardware", ["cpu", "zero"])
def test_the_staged_space_runs_on_its_own(browser, tmp_path, hardware):
    script = Path(__file__).parents[1] / "scripts" / "stage.py"
    subprocess.run([sys.executable, script, "space", tmp_path], check=True)
    # Mark both packages, to show that the staged copies are the ones that run.
    for name in ("scoreprior", "scoreprior_demo"):
        with (tmp_path / name / "__init__.py").open("a") as file:
            file.write(f"open('{name}-ran', 'w').close()\n")
    (tmp_path / "spaces.py").write_text(PICKLING_GPU)
    settings = {"SPACES_ZERO_GPU": "true" * (hardware == "zero")}
    with (
        served([sys.executable, "app.py"], tmp_path, **settings) as address,
        visit(browser, address) as page,
    ):
        upload(page, "portrait.png", imagecodecs.png_encode(NOISY))
        assert psnr(download(page)[1], CLEAN) > psnr(NOISY, CLEAN) + 7
        if hardware == "zero":
            press(page, "Noise lab", "tab")
            expect(page.locator("#lab-status")).to_contain_text("score-gaussian")
            press(page, "ScoreDVI", "tab")
            press(page, "Cell (simulated noise)")
            page.locator("#region img").wait_for()
            press(page, "Run")
            expect(page.locator("#dvi-status")).to_contain_text("Finished")
            assert (tmp_path / "gpu-calls").read_text() == "denoise both_routes infer "
    assert len(list(tmp_path.glob("*-ran"))) == 2
    assert "torch>=2.8,<2.12\n" in (tmp_path / "requirements.txt").read_text()
