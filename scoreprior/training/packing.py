"""What the prior and the estimator both learn from: a stream of simulated scenes."""

from typing import NamedTuple

import torch
from torch import Tensor

from scoreprior.noise.survey import Survey, survey
from scoreprior.training.loop import Batch
from scoreprior.training.randomness import Random
from scoreprior.training.simulation.scenes import Scene

MISSPECIFIED = 0.25  # the share of given stds that are off, so that a slight excess is removed too


class Scenes(NamedTuple):
    """A batch of scenes, each with three channels."""

    noisy: Tensor
    clean: Tensor
    drift: Tensor
    sigma: Tensor  # as a user would give it, or 0
    survey: Survey

    @staticmethod
    def unpacked(item: Batch) -> "Scenes":
        noisy, clean, drift, sigma, *rest = item
        return Scenes(noisy, clean, drift, sigma, Survey(*rest))


def packed(scenes: list[Scene], rng: Random) -> Batch:
    """The scenes as flat tensors, which a loader can pass between processes."""
    return tuple(map(torch.cat, zip(*(_fields(scene, rng) for scene in scenes), strict=True)))


def _fields(scene: Scene, rng: Random) -> Batch:
    clean, noisy = (x.expand(1, 3, -1, -1) for x in (scene.clean, scene.noisy))
    sigma = torch.as_tensor(0.0 if scene.sigma is None else scene.sigma)
    sigma = sigma * (rng.uniform(0.72, 1.1) if rng.chance(MISSPECIFIED) else 1)
    drift = torch.as_tensor(scene.drift).expand_as(noisy[:, :1])
    return noisy, clean, drift, sigma.expand_as(noisy), *_with_wider_range(survey(noisy), rng)


def _with_wider_range(measured: Survey, rng: Random) -> Survey:
    """A scene stands for part of a picture, whose other parts can be darker or brighter."""
    low, high, clipped, step, *colours = measured
    if low > 0 and rng.chance(0.5):
        low = low * rng.choice([0, 0, rng.random()])
        clipped = (low == 0) * torch.tensor(float(rng.chance(0.7)))
    if high < 1 and rng.chance(0.5):
        high = high + (1 - high) * rng.choice([1, rng.random()])
    if rng.chance(0.1):  # the picture was edited or stored with more bits
        step = step * rng.choice([0, 0, rng.random()])
    return Survey(low, high, clipped, step, *colours)
