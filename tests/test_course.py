"""The exercises' checker, and the commands for the papers' experiments."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import CLEAN, NOISY, psnr
from PIL import Image

from scoreprior import course

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (None, "Write the function"),
        (torch.tensor([1.0, 2.0005]), "Right."),
        (torch.tensor([1.0, 2.5]), "Not yet: it is off by as much as 0.5"),
        (torch.tensor([1.0, torch.nan]), "Not yet"),
        (torch.tensor([[1.0, 2.0]]), "Not yet: the shape is (1, 2)"),
    ],
)
def test_an_exercise_is_right_only_if_every_value_is(answer, verdict, capsys):
    course.check(answer, torch.tensor([1.0, 2.0]))
    assert capsys.readouterr().out.startswith(verdict)


def run(script, *arguments):
    command = [sys.executable, ROOT / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_row_of_the_sixteen_is_measured_on_whole_images_and_not_mistaken_for_crops(folder):
    image = np.full((256, 512), 150 * 257, np.uint16)
    image[:, 128:384] = 50 * 257  # the central crop
    Image.fromarray(image).save("bands.png")
    for option, mean in [([], 50), (["--whole"], 100)]:
        options = [".", "kept.json", "--rows", "7", "--columns", "Noisy", *option]
        _, name, figure, _ = (
            run("tests/bench/sixteen.py", *options).stdout.splitlines()[2].split("|")
        )
        assert name.strip() == "`poisson:0.2`"
        assert float(figure) == pytest.approx(10 * np.log10(255**2 * 0.2 / mean), abs=0.2)


def test_the_figures_of_a_pair_score_each_method_against_the_clean_image(folder):
    for name, image in {"noisy.png": NOISY, "clean.png": CLEAN, "cut.png": CLEAN[1:]}.items():
        Image.fromarray(image).save(name)
    printed = run("scripts/scoredvi_figures.py", "noisy.png", "clean.png", "out").stdout
    scores = {name: float(dB) for name, dB in re.findall(r"(.+): ([\d.]+) dB, SSIM 0\.", printed)}
    assert scores["Noisy"] == pytest.approx(psnr(NOISY, CLEAN), abs=0.01)
    assert scores["ScoreDVI"] > scores["Non-local means"] > scores["Noisy"] + 5
    assert {path.name for path in Path("out").iterdir()} == {"methods.png", "process.png"}
    assert (
        "differ in size" in run("scripts/scoredvi_figures.py", "noisy.png", "cut.png", "x").stderr
    )
