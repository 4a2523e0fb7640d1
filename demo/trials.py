"""The slower ways to denoise, which the Denoise tab tries on the middle of its window."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scoreprior_demo.machine import DEVICE, fetching, on_cpu, on_gpu, prior_named
from scoreprior_demo.screen import Steps
from scoreprior_demo.viewer import Window

import scoreprior as sp

DIFFUSION = "google/ddpm-cifar10-32"
Estimate = tuple[np.ndarray, np.ndarray]  # an image and its std


class Trial(NamedTuple):
    steps: Steps  # from an image and a window of it to an Estimate
    side: int  # the most that takes a few seconds on two cores
    doing: str
    meaning: str
    code: str


@on_cpu
def _draw(image: np.ndarray, window: Window) -> Estimate:
    result = sp.denoise(image[window], channel_axis=-1, device=DEVICE)
    return result.sample(1)[0], result.std


def _scoredvi(image: np.ndarray, window: Window) -> Iterator[Estimate]:
    return _denoised(image[window], "scoredvi", "default")


def _diffusion(image: np.ndarray, window: Window) -> Iterator[Estimate | None]:
    yield from fetching(DIFFUSION)
    yield from _denoised(image[window], "tweedie", DIFFUSION)


@on_gpu(lambda image, method, prior: 6 + round(image.size / 200_000))
def _denoised(image: np.ndarray, method: str, prior: str) -> Iterator[Estimate]:
    result = sp.denoise(image, method=method, prior=prior_named(prior), channel_axis=-1)
    yield result.image, result.std


TRIALS = {
    "Posterior draw": Trial(
        _draw,
        512,
        "Drawing from the posterior…",
        "One of the clean pictures that could have given this one. Its fine texture is a guess",
        "sp.denoise(image, channel_axis=-1).sample(1)[0]",
    ),
    "ScoreDVI": Trial(
        _scoredvi,
        512,
        "Running ScoreDVI…",
        "ScoreDVI's mean, which infers the noise again at each sweep",
        'sp.denoise(image, method="scoredvi", channel_axis=-1).image',
    ),
    "Diffusion prior": Trial(
        _diffusion,
        192,
        "Running the diffusion model, which is first fetched from the Hub (143 MB)…",
        "The mean under a diffusion model that was trained on CIFAR-10",
        f'sp.denoise(image, prior="{DIFFUSION}", channel_axis=-1).image',
    ),
}
