"""ScoreDVI's comparison figures for a pair: python scripts/scoredvi_figures.py NOISY CLEAN OUT

It draws the process into OUT/process.png, and the methods side by side into OUT/methods.png.
It works on the central 256 pixels, since noise does not show in a shrunken picture.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from skimage.restoration import denoise_nl_means
from tqdm import tqdm

import scoreprior as sp
from scoreprior import course
from scoreprior.cli.evaluate import psnr, ssim

PAPER_STEPS = (10, 50, 100, 200)
SIDE = 256


def process(optimiser: Any, noisy: np.ndarray, steps: Sequence[int]) -> list[sp.State]:
    """The states at these steps and at the last."""
    kept = {}
    for state in tqdm(optimiser.iterate(noisy), unit="step", leave=False, disable=None):
        if state.step in steps:
            kept[state.step] = state
    return list((kept | {state.step: state}).values())


def centre(image: np.ndarray) -> np.ndarray:
    top, left = (max(0, side - SIDE) // 2 for side in image.shape[:2])
    return image[top : top + SIDE, left : left + SIDE]


def show(axis: Any, name: str, image: np.ndarray, clean: np.ndarray) -> None:
    image = image.clip(0, 255)
    axis.imshow(image / 255, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    scores = f"{psnr(image, clean, 255):.2f} dB, SSIM {ssim(image, clean, 255):.3f}"
    axis.set_title(f"{name}\n{'' if name == 'Clean' else scores}")


def grid(rows: int, columns: int) -> tuple[Any, Any]:
    size = (2.8 * columns + 1, 2.8 * rows + 0.6)
    figure, axes = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    plt.setp(axes, xticks=[], yticks=[])
    return figure, axes


def draw_process(states: list[sp.State], clean: np.ndarray, path: Path) -> None:
    """A column for each step: the mean, its std, and the noise's std, each row on one scale."""
    figure, axes = grid(3, len(states))
    for axis, state in zip(axes[0], states, strict=True):
        show(axis, f"Step {state.step}", state.mean, clean)
    rows = {
        "posterior std": [np.sqrt(state.variance.mean(2)) for state in states],
        "the noise's std": [state.noise.mean(2) for state in states],
    }
    for row, (name, maps) in zip(axes[1:], rows.items(), strict=True):
        top = max(np.quantile(values, 0.99) for values in maps)
        for axis, values in zip(row, maps, strict=True):
            drawn = axis.imshow(values, cmap="magma", vmin=0, vmax=top, interpolation="nearest")
        figure.colorbar(drawn, ax=row, label=f"{name}, of 255")
    figure.savefig(path, dpi=130, bbox_inches="tight")


def draw_methods(images: dict[str, np.ndarray], clean: np.ndarray, path: Path) -> None:
    figure, (axes,) = grid(1, len(images))
    for axis, (name, image) in zip(axes, images.items(), strict=True):
        show(axis, name, image, clean)
        if name != "Clean":
            print(axis.get_title().replace("\n", ": "))
    figure.savefig(path, dpi=130, bbox_inches="tight")


def non_local_means(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """The classical baseline, at the best of three strengths around the noise's true std."""
    sigmas = np.std(noisy - clean) * np.array([1, 1.5, 2.5])
    trials = (denoise_nl_means(noisy, 5, 10, s / 2, sigma=s, channel_axis=-1) for s in sigmas)
    return max((x.reshape(noisy.shape) for x in trials), key=lambda x: psnr(x, clean, 255))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("noisy", "clean", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--paper", action="store_true", help="add the published optimiser: slow")
    given = parser.parse_args()
    try:
        noisy, clean = (
            course.from_file(p).movedim(0, 2).numpy() for p in (given.noisy, given.clean)
        )
        if noisy.shape != clean.shape:
            raise ValueError(f"{given.noisy} and {given.clean} differ in size or channels")
        given.out.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    noisy, clean = centre(noisy), centre(clean)
    states = process(sp.ScoreDVI(), noisy, range(1, 4))
    draw_process(states, clean, given.out / "process.png")
    images = {
        "Noisy": noisy,
        "Non-local means": non_local_means(noisy, clean),
        "One pass": sp.denoise(noisy).image,
        "ScoreDVI": states[-1].mean,
    }
    if given.paper:
        states = process(sp.PaperScoreDVI(white=255), noisy, PAPER_STEPS)
        draw_process(states, clean, given.out / "process-paper.png")
        images["ScoreDVI as published"] = states[-1].mean
    draw_methods(images | {"Clean": clean}, clean, given.out / "methods.png")


if __name__ == "__main__":
    main()
