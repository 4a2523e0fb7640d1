"""The demo's parts that need no browser."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from conftest import KERNEL, NOISY, SIXTEEN, psnr
from scoreprior_demo import cache, work
from scoreprior_demo.examples import Examples
from scoreprior_demo.sixteen import CHOICES
from skimage import data

import scoreprior as sp
from scoreprior.images.filters import blur
from scoreprior.io.picture import Page, Picture
from scoreprior.priors.sources import NAMES


def test_the_lab_offers_the_papers_models_and_prints_their_code():
    models = set()
    for choice in CHOICES.values():
        numbers = choice.family.limits[2], 25 / 255, 10
        assert choice.model(*numbers) == eval(choice.code(*numbers), {"sp": sp, "A": KERNEL})
        models.add(choice.model(*numbers))
    assert models == set(SIXTEEN)


def test_old_files_are_swept_and_new_ones_stay(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path))
    old, new = cache.new_path("a.png"), cache.new_path("a.png")
    old.touch(), new.touch()
    os.utime(old, (0, 0))
    cache.sweep(tmp_path, 1000)
    assert list(tmp_path.rglob("*.png")) == [new]
    assert cache.KEEP_SECONDS + cache.SWEEP_SECONDS < 3600


def test_the_simulated_example_shows_its_picture():
    assert 17 < psnr(Examples().noisy["Cat (simulated noise)"](), data.chelsea()) < 25


def test_a_slow_prior_gets_the_middle_and_long_work_is_cut_short(monkeypatch):
    monkeypatch.setattr(work, "AIM_SECONDS", 0)
    picture = Picture([Page(NOISY, NOISY[..., :1], "RGB")] * 2)
    done = work.denoise(picture, lambda x, sigma: blur(x, 1.0), 1)
    assert done.cropped and len(done.denoised.pages) == 1
    assert np.array_equal(done.denoised.pages[0].alpha, NOISY[48:80, 64:96, :1])
    assert not work.denoise(picture, None, 1).cropped
    assert not work.denoise(picture, sp.load_prior("default-small"), 1).cropped

    monkeypatch.setattr(work, "MOST_SECONDS", 0)
    *_, last = work.infer(NOISY[:32, :32], sp.PaperScoreDVI(width=4))
    assert len(last["terms"]) == 1


def test_each_staged_net_loads_and_has_its_card(tmp_path):
    script = Path(__file__).parents[1] / "scripts" / "stage.py"
    subprocess.run([sys.executable, script, "hub", tmp_path], check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == NAMES
    assert all(b"license: cc-by-sa" in sp.load_prior(tmp_path / name).card for name in NAMES)
