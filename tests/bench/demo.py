"""The demo in Chromium: python tests/bench/demo.py PHOTO [--visitors 8]

With one visitor, how soon the page answers. With more, the server's peak memory on Linux, while
each uploads its own copy of the photo at once.
"""

import argparse
import re
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))
from browsing import chromium, expect, served, visit

# From the visitor's next action until a new denoised window has been painted.
STOPWATCH = """() => {
    const picture = () =>
        document.querySelector("[data-slot=view]:not(.stale) .result")?.src;
    const old = picture();
    let began;
    for (const kind of ["input", "pointerup"])
        addEventListener(kind, () => (began ??= performance.now()), { capture: true, once: true });
    window.seconds = new Promise((report) =>
        new MutationObserver((_, observer) => {
            if (!picture() || picture() === old) return;
            observer.disconnect();
            requestAnimationFrame(() => report((performance.now() - began) / 1000));
        }).observe(document.body, { subtree: true, childList: true, attributes: true }),
    );
}"""
DESKTOP = {"viewport": {"width": 1600, "height": 1000}}


def timed(tab, action):
    tab.page.evaluate(STOPWATCH)
    action()
    return tab.page.evaluate("seconds")


def start_up(browser, address, began):
    with browser.new_page(**DESKTOP) as page:
        page.goto(address, wait_until="commit")
        for name, sign in [("the page", ".chooser"), ("the example", ".result")]:
            page.wait_for_function("sign => document.querySelector(sign)", arg=sign)
            print(f"{name} shows {time.perf_counter() - began:.1f} s after the command")


def waits(tab, photo):
    def report(name, seconds):
        print(f"{name}: median {np.median(seconds):.2f} s, longest {max(seconds):.2f} s")

    def strengths(values):
        return [timed(tab, lambda v=v: tab.type("Strength, brightness", v)) for v in values]

    box, overview = tab.root.locator("input[type=file]"), tab.root.locator(".overview")
    report("first window", [timed(tab, lambda: box.set_input_files(photo))])
    print("of", tab.root.locator(".viewer").evaluate("e => [e.clientWidth, e.clientHeight]"))
    report("strength, while the rest is denoised", strengths([0.9, 0.7, 0.5, 0.3, 0.1]))
    tab.settled("Denoised")
    places = [{"x": x, "y": 30} for x in (20, 45, 70, 95, 120)]
    report("panning", [timed(tab, lambda p=p: overview.click(position=p)) for p in places])
    report("strength", strengths([0.2, 0.4, 0.6, 0.8, 1]))


def crowd(tabs, photo, home):
    images = [np.roll(Image.open(photo), 100 * number, 1) for number in range(len(tabs))]
    for number, image in enumerate(images):
        Image.fromarray(image).save(home / f"{number}.jpg", quality=95)
    for number, tab in enumerate(tabs):
        tab.root.locator("input[type=file]").set_input_files(home / f"{number}.jpg")
    for number, tab in enumerate(tabs):
        expect(tab.status).to_contain_text(f"Denoised {number}.jpg", timeout=900_000)
        result = np.float32(tab.downloaded()[::8, ::8])
        assert np.argmin([np.abs(result - image[::8, ::8]).mean() for image in images]) == number


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--visitors", type=int, default=1)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        command = [sys.executable, "-m", "scoreprior", "demo", "--no-browser"]
        browser, began = stack.enter_context(chromium()), time.perf_counter()
        address, server = stack.enter_context(served(command, home))
        start_up(browser, address, began)
        tabs = [
            stack.enter_context(visit(browser, address, **DESKTOP))
            for _ in range(arguments.visitors)
        ]
        if len(tabs) == 1:
            waits(tabs[0], arguments.photo)
        else:
            crowd(tabs, arguments.photo, home)
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]
        print(f"the server's peak memory: {int(peak) * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
