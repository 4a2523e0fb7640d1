"""The few numbers that the demo works out from a result, so that it need only draw them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.course.toy import Toy
from scoreprior.noise.observation import Observation
from scoreprior.noise.profile import by_brightness

LIKELY = 0.99
BINS = 16
SIDE = 64  # of a spectrum


def likely_values(toy: Toy, points: int = 160) -> tuple[Tensor, Tensor]:
    """A grid over the noisy values that occur, and which of it holds the likeliest 99% of them."""
    coarse = torch.linspace(-300, 1200, 301, dtype=torch.float64) + 0.5
    coarse = coarse if toy.noise.signed else coarse[coarse > 0]
    density = toy.density(coarse)
    support = coarse[density > 1e-3 * density.max()]
    y = torch.linspace(max(support[0] - 5, coarse[0]), support[-1] + 5, points, dtype=torch.float64)
    density = toy.density(y)
    ordered = density.sort(descending=True).values
    least = ordered[ordered.cumsum(0) >= LIKELY * ordered.sum()][0]
    return y, density >= least


class NoiseSummary(NamedTuple):
    curves: list[tuple[np.ndarray, np.ndarray]]  # for each channel: brightness, and the std there
    spectrum: np.ndarray


def noise_summary(observation: Observation) -> NoiseSummary:
    """The noise that is inferred for the first picture, in its own units."""
    _, y, noise = next(observation.pictures())
    curves = []
    for plane, level in zip(y[0], noise.level[0], strict=True):
        # The mean around a pixel is a less noisy brightness than the pixel itself.
        brightness = functional.avg_pool2d(plane[None], 3, padding=1, count_include_pad=False)
        x, std = by_brightness(brightness, level[::3, ::3], BINS).cpu().double().T.numpy()
        curves.append((x * observation.scale + observation.offset, std * observation.scale))
    light, colour = noise.window(slice(SIDE), slice(SIDE)).power()
    power = torch.fft.fftshift(light + 2 * colour)
    return NoiseSummary(curves, (power / power.mean()).numpy(force=True))
