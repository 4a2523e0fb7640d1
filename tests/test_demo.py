"""The launched app, in a real browser."""

import os
import re
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from browsing import PATIENCE, Tab, chromium, needs_a_browser, served, visit
from conftest import CLEAN, NOISY, add_noise, psnr
from PIL import Image
from playwright.sync_api import expect
from skimage import data

import scoreprior as sp
from scoreprior.course import examples
from scoreprior.denoising import Job

pytestmark = needs_a_browser
SERVERS = Path(__file__).with_name("demo_servers")
STALE = re.compile("stale")
WIDE = add_noise(np.tile(CLEAN, (1, 20, 1)))  # 3,200 pixels, of which a window shows a part


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("demo")
    for name in ("mine", "stuck", "slow"):
        (home / name).mkdir()
    Image.fromarray(NOISY).save(home / "mine" / "ours.png")
    return home


@pytest.fixture(scope="module")
def address(home):
    gated = [sys.executable, SERVERS / "gated.py"]
    program = [os.environ["SCOREPRIOR"]] if "SCOREPRIOR" in os.environ else gated
    with served([*program, "demo", "--no-browser", "--examples", "mine"], home) as (found, _):
        yield found
    assert not list((home / "cache").glob("scoreprior-*"))
    assert not [path for path in (home / "cache").rglob("*") if path.is_file()]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser, address):
    with visit(browser, address) as tab:
        yield tab


@pytest.fixture
def gate(home):
    """Halt a task after some steps; see `demo_servers/gated.py`. It gives a wait for that."""

    @contextmanager
    def closed(path, steps=0):
        mark = home / f"{path}.reached"

        def reached():
            deadline = time.time() + PATIENCE / 1000
            while not mark.exists():
                assert time.time() < deadline
                time.sleep(0.02)

        (home / path).write_text(str(steps))
        try:
            yield reached
        finally:
            (home / path).unlink()
            mark.unlink(missing_ok=True)

    return closed


def in_view(tab, whole):
    """The part of a picture that the viewer's window covers, from where the browser puts it."""
    plane = tab.root.locator(".after .plane").bounding_box()
    box = tab.root.locator(".after img").last.bounding_box()
    scale = whole.shape[1] / plane["width"]
    top, left = (round((box[axis] - plane[axis]) * scale) for axis in "yx")
    height, width = (round(box[side] * scale) for side in ("height", "width"))
    return whole[top : top + height, left : left + width]


def delivers(tab, expected):
    """Whether the view and the download both have exactly these pixels."""
    whole, expected = tab.downloaded(), expected.squeeze()
    return np.array_equal(whole, expected) and np.array_equal(
        tab.pixels("view"), in_view(tab, whole)
    )


def drag(tab, right):
    box = tab.root.locator(".viewer").bounding_box()
    x, y = box["x"] + box["width"] / 2 - right / 2, box["y"] + 60
    tab.page.mouse.move(x, y)
    tab.page.mouse.down()
    tab.page.mouse.move(x + right, y, steps=2)
    tab.page.mouse.up()


def hand_over(tab, kind, name, image):
    """Drop or paste a file."""
    script = """([kind, name, bytes]) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], name));
        const options = { dataTransfer: data, clipboardData: data, bubbles: true };
        const event = new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, options);
        document.querySelector("#denoise .chooser").dispatchEvent(event);
    }"""
    tab.page.evaluate(script, [kind, name, list(imagecodecs.png_encode(image))])


def decibels(tab, slot):
    return float(re.search(r"([\d.]+)\sdB", tab.slot(slot).inner_text())[1])


def rounded(values):
    values = values if isinstance(values, np.ndarray) else values.movedim(0, 2).numpy()
    return values.round().clip(0, 255)


def test_the_page_shows_and_takes_a_picture_while_torch_loads(browser, tmp_path):
    command = [sys.executable, SERVERS / "slow_torch.py", "demo", "--no-browser"]
    (gate := tmp_path / "torch-is-stuck").touch()
    with served(command, tmp_path) as (address, _), browser.new_page() as page:
        try:
            page.goto(address, timeout=PATIENCE)
            tab = Tab(page, "denoise")
            expect(tab.root).to_have_attribute("aria-busy", "true")
            expect(tab.status).to_have_css("content", '"Starting…"', pseudo="before")
            tab.upload("early.png", NOISY)
        finally:
            gate.unlink()
        assert delivers(tab.settled("Denoised early.png"), sp.denoise(NOISY).image)


