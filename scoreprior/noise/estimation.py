"""The noise's profile as a model that can be read, sampled and passed back in.

The level is the one that the net was given. What the net removed from the flatter parts shows the
rest: the noise's skew, which names its family, and its correlation.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scoreprior.images.filters import sample_blocks
from scoreprior.noise import Gamma, Gaussian, NoiseModel, PlusGaussian, Poisson, Rayleigh
from scoreprior.noise.kernels import GRID, MIN_IN_NOISE
from scoreprior.noise.observation import Observation
from scoreprior.noise.power import resized
from scoreprior.noise.response import look_up
from scoreprior.noise.spectra import RADIUS, correlations, shaping_kernel

BLOCK, MAX_BLOCKS = 16, 40
BINS = 12
CORRELATED = 0.12  # between neighbours; white noise comes out below 0.05
COLOURED = 0.35  # the spread of a power with a mean of 1, at that correlation
UNEVEN = 2.5  # times: the spread of the std, among places of one brightness, that needs a map
UNEXPLAINED = 1.25  # times: by how much a family may miss the std at a typical brightness
VARIANCE_ERROR, SKEW_ERROR = 0.06, 0.06  # what the denoiser's own faults add to each
PRICE_OF_A_PARAMETER = 2.0
RAYLEIGH_MEAN, RAYLEIGH_STD, RAYLEIGH_SKEW = math.sqrt(math.pi / 2), 0.6551, 0.6311
# In stds. Its 0.5% quantile is -1.76, which the denoiser's errors blur, and more if it is weak.
RAYLEIGH_EDGE, BLURRED_EDGE = -2.0, -2.35


class Moments(NamedTuple):
    """The noise in each band of brightness."""

    level: Tensor
    variance: Tensor
    skew: Tensor


def estimate(
    observation: Observation, mean: Tensor, std: Tensor, power: Tensor | None = None
) -> NoiseModel:
    """The model in the image's units, from the posterior mean, and the noise's std and power."""
    y, offset, scale = observation.y, observation.offset, observation.scale
    blocks = (sample_blocks(x, BLOCK, MAX_BLOCKS).flatten(0, 3).cpu() for x in (y, mean, std))
    y, mean, stds = (x.double() * scale for x in blocks)
    removed, least = y - mean, 1e-6 * scale
    energy = removed.square().mean((1, 2))
    varied = (y != y[:, :1, :1]).flatten(1).any(1) & (energy > least**2)
    # Clipping hides part of the noise, and none of the models has it.
    unclipped = ((y == y.min()) | (y == y.max())).double().mean((1, 2)) < 0.02
    usable = varied & unclipped if (varied & unclipped).sum() >= BINS else varied
    if not usable.any():
        return Gaussian(least)
    removed, mean, stds, energy = (x[usable] for x in (removed, mean, stds, energy))

    level, variance = mean.mean((1, 2)) + offset, stds.square().mean((1, 2))
    busy = (mean.var((1, 2)) + (variance - energy).clamp(min=0)) / energy
    flat = [band[busy[band].argsort()[: (len(band) + 1) // 2]] for band in _bands(level)]
    unit = removed / energy.sqrt()[:, None, None]
    centred = unit - unit.mean((1, 2), keepdim=True)
    by_band = [[level[r].mean(), variance[r].mean(), centred[r].pow(3).mean()] for r in flat]
    moments, calm = Moments(*torch.tensor(by_band).T), torch.cat(flat)

    kernel = _kernel(unit[calm]) if power is None else _kernel_of(power)
    left = (variance / look_up(level, moments.level, moments.variance)).sqrt()
    if left.quantile(0.9) > UNEVEN * left.quantile(0.1):
        return Gaussian(std * scale, kernel=kernel)
    if kernel is None:
        edge = float(np.quantile(centred[calm], 0.005)) if len(calm) >= 6 else -math.inf
        model = min(_candidates(moments, edge), key=lambda fit: fit[0])[1]
        if _explains(model, moments):
            return model
    sigma = moments.variance.mean().sqrt()
    curve = torch.stack([moments.level, moments.variance.sqrt() / sigma], 1).numpy()
    return Gaussian(float(sigma), kernel=kernel, curve=curve)


def _kernel(noise: Tensor) -> np.ndarray | None:
    """One of unit energy that correlates white noise as these blocks are, if they are."""
    correlation = correlations(noise)
    if max(correlation[RADIUS, RADIUS + 1], correlation[RADIUS + 1, RADIUS]) <= CORRELATED:
        return None
    taps = torch.tensor(shaping_kernel(correlation, 0.5, 0.003))
    return (taps / taps.norm()).numpy()


def _kernel_of(power: Tensor) -> np.ndarray | None:
    """One of unit energy, as large as a tile, that gives white noise this power."""
    brightness, colour = resized(power, torch.Size(max(GRID, side) for side in power.shape[1:]))
    mean = ((brightness + 2 * colour) / 3).cpu().double()
    if mean.std() < COLOURED:
        return None
    response = mean.sqrt()
    response = response.clamp(min=2 * MIN_IN_NOISE * float(response.max()))
    taps = torch.fft.fftshift(torch.fft.ifft2(response).real)
    return (taps / taps.norm()).numpy()


def _explains(model: NoiseModel, moments: Moments) -> bool:
    # `describe` is of the noise after its gain is undone, and so is x.
    x, std = (model.unbias(values[None]) for values in (moments.level, moments.variance.sqrt()))
    return bool((model.describe(x)[0] / std).log().abs().median() < math.log(UNEXPLAINED))


def _bands(level: Tensor) -> list[Tensor]:
    """Blocks grouped by brightness: half by rank and half by value, so a few bright ones count."""
    level, order = level.sort()
    place = torch.linspace(0, 1, len(level)) + (level - level[0]) / (level[-1] - level[0] + 1e-300)
    band = (place / 2 * BINS).long().clamp(max=BINS - 1)
    return [order[band == i] for i in range(BINS) if (band == i).sum() >= 4] or [order]


def _candidates(moments: Moments, edge: float) -> Iterator[tuple[float, NoiseModel]]:
    """Each family at its best level, with how badly it fits."""

    def scaled(shape: Tensor) -> float:
        return float((moments.variance / shape).quantile(0.5))

    def misfit(variance: Tensor | float, skew: Tensor | float) -> float:
        errors = (
            (moments.variance / variance).log() / VARIANCE_ERROR,
            (moments.skew - skew) / SKEW_ERROR,
        )
        return float(torch.cat(errors).square().div(2).log1p().sum())

    constant = scaled(torch.ones_like(moments.level))
    yield misfit(constant, 0), Gaussian(math.sqrt(constant))
    if not moments.level.median() > 0:
        return
    level = moments.level.clamp(min=1e-3 * float(moments.level.max()))

    gain = scaled(level)
    yield misfit(gain * level, (gain / level).sqrt()), Poisson(1 / gain)
    ratio = math.sqrt(scaled(level**2))  # std over mean
    yield misfit((ratio * level) ** 2, 2 * ratio), Gamma(ratio**-2)
    # Rayleigh noise implies a darker clean image, so it must be plain to see: strong, skewed, and
    # with a lower edge, which Gamma noise of the same skew lacks.
    plain = moments.skew.median() > 0.3 and edge > (RAYLEIGH_EDGE if ratio > 0.2 else BLURRED_EDGE)
    if plain and 0.07 < ratio < 0.9 * RAYLEIGH_STD / RAYLEIGH_MEAN:
        sigma = ratio / (RAYLEIGH_STD - RAYLEIGH_MEAN * ratio)
        yield misfit((ratio * level) ** 2, RAYLEIGH_SKEW), Rayleigh(sigma)
    for floor in (torch.logspace(-0.9, 0.4, 20) * level.mean()).tolist():
        gain = scaled(level + floor)
        variance = gain * (level + floor)
        yield (
            misfit(variance, gain**2 * level / variance**1.5) + PRICE_OF_A_PARAMETER,
            PlusGaussian(Poisson(1 / gain), math.sqrt(gain * floor)),
        )
