"""The demo's parts that need no browser."""

import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
import tifffile
import torch
from conftest import KERNEL, NOISY, SIXTEEN, add_noise
from PIL import Image
from scoreprior_demo import cache, crowd, denoise_tab, dvi_tab, lab_tab, machine
from scoreprior_demo.models import CHOICES, FAMILIES, TOYS
from scoreprior_demo.screen import Screen
from scoreprior_demo.trials import TRIALS
from skimage import filters

import scoreprior as sp
from scoreprior.course import summaries
from scoreprior.denoising import Job
from scoreprior.io.reading import read
from scoreprior.priors.sources import NAMES

DENOISE = {"brightness": 1, "colour": 1, "result": "Mean", "side": "Denoised", "zoom": 1}
LAB = {family.name: family.limits[2] for family in FAMILIES} | {"slope": 0.1, "added": 10}


@pytest.fixture(autouse=True)
def uploads(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path))
    monkeypatch.setattr(crowd, "_screens", {})
    monkeypatch.chdir(tmp_path)
    return tmp_path


def uploaded(name, image=None):
    if image is not None:
        Image.fromarray(image).save(name)
    return {"source": {"name": name, "path": str(Path(name).resolve())}}


def finished(tab, inputs, screen=None):
    """The slots, after looking and working as a browser does."""
    screen = screen or Screen()
    while (frame := screen.look(partial(tab.draw, {}), inputs))["more"]:
        for _ in screen.work(partial(crowd.admit, screen)):
            pass
    return frame["slots"]


def files_in(html):
    return [
        Path(unquote(path)) for path in re.findall(r'(?:src|href)="gradio_api/file=(.*?)"', html)
    ]


def run_snippet(slots):
    variables = {}
    exec(unescape(re.search("<code>(.*)</code>", slots["code"], re.S)[1]), variables)
    return variables


def test_the_lab_offers_the_papers_models_and_the_magnitudes_and_prints_their_code():
    models = set()
    for choice in CHOICES.values():
        numbers = choice.family.limits[2], 25 / 255, 10
        assert choice.model(*numbers) == eval(choice.code(*numbers), {"sp": sp, "A": KERNEL})
        models.add(choice.model(*numbers))
    assert models == {*SIXTEEN, sp.Rician(25), sp.Nakagami(6)}


@pytest.mark.parametrize("model", [name for name in CHOICES if name[:2] in ("4.", "17", "18")])
def test_a_score_that_is_learned_to_the_end_is_what_the_code_gives(model, monkeypatch):
    monkeypatch.setattr(lab_tab, "STEPS", 4)
    inputs = LAB | uploaded("a.png", np.uint16(NOISY[..., 0]) * 16) | {"model": model, "run": 1}
    slots = finished(lab_tab, inputs)
    assert "Learned in 4 steps" in slots["status"]
    learned = run_snippet(slots)["learned"].movedim(0, 2).numpy().clip(0, 255)
    assert np.abs(Image.open(*files_in(slots["learned"])) - learned).max() < 0.51


def test_learning_that_runs_out_of_gpu_time_says_so(monkeypatch):
    monkeypatch.setattr(machine, "ZERO_GPU", True)
    monkeypatch.setattr(lab_tab, "_learn", machine.on_gpu(lambda *_: 0)(lab_tab._learn.__wrapped__))
    slots = finished(lab_tab, LAB | uploaded("a.png", NOISY) | {"model": "1. Gaussian", "run": 1})
    assert "Out of time after 25 of 600 steps" in slots["status"]
    assert "step == 25" in slots["code"]


def test_inference_that_runs_out_of_gpu_time_says_so(monkeypatch):
    monkeypatch.setattr(machine, "ZERO_GPU", True)
    monkeypatch.setattr(dvi_tab, "_infer", machine.on_gpu(lambda *_: 0)(dvi_tab._infer.__wrapped__))
    options = {"optimiser": "PaperScoreDVI", "fusion": "pixel", "run": 1}
    slots = finished(dvi_tab, uploaded("a.png", NOISY[:32, :32]) | options)
    assert "Out of time after 1 step," in slots["status"]
    assert run_snippet(slots)["state"].step == 1