def test_the_page_opens_on_a_finished_example_that_its_code_gives(tab):
    denoised = tab.run_snippet()["denoised"]
    assert delivers(tab, denoised)
    assert psnr(denoised, data.chelsea()) > psnr(examples.noisy_cat(), data.chelsea()) + 7
    assert 17 < psnr(examples.noisy_cat(), data.chelsea()) < 25
    expect(tab.slot("view").locator("img")).to_have_count(2)
    expect(tab.slot("curve").locator("svg[role=img] .curve")).to_have_count(3)
    expect(tab.slot("spectrum").locator("img")).to_be_visible()
    expect(tab.root.locator("#more")).to_be_hidden()


def test_the_download_is_closer_to_the_clean_image_and_its_code_runs_twice(tab, folder):
    Image.fromarray(NOISY).save("it's (1).png")
    tab.upload("it's (1).png", NOISY)
    tab.settled("160 by 128")
    name, content = tab.download()
    assert name == "it's (1)_denoised.png"
    assert psnr(imagecodecs.png_decode(content), CLEAN) > psnr(NOISY, CLEAN) + 7
    tab.run_snippet(), tab.run_snippet()
    assert np.array_equal(Image.open("it's (1)_denoised.png"), imagecodecs.png_decode(content))


def test_sixteen_bits_come_back_as_sixteen_bits(tab):
    tab.upload("deep.png", np.uint16(NOISY[..., 1]) * 16)
    result = tab.settled("deep.png: 160 by 128 pixels, shown from").downloaded()
    assert result.dtype == np.uint16
    assert psnr(result / 16, CLEAN[..., 1]) > psnr(NOISY[..., 1], CLEAN[..., 1]) + 5


def test_the_window_comes_first_then_the_one_panned_to_and_strength_is_no_new_pass(tab, gate, home):
    expected = sp.denoise(WIDE, strength=(0.5, 0.8)).image
    passes, fresh = home / "passes", tab.root.locator("[data-slot=view]:not(.stale) .after")
    with gate("slow/finish"):
        before = len(passes.read_text())
        tab.upload("wide.png", WIDE)
        expect(tab.status).to_contain_text("This window is done")
        expect(tab.status.locator("progress")).to_be_visible()
        expect(tab.slot("download").locator("[href]")).to_have_count(0)
        assert 0 < len(passes.read_text()) - before < len(Job(WIDE).tiles)

        middle, before = fresh.locator("img").last.get_attribute("src"), passes.read_text()
        tab.type("Strength, brightness", 0.5)
        tab.type("Strength, colour", 0.8)
        expect(tab.slot("code")).to_contain_text("(0.5, 0.8)")
        assert np.array_equal(tab.pixels("view"), in_view(tab, expected))
        assert passes.read_text() == before

        tab.root.locator(".overview").click(position={"x": 3, "y": 10})
        expect(fresh.locator(".result")).to_have_attribute("style", re.compile("left: 0.0+%"))
        assert fresh.locator("img").last.get_attribute("src") != middle
        assert np.array_equal(tab.pixels("view"), in_view(tab, expected))
    assert delivers(tab.settled("Denoised"), expected)

    before = passes.read_text()
    drag(tab, -300)
    tab.type("Strength, brightness", 0)
    tab.type("Strength, colour", 0)
    expect(tab.slot("code")).to_contain_text("strength=0,")
    shown = tab.settled("Denoised").pixels("view")
    assert np.array_equal(shown, WIDE[:, 300 : 300 + shown.shape[1]])
    assert passes.read_text() == before


