"""The tile loop, and the direction of imports."""

import ast
import weakref
from pathlib import Path

import numpy as np
import pytest
from conftest import NOISY

import scoreprior as sp
from scoreprior.denoising import Job
from scoreprior.priors import method

PACKAGE = Path(sp.__file__).parent
LAYERS = [
    ["images"],
    ["noise"],
    ["priors"],
    ["tweedie"],
    ["dvi", "scores"],
    ["denoising"],
    ["io", "training"],
    ["cli", "course"],
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
# Saving a net is an atomic write, and fitting a score is training.
ALLOWED = {"priors.storage": "io.atomic", "scores.fitting": ("io", "training")}
ALLOWED |= {"scores.task": "training", "scores.losses": "training"}


def test_imports_run_one_way():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        if parts[0].startswith("__"):
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("scoreprior."):
                target = node.module.removeprefix("scoreprior.")
                excused = target.startswith(ALLOWED.get(".".join(parts), "nothing"))
                if RANK[target.split(".")[0]] > RANK[parts[0]] and not excused:
                    upward.append((".".join(parts), target))
    assert upward == []


@pytest.mark.parametrize("strength", [1, 0.4, (0.5, 1), 1.3])
def test_a_window_is_that_part_of_the_result_and_runs_only_its_own_tiles(monkeypatch, strength):
    monkeypatch.setattr(method, "TILE", 64)
    passes, given = [], sp.TrainedPrior.given
    monkeypatch.setattr(sp.TrainedPrior, "given", lambda *a: passes.append(1) or given(*a))
    job, at = Job(NOISY), (slice(5, 30), slice(90, 120))
    window = job.window(*at, strength)
    assert len(passes) == 1
    whole = job.result(strength).image
    assert len(passes) == len(job.tiles) == 4
    assert np.array_equal(window, whole[at])
    assert np.array_equal(whole, sp.denoise(NOISY, strength=strength).image)


def test_small_pages_share_a_pass_and_come_out_as_they_do_apart(monkeypatch):
    stack = np.float32([NOISY[i : i + 32, :32, 1] for i in range(0, 80, 16)])
    assert len(Job(stack, channel_axis=None).tiles) == 1
    together = sp.denoise(stack, channel_axis=None).image
    monkeypatch.setattr("scoreprior.tweedie.TOGETHER", 0)
    assert len(Job(stack, channel_axis=None).tiles) == 5
    assert np.abs(together - sp.denoise(stack, channel_axis=None).image).mean() < 0.3


def test_a_windows_std_is_that_part_of_the_results_and_stronger_passes_can_be_forgotten():
    job, at = Job(NOISY), (slice(5, 30), slice(70, 100))
    assert np.array_equal(job.std(*at, 1.5), sp.denoise(NOISY, strength=1.5).std[at])
    stronger, usual = (weakref.ref(job._solution(strength)) for strength in (1.5, 1))
    job.forget_stronger()
    assert stronger() is None and usual() is not None