def test_a_slow_result_covers_the_middle_and_keeps_its_alpha(monkeypatch):
    monkeypatch.setitem(TRIALS, "ScoreDVI", TRIALS["ScoreDVI"]._replace(side=32))
    inputs = DENOISE | uploaded("a.png", np.dstack([NOISY, NOISY[..., 0]])) | {"result": "ScoreDVI"}
    delivered = np.array(Image.open(*files_in(finished(denoise_tab, inputs)["download"])))
    assert np.array_equal(delivered[..., 3], NOISY[48:80, 64:96, 0])


@pytest.mark.parametrize("name", ["Tom & Jerry's #1.png", "../../a.png", "é" * 125 + ".png"])
def test_a_download_is_named_after_the_visitors_file_and_stays_in_the_cache(name, uploads):
    inputs = DENOISE | uploaded("stored.png", NOISY[:32, :32])
    inputs["source"]["name"] = name
    (path,) = files_in(finished(denoise_tab, inputs)["download"])
    assert path.name == (Path(name).stem if len(name) < 100 else "stored") + "_denoised.png"
    assert path.parents[1] == uploads


@pytest.mark.filterwarnings("ignore:.*taken for alpha")
@pytest.mark.parametrize("kind", ["alpha", "inks", "bands", "gaps", "pixel"])
def test_any_file_is_delivered_as_denoise_file_writes_it(kind):
    small, gaps = NOISY[:40, :56], {"extratags": [(42113, "s", 0, "-1")]}
    samples, options = {
        "alpha": (np.dstack([small, small[..., 0]]), {"extrasamples": ["unassalpha"]}),
        "inks": (np.dstack([small, small[..., 0]]), {"photometric": "separated"}),
        "bands": (np.float32(small[..., :2]), {"planarconfig": "contig"}),
        "gaps": (np.where(np.eye(40, 56), -1, np.int16(small[..., 0])), gaps),
        "pixel": (small[:1, :1, 0], {}),
    }[kind]
    tifffile.imwrite("a.tif", samples, **options)
    inputs, screen = DENOISE | uploaded("a.tif") | {"colour": 0.5, "layer": 2}, Screen()
    slots = finished(denoise_tab, inputs, screen)
    assert ("taken for alpha" in slots["assumed"]) == (kind == "alpha")
    run_snippet(slots)
    delivered = tifffile.imread(*files_in(slots["download"]))
    assert np.array_equal(delivered, tifffile.imread("a_denoised.tif"))
    assert ("channel 2 of 2" in slots["status"]) == (kind == "bands")
    for change in ({"side": "Removed"}, {"side": "Uncertainty"}, {"result": "Posterior draw"}):
        slots = finished(denoise_tab, inputs | change, screen)
        assert read(files_in(slots["view"])[-1]).pages[0].pixels.shape[:2] == samples.shape[:2]


def test_a_visitor_can_name_no_file_outside_the_uploads(uploads, monkeypatch):
    inputs = DENOISE | uploaded("private.png", NOISY)
    monkeypatch.setenv(cache.VARIABLE, str(uploads / "cache"))
    slots = finished(denoise_tab, inputs)
    assert list(slots) == ["status"] and 'role="alert"' in slots["status"]


def test_an_expired_upload_says_so_and_works_when_it_is_chosen_again():
    screen = Screen()
    assert "expired" in finished(denoise_tab, DENOISE | uploaded("a.png"), screen)["status"]
    again = DENOISE | uploaded("a.png", NOISY) | {"change": 2}
    assert "Denoised" in finished(denoise_tab, again, screen)["status"]


def test_eight_visitors_get_their_own_results_and_wait_for_room(monkeypatch):
    images = [add_noise(NOISY[:64], seed=seed) for seed in range(8)]
    monkeypatch.setattr(crowd, "MOST_BYTES", 50 * images[0].size)  # which holds two
    screens, weights = [crowd.screen_named(str(number)) for number in range(8)], []

    def counted(*arguments, **options):
        weights.append(sum(screen.weight > 10 * images[0].size for screen in screens))
        return Job(*arguments, **options)

    def visit(number):
        inputs = DENOISE | uploaded(f"{number}.png", images[number])
        return Image.open(*files_in(finished(denoise_tab, inputs, screens[number])["download"]))

    monkeypatch.setattr(denoise_tab.held, "Job", counted)
    with ThreadPoolExecutor(8) as visitors:
        results = list(visitors.map(visit, range(8)))
    assert all(map(np.array_equal, results, (sp.denoise(image).image for image in images)))
    assert len(weights) == 8 and max(weights) == 2