def test_a_large_picture_shows_a_draft_of_its_window_before_any_tile(tab, gate, home):
    large, passes = add_noise(np.tile(CLEAN, (9, 9, 1))), home / "passes"
    with gate("slow/cover"):
        tab.upload("large.png", large)
        expect(tab.status).to_contain_text("This window is a draft")
        expect(tab.slot("download").locator("[href]")).to_have_count(0)
        part, before = in_view(tab, large), passes.read_text()
        assert np.array_equal(tab.pixels("view"), sp.denoise(part).image)
        tab.type("Strength, colour", 0.5)
        expect(tab.slot("code")).to_contain_text("(1, 0.5)")
        draft = tab.pixels("view")
        assert np.array_equal(draft, sp.denoise(part, strength=(1, 0.5)).image)
        assert passes.read_text() == before
    assert delivers(tab.settled("Denoised"), sp.denoise(large, strength=(1, 0.5)).image)
    assert psnr(draft, tab.pixels("view")) > 40


def test_changing_the_file_the_strength_and_the_tab_in_the_middle_of_a_run(tab, gate):
    with gate("stuck/cover", 1) as reached:
        tab.press("Tissue (its own noise)")
        reached()
        tab.press("Cell (simulated noise)")
        tab.type("Strength, brightness", 0.5)
        expect(tab.status).to_contain_text("Reading Cell")
        for slot in ("view", "download", "code", "curve"):
            expect(tab.slot(slot)).to_have_class(STALE)
        toy = tab.open("toy").settled("largest gap")
    tab = toy.open("denoise").settled("Denoised Cell")
    assert delivers(tab, sp.denoise(examples.noisy_cell(), strength=0.5).image)
    assert delivers(tab, tab.run_snippet()["denoised"])


def test_clearing_in_the_middle_of_a_run_leaves_nothing(tab, gate):
    with gate("stuck/finish", 1) as reached:
        tab.upload("portrait.png", NOISY)
        reached()
        tab.press("Clear")
        tab.settled("Choose an example")
    tab.page.wait_for_function("!screens.denoise.working && !screens.denoise.looking")
    expect(tab.root.locator("[data-slot]:not(:empty)")).to_have_text(
        re.compile("Choose an example")
    )


def test_a_late_answer_to_an_earlier_strength_is_never_shown(tab):
    first, delayed = tab.slot("view").inner_html(), []

    def wait_for_looks(count):
        while len(delayed) < count:
            tab.page.wait_for_timeout(20)

    def delay_two(route):
        delayed.append(route)
        if len(delayed) > 2:
            route.continue_()

    tab.page.route("**/component_server/", delay_two)
    tab.type("Strength, brightness", 0.9)
    wait_for_looks(1)
    tab.type("Strength, brightness", 0.5)
    tab.page.wait_for_function("screens.denoise.inputs.brightness === 0.5")
    delayed[0].continue_()
    wait_for_looks(2)
    assert tab.slot("view").inner_html() == first
    expect(tab.slot("view")).to_have_class(STALE)
    expect(tab.slot("download").locator("a")).to_have_css("pointer-events", "none")
    delayed[1].continue_()
    assert delivers(tab.settled(), sp.denoise(examples.noisy_cat(), strength=(0.5, 1)).image)


def test_late_news_of_finished_work_asks_the_server_nothing(tab):
    tab.page.wait_for_function("!screens.denoise.looking")
    looks = """async () => {
        const screen = screens.denoise;
        let looks = 0;
        screen.server.look = async () => looks++;
        await screen.rest(0);
        return looks;
    }"""
    assert tab.page.evaluate(looks) == 0


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_a_dropped_or_pasted_picture_replaces_the_last(tab, kind):
    tab.upload("first.png", NOISY[:64])
    tab.settled("first.png")
    hand_over(tab, kind, "second.png", NOISY)
    assert delivers(tab.settled("second.png"), sp.denoise(NOISY).image)


def test_every_page_of_a_stack_can_be_seen(tab, folder):
    tifffile.imwrite("stack.tif", NOISY.transpose(2, 0, 1), photometric="minisblack")
    tab.upload("stack.tif", Path("stack.tif").read_bytes())
    pages = imagecodecs.tiff_decode(tab.settled("page 1 of 3").download()[1], index=None)
    tab.root.get_by_label("Page").fill("3")
    assert np.array_equal(tab.settled("page 3 of 3").pixels("view"), in_view(tab, pages[2]))
    tab.run_snippet()
    assert np.array_equal(tifffile.imread("stack_denoised.tif"), pages)


