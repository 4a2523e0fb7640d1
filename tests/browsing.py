"""Serving the demo, and using it in a real browser as a visitor would."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager

import imagecodecs
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
needs_a_browser = pytest.mark.skipif(
    not BROWSER and not os.getenv("CI"), reason="needs Chromium on PATH"
)
PATIENCE = 120_000  # milliseconds, for an event that should come
TABS = {"denoise": "Denoise", "lab": "Noise lab", "dvi": "ScoreDVI", "toy": "Tweedie in 1-D"}
expect.set_options(timeout=PATIENCE)


@contextmanager
def served(command, home, **settings):
    """The server's address and its process."""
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
        (watchdog := threading.Timer(PATIENCE / 1000, server.kill)).start()
        try:
            started = any(f"127.0.0.1:{port}" in line for line in server.stdout)
            watchdog.cancel()
            assert started
            yield f"http://127.0.0.1:{port}", server
        finally:
            server.terminate()
            server.communicate(timeout=PATIENCE / 1000)  # until its children have gone too


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=BROWSER, args=[only_loopback])


@contextmanager
def visit(browser, address, **device):
    """The Denoise tab, once it has finished opening."""
    with browser.new_page(**device) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.set_default_timeout(PATIENCE)
        page.goto(address)
        yield Tab(page, "denoise").settled()
        assert not errors


class Tab:
    def __init__(self, page, name):
        self.page, self.root = page, page.locator(f"#{name}")
        self.status = self.slot("status")

    def open(self, name):
        self.page.get_by_role("tab", name=TABS[name], exact=True).click()
        return Tab(self.page, name)

    def slot(self, name):
        return self.root.locator(f"[data-slot={name}]")

    def settled(self, status=""):
        """Wait until the status says that, and nothing is left to come."""
        expect(self.status).to_contain_text(status)
        expect(self.root).to_have_attribute("aria-busy", "false")
        return self

    def press(self, name):
        self.root.get_by_role("button", name=name, exact=True).click()

    def choose(self, name):
        self.root.get_by_label(name, exact=True).click()

    def type(self, label, value):
        self.root.get_by_label(f"number input for {label}").fill(str(value))

    def upload(self, name, content):
        content = imagecodecs.png_encode(content) if isinstance(content, np.ndarray) else content
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": bytes(content)}
        self.root.locator("input[type=file]").set_input_files(file)

    def pixels(self, slot):
        """Of the slot's topmost picture."""
        address = self.slot(slot).locator("img").last.evaluate("picture => picture.src")
        return imagecodecs.png_decode(self.page.request.get(address).body())

    def download(self):
        """The file's name and its bytes."""
        with self.page.expect_download() as pending:
            self.root.locator("[data-slot=download]:not(.stale) a[href]").click()
        return pending.value.suggested_filename, pending.value.path().read_bytes()

    def downloaded(self):
        return imagecodecs.png_decode(self.download()[1])

    def run_snippet(self):
        """The variables that the code on the page leaves."""
        variables = {}
        exec(self.root.locator("[data-slot=code]:not(.stale) code").text_content(), variables)
        return variables
