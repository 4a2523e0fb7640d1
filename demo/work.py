"""Every call that may use a GPU. On ZeroGPU each runs in another process, so all of it pickles."""

import functools
import math
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import scoreprior as sp
from scoreprior.io.files import denoise_picture
from scoreprior.io.picture import Page, Picture

if os.getenv("SPACES_ZERO_GPU"):
    from spaces import GPU as accelerated
else:

    def accelerated(function: Any) -> Any:
        return function


PRIORS = {
    "Bundled net": None,
    "Smaller net (faster)": "default-small",
    "Diffusion model (slow)": "google/ddpm-cifar10-32",
}
AIM_SECONDS, MOST_SECONDS = 20, 50  # ZeroGPU ends a call at 60
LEARNING_STEPS = 600
prior_named = functools.cache(lambda name: name and sp.load_prior(name))


class Denoised(NamedTuple):
    noisy: Picture
    denoised: Picture
    std: Picture
    noise: Any
    cropped: bool


def window(page: Page, side: int, x: float = 0.5, y: float = 0.5) -> tuple[slice, slice]:
    """A square inside the page, around a share of each side."""
    starts = (
        int(np.clip(share * length - side / 2, 0, max(0, length - side)))
        for share, length in zip((y, x), page.pixels.shape, strict=False)
    )
    rows, columns = (slice(start, start + side) for start in starts)
    return rows, columns


@accelerated
def denoise(picture: Picture, prior: Any, strength: float) -> Denoised:
    """With a slow prior, only as much of the middle as this machine can do in time."""
    page, cropped = picture.pages[0], False
    noise = sp.estimate_noise(page.groups()[0][window(page, 512)], channel_axis=-1)
    if prior is not None and not isinstance(prior, sp.TrainedPrior):
        began = time.perf_counter()
        sp.denoise(np.eye(72), noise=sp.Gaussian(0.1), prior=prior)
        speed = 72**2 / (time.perf_counter() - began) / len(page.groups())
        side = max(32, int(math.sqrt(AIM_SECONDS * speed)))
        cropped = len(picture.pages) > 1 or max(page.pixels.shape[:2]) > side
    if cropped:
        part = window(page, side)
        alpha = None if page.alpha is None else page.alpha[part]
        picture = Picture([replace(page, pixels=page.pixels[part], alpha=alpha, tiff={})])
    return Denoised(
        picture, *denoise_picture(picture, prior=prior, strength=strength), noise, cropped
    )


@accelerated
def both_routes(noisy: np.ndarray, model: Any, score: str | None) -> tuple[np.ndarray | None, ...]:
    """The pretrained result, the learned score's if there is one, and the better of the scores."""
    told = sp.denoise(noisy, noise=model)
    learned = score and sp.denoise(noisy, prior=score)
    return (told.image, learned.image, learned.score) if learned else (told.image, None, told.score)


@accelerated
def guess(noisy: np.ndarray) -> Any:
    return sp.estimate_noise(noisy)


@accelerated
def learn(noisy: np.ndarray, model: Any) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The steps done, the estimate and the score, as a score is learned from this image alone."""
    from scoreprior.scores.fitting import learning, score_task

    for step, score in _in_time(learning(score_task(noisy, model, steps=LEARNING_STEPS))):
        result = sp.denoise(noisy, prior=score)
        yield step, result.image, result.score


@accelerated
def infer(noisy: np.ndarray, method: Any) -> Iterator[dict[str, Any]]:
    """ScoreDVI's states, each with the terms of all steps so far, at most two a second."""
    history: list[dict[str, float]] = []
    shown = 0.0

    def snapshot(state: Any) -> dict[str, Any]:
        maps = {name: getattr(state, name) for name in ("mean", "variance", "weights", "noise")}
        return maps | {"terms": list(history), "seconds": time.perf_counter() - began}

    began = time.perf_counter()
    for state in _in_time(method.iterate(noisy, channel_axis=-1)):
        history.append(state.terms)
        if len(history) < 8 or time.perf_counter() - shown > 0.5:
            yield snapshot(state)
            shown = time.perf_counter()
    yield snapshot(state) | {"last": True}


def _in_time(steps: Iterator[Any]) -> Iterator[Any]:
    deadline = time.perf_counter() + MOST_SECONDS
    for step in steps:
        yield step
        if time.perf_counter() > deadline:
            return