@pytest.mark.parametrize("density", [1, 2])
def test_the_zoom_is_stated_and_a_phone_shows_the_controls_with_the_picture(
    browser, address, density
):
    phone = {"viewport": {"width": 390, "height": 800}, "device_scale_factor": density}
    with visit(browser, address, **phone) as tab:
        for zoom in (1, 4):
            tab.choose(f"{zoom}00%")
            expect(tab.root.locator(".tag.zoom")).to_have_text(f"{zoom}00%")
            width = tab.root.locator(".after img").last.bounding_box()["width"]
            assert width * density == pytest.approx(zoom * tab.pixels("view").shape[1], abs=0.1)
            expect(tab.root.locator(".viewer")).to_be_in_viewport(ratio=0.9)
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 390
        toy = tab.open("toy").settled()
        toy.type("Share that is dark", 0.3)
        expect(toy.slot("density")).to_be_in_viewport(ratio=0.9)
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_clean_picture_is_said_to_be_so_and_more_is_offered(tab):
    smooth = np.uint8(np.add.outer(np.arange(96), np.arange(128)))
    tab.upload("smooth.png", smooth)
    expect(tab.slot("offer")).to_contain_text("Almost nothing was removed")
    tab.press("Remove more")
    expect(tab.slot("code")).to_contain_text("strength=1.5")
    assert delivers(tab.settled(), sp.denoise(smooth, strength=1.5).image)


def test_each_slower_result_is_what_its_code_gives(tab, folder):
    strip = WIDE[:48, :200]
    Image.fromarray(strip).save("strip.png")
    tab.upload("strip.png", strip)
    mean = tab.settled("strip.png").downloaded()
    for name, said, width, (least, most) in [
        ("Posterior draw", "could have given", 200, (25, 70)),
        ("ScoreDVI", "ScoreDVI's mean", 200, (25, 70)),
        ("Diffusion prior", "CIFAR-10", 192, (28, 50)),
    ]:
        tab.choose(name)
        shown = tab.settled(said).pixels("view")
        expect(tab.root.get_by_label("number input for Strength, colour")).to_be_disabled()
        assert np.array_equal(shown, rounded(tab.run_snippet()["denoised"]))
        assert np.array_equal(shown, tab.downloaded())
        assert shown.shape[1] == width
        assert least < psnr(shown, in_view(tab, mean)) < most


def test_the_removed_noise_and_the_uncertainty_can_be_seen(tab):
    removed = in_view(tab, examples.noisy_cat() - np.float32(tab.downloaded()))
    tab.choose("Removed")
    expect(tab.root.locator(".after .tag")).to_have_text("Removed")
    assert np.corrcoef(tab.pixels("view").flat, removed.flat)[0, 1] > 0.98
    tab.choose("Uncertainty")
    expect(tab.root.locator(".after .tag")).to_have_text("Uncertainty")
    std = in_view(tab, sp.denoise(examples.noisy_cat()).std)
    assert np.corrcoef(tab.pixels("view").sum(2).flat, std.mean(2).flat)[0, 1] > 0.9


def test_an_expired_file_says_so_and_is_made_again(tab, home):
    expected = tab.downloaded()
    for path in home.rglob("noisy_cat_denoised.png"):
        path.unlink()
    tab.slot("download").locator("a").click()
    expect(tab.slot("download").get_by_role("alert")).to_contain_text("expired")
    tab.press("Make it again")
    assert np.array_equal(tab.downloaded(), expected)