def test_a_hub_that_hangs_holds_up_nobody_else(monkeypatch):
    asked, answered = threading.Event(), threading.Event()

    def hanging(name):
        asked.set()
        answered.wait()
        raise ValueError("the Hub is out of reach")

    monkeypatch.setattr(machine, "prior_named", hanging)
    inputs, screen = DENOISE | uploaded("a.png", NOISY), Screen()
    with ThreadPoolExecutor(1) as visitor:
        waiting = visitor.submit(
            finished, denoise_tab, inputs | {"result": "Diffusion prior"}, screen
        )
        asked.wait()
        try:
            assert "Denoised" in finished(denoise_tab, inputs)["status"]
        finally:
            answered.set()
        assert "Hub is out of reach" in waiting.result()["status"]


def test_old_files_and_results_are_swept_and_new_ones_stay(uploads):
    old, new = (cache.stored(key, "a.png", Path.touch) for key in (b"old", b"new"))
    os.utime(old, (0, 0))
    cache.sweep(1000)
    assert list(uploads.rglob("*.png")) == [new]
    assert cache.KEEP_SECONDS + cache.SWEEP_SECONDS < 3600
    gone, kept = crowd.screen_named("gone"), crowd.screen_named("kept")
    gone.last_active = 0
    crowd.forget(1000)
    assert crowd.screen_named("gone") is not gone and crowd.screen_named("kept") is kept


def test_a_file_that_is_open_on_windows_keeps_no_other_on_disk(uploads, monkeypatch):
    def refusing(function):
        def act(path, *arguments, **options):
            if "open.png" in str(path) or function.__name__ == "rename":
                raise OSError("the file is in use")
            return function(path, *arguments, **options)

        return act

    with cache.private():
        for name in ("a.png", "open.png", "z.png"):
            cache.stored(name.encode(), name, Path.touch)
        for name in ("unlink", "rename"):
            monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    assert [path.name for path in uploads.rglob("*.png")] == ["open.png"]


PRINTED = {  # how far x is from solving the formula on the page
    "Gaussian": lambda x, y, s, sigma: y + sigma**2 * s - x,
    "Gamma": lambda x, y, s, alpha: alpha * y / (alpha - 1 - y * s) - x,
    "Poisson": lambda x, y, s, rate: (y + 0.5 / rate) * (s / rate).exp() - x,
    "Rayleigh": lambda x, y, s, sigma: (y / x - 1) ** 2 + sigma**2 * (s * (y - x) - 1),
}


@pytest.mark.parametrize("family", PRINTED)
@pytest.mark.parametrize("std", [5, 15, 60])
@pytest.mark.parametrize("bumps", [(120, 130, 4), (40, 220, 2), (40, 220, 20)])
def test_the_toy_draws_the_printed_formula_and_all_of_the_density(family, std, bumps):
    choice, level_for = TOYS[family]
    level, (dark, bright, width) = level_for(std), bumps
    toy = sp.Toy(choice.model(level, 0, 0), [(0.5, dark, width), (0.5, bright, width)])
    y, likely = summaries.likely_values(toy)
    assert PRINTED[family](toy.estimate(y), y, toy.score(y), level)[likely].abs().max() < 0.01
    clean = toy.x[torch.multinomial(toy.prior, 4000, True, generator=torch.Generator())]
    drawn = toy.noise.sample(clean[None], torch.Generator())[0]
    assert ((y[0] - 1 <= drawn) & (drawn <= y[-1])).float().mean() > 0.99


def test_the_summary_shows_noise_that_grows_with_brightness_and_its_direction():
    clean = np.linspace(40, 200, 256) * np.ones((256, 1))
    streaks = filters.gaussian(np.random.default_rng(0).standard_normal(clean.shape), (0, 2))
    summary = summaries.noise_summary(Job(clean + clean**0.5 * streaks / streaks.std()).observation)
    ((brightness, std),) = summary.curves
    assert std == pytest.approx(brightness**0.5, rel=0.3) and std[-1] > 1.4 * std[0]
    assert summary.spectrum[:, 32].mean() > 3 * summary.spectrum[32].mean()


def test_each_staged_net_loads_and_has_its_card(tmp_path):
    script = Path(__file__).parents[1] / "scripts" / "stage.py"
    subprocess.run([sys.executable, script, "hub", tmp_path], check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == NAMES
    assert all(b"license: cc-by-sa" in sp.load_prior(tmp_path / name).card for name in NAMES)
