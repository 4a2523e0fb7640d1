"""The launched app, in a real browser."""

import os
import shutil
import socket
import subprocess
import sys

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


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    home = tmp_path_factory.mktemp("demo")
    program = (
        [os.environ["SCOREPRIOR"]]
        if "SCOREPRIOR" in os.environ
        else [sys.executable, "-m", "scoreprior"]
    )
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "GRADIO_TEMP_DIR": str(home / "cache")}
    command = [*program, "demo", "--no-browser", "--port", str(port)]
    with subprocess.Popen(
        command, cwd=home, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert any(f"127.0.0.1:{port}" in line for line in server.stdout)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def page(browser, address):
    page = browser.new_page()
    page.route(lambda url: not url.startswith(address), lambda route: route.abort())
    page.goto(address)
    yield page
    page.close()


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