def test_bad_uploads_are_explained_as_text_in_red_and_the_next_one_works(browser, address, folder):
    Image.new("1", (8001, 8000)).save("vast.png")
    with visit(browser, address, color_scheme="dark") as tab:
        alert = tab.status.get_by_role("alert")
        tab.upload("<img src=x>**a**.png", b"not an image")
        expect(alert).to_contain_text("Cannot read <img src=x>**a**.png: it is not a PNG")
        expect(tab.root.locator("img, strong, [data-slot] a")).to_have_count(0)
        red, green, _ = map(
            int, re.findall(r"\d+", alert.evaluate("e => getComputedStyle(e).backgroundColor"))
        )
        assert red > 2 * green
        tab.upload("vast.png", Path("vast.png").read_bytes())
        expect(alert).to_contain_text("it has 64,008,000 pixels, and the limit is 64 MP")
        tab.upload("cut.png", imagecodecs.png_encode(NOISY)[:5000])
        expect(alert).to_contain_text("Cannot read cut.png")
        expect(alert).not_to_contain_text("_")  # as in the name of a decoder's function
        with Path("heavy.tif").open("wb") as file:
            file.truncate(101 * 2**20)
        tab.root.locator("input[type=file]").set_input_files("heavy.tif")
        expect(alert).to_contain_text("larger than 100 MB")
        tab.upload("portrait.png", NOISY)
        assert tab.settled("portrait.png").downloaded().shape == NOISY.shape


def test_two_visitors_with_one_file_get_their_own_download(tab, browser, address):
    tab.press("ours.png")
    full = tab.settled("ours.png").downloaded()
    with visit(browser, address) as other:
        other.type("Strength, brightness", 0)
        other.type("Strength, colour", 0)
        other.press("ours.png")
        assert np.array_equal(other.settled("ours.png").downloaded(), NOISY)
    assert np.array_equal(tab.downloaded(), full)
    assert psnr(full, CLEAN) > psnr(NOISY, CLEAN) + 7
    with tab.page.expect_download() as source:
        tab.slot("code").get_by_role("link", name="ours.png").click()
    assert np.array_equal(Image.open(source.value.path()), NOISY)


def test_the_lab_shows_both_routes_and_waits_visibly_for_a_new_model(tab, gate):
    lab = tab.open("lab").settled("score-gaussian")
    assert decibels(lab, "learned") > decibels(lab, "noisy") + 9
    with gate("stuck/_scene") as reached:
        lab.choose("Noise model")
        lab.page.get_by_role("option", name="5. Gamma", exact=True).click()
        reached()
        expect(lab.root.locator("#formula")).to_contain_text("alpha")
        for slot in ("noisy", "learned", "pretrained", "guess", "code"):
            expect(lab.slot(slot)).to_have_class(STALE)
    found = lab.settled("score-gamma").run_snippet()
    for name in ("noisy", "learned", "pretrained"):
        assert np.abs(lab.pixels(name) - rounded(found[name])).mean() < 0.001

    lab.type("Shape alpha", 1)  # half typed, and below the slider's least
    expect(lab.slot("code")).to_contain_text("Gamma(4)")
    lab.type("Shape alpha", 10)
    expect(lab.slot("code")).to_contain_text("Gamma(10)")
    lab.settled("No bundled score")
    assert decibels(lab, "pretrained") > decibels(lab, "noisy") + 9
    expect(lab.root.locator("#formula .katex")).to_have_count(2)
    expect(lab.page.locator(".toast-body")).to_have_count(0)
    expect(lab.slot("learned").locator("img")).to_have_count(0)
    expect(lab.slot("guess")).to_contain_text(re.compile(r"alpha (9|10)\b.*It can name Gaussian"))


def test_the_lab_learns_from_an_upload_stops_starts_again_and_keeps_the_score(tab, gate, folder):
    Image.fromarray(CLEAN).save("clean.png")
    lab = tab.open("lab").settled()
    lab.upload("clean.png", CLEAN)
    expect(lab.slot("code")).to_contain_text("clean.png")
    with gate("slow/_learning", 2):
        with gate("stuck/_learning", 1) as reached:
            lab.press("Learn the score from this image")
            reached()
            lab.press("Stop")
            lab.settled("Stopped after 25 of 600")
            lab.press("Learn the score from this image")
            expect(lab.status).to_contain_text("step 0 of")
        expect(lab.status).to_contain_text("step 50 of")
        lab.press("Stop")
    lab = lab.settled("Stopped after 50").open("denoise").open("lab").settled("Stopped after 50")
    assert np.abs(lab.pixels("learned") - rounded(lab.run_snippet()["learned"])).mean() < 0.001


def test_scoredvi_streams_stops_and_runs_again_on_the_region_picked(tab, gate):
    dvi = tab.open("dvi").settled("Press Run")
    dvi.choose("As published (slow)")
    dvi.choose("Image-wise")
    expect(dvi.slot("code")).to_contain_text("PaperScoreDVI(fusion='image')")
    with gate("slow/_inferring", 3):
        dvi.press("Run")
        expect(dvi.status).to_contain_text("3 steps so far")
        dvi.press("Stop")
    dvi.settled("Stopped after 3 steps")
    assert dvi.slot("mean").locator("img").bounding_box()["width"] > 200
    assert np.abs(dvi.pixels("mean") - rounded(dvi.run_snippet()["denoised"])).mean() < 0.001

    dvi.choose("Fast")
    dvi.choose("Pixel-wise")
    expect(dvi.slot("code")).to_contain_text("sp.ScoreDVI(fusion='pixel')")
    dvi.settled("256 by 256 pixels of Bands").root.locator(".overview").click(
        position={"x": 5, "y": 5}
    )
    with gate("stuck/_inferring") as reached:
        dvi.press("Run")
        reached()
        dvi.press("Stop")
        dvi.settled("Stopped after 0 steps")
        expect(dvi.root.locator("figure img, .chart")).to_have_count(1)  # the input alone
        dvi.press("Run")
    found = dvi.settled("Finished").run_snippet()
    assert np.array_equal(dvi.pixels("noisy"), examples.banded_coffee()[:256, :256])
    assert np.abs(dvi.pixels("mean") - rounded(found["denoised"])).mean() < 0.001
    heights = re.findall(
        r"[ML][\d.]+ ([\d.]+)", dvi.root.locator(".chart .curve").get_attribute("d")
    )
    assert len(heights) == found["state"].step
    assert float(heights[0]) < float(heights[-1])  # which is down the page
    spectrum = dvi.pixels("spectrum").sum(2)
    assert spectrum.mean(0).argmax() == spectrum.shape[1] // 2  # bands do not change across
    expect(dvi.slot("maps").locator("img")).to_have_count(2 + len(found["state"].weights))
    assert dvi.pixels("maps").shape[:2] == (256, 256)
    dvi.press("Hum and specks (simulated)")
    expect(dvi.settled("of Hum").slot("mean").locator("img")).to_have_count(0)


def test_scoredvi_opens_on_noise_where_it_beats_one_pass(tab):
    dvi = tab.open("dvi").settled("Press Run")
    dvi.press("Run")
    mean, clean = dvi.settled("Finished").pixels("mean"), data.coffee()[72:328, 172:428]
    assert psnr(mean, clean) > psnr(sp.denoise(dvi.pixels("noisy")).image, clean) + 2


def test_the_toy_shows_the_gap_and_every_notebook_link_opens(tab, address):
    toy = tab.open("toy").settled("is 0.00 grey levels")
    under, over = toy.slot("estimate").locator("svg[role=img] .curve").all()  # which coincide
    expect(under).to_have_css("stroke-dasharray", "none")
    expect(over).not_to_have_css("stroke-dasharray", "none")
    expect(toy.slot("gap").locator("text.end").first).to_have_text("0")
    expect(toy.slot("gap")).to_contain_text("posterior std")
    toy.press("Gamma leaves a gap")
    toy.settled(re.compile(r"is 1\d\."))
    expect(toy.status).to_contain_text(f"is {toy.run_snippet()['gap']:.2f} grey")
    toy.press("A sure prior closes it")
    expect(toy.slot("code")).to_contain_text("(0.5, 120, 4)")
    toy.type("Its std at mid-grey", 15)
    expect(toy.slot("code")).to_contain_text("Gamma(72.8)")
    toy.settled(re.compile(r"is 0\.[0-3]"))
    for name in ("lab", "dvi", "denoise"):
        expect(tab.open(name).settled().root.locator(".notebooks a").first).to_be_visible()
    links = {link.get_attribute("href") for link in tab.page.locator(".notebooks a").all()}
    assert len(links) == len(list(SERVERS.parents[1].glob("notebooks/*.py"))) == 14
    assert all("# %%" in tab.page.request.get(f"{address}/{link}").text() for link in links)
