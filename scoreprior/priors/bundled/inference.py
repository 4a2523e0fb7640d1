"""The noise's profile, from the picture alone."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.images.devices import copy_on, in_float32
from scoreprior.images.filling import filled
from scoreprior.images.filters import binomial, convolve, extend_to_multiple, pooled, sample_blocks
from scoreprior.noise.profile import NoiseProfile
from scoreprior.noise.survey import Survey, survey
from scoreprior.priors.bundled.cells import BLOCK, CELL, Cells, describe_cells
from scoreprior.priors.bundled.estimator import KNOTS, EstimatorNet, between, knots, memberships
from scoreprior.priors.sources import BUNDLED, ESTIMATOR
from scoreprior.priors.storage import Stored

MAX_BLOCKS = 20  # a side: a picture with more pixels than these blocks is sampled


class Estimator(Stored):
    """The net that every prior shares when the noise is unknown."""

    kind, architecture = "estimator", EstimatorNet

    @torch.no_grad()
    def profile(self, y: Tensor, stats: Survey) -> NoiseProfile:
        """For a (B, C, H, W) batch. The level is a curve of brightness times one of place."""
        channels, height, width = y.shape[1:]
        sampled = height * width > (BLOCK * MAX_BLOCKS) ** 2
        y = extend_to_multiple(_without_specks(y, stats), 2 if sampled else BLOCK)
        sample = _mosaic(y) if sampled else y
        used = stats.edges > 0  # an empty channel is no sign of weak noise
        if not used.all():
            others = (sample * used).sum(1, True) / used.sum(1, True).clamp(min=1)
            sample = sample.where(used | ~used.any(1, True), others)
        cells = describe_cells(sample.expand(-1, 3, -1, -1), stats)
        # It is cheap, and a level should not depend on the hardware.
        guess, spectrum = copy_on(self.net, y.device, in_float32)(cells)
        grey = (sample == sample[:, :1]).flatten(1).all(1).view(-1, 1, 1, 1)
        guess = guess.mean(-1, keepdim=True).where(grey, guess)[..., :channels]

        at, curve, place = _separated(guess, cells, _by_block if sampled else binomial)
        level = y.new_empty(len(y), channels, height, width)
        for c, plane in enumerate(y.split(1, 1)):
            brightness = binomial(pooled(plane, 2))
            below, share = between(brightness.flatten(1), at[:, c].contiguous())
            half = curve[:, c].gather(1, below).addcmul_(curve[:, c].diff().gather(1, below), share)
            half = half.exp_().view_as(brightness)
            half *= functional.interpolate(place[:, c, None], half.shape[2:], mode="bilinear")
            half = half.square_().add_((0.3 * stats.rounding) ** 2).sqrt_()
            full = functional.interpolate(half, scale_factor=2, mode="bilinear")
            level[:, c] = full[:, 0, :height, :width]
        return NoiseProfile(level, spectrum, stats, inferred=True)


def infer_profile(y: Tensor) -> NoiseProfile:
    """The noise in each picture of a (B, 1 or 3, H, W) batch."""
    return bundled_estimator().profile(y, survey(y))


@functools.cache
def bundled_estimator() -> Estimator:
    return Estimator.from_folder(BUNDLED / ESTIMATOR, ESTIMATOR)


def _without_specks(y: Tensor, stats: Survey) -> Tensor:
    """Outliers up to two pixels wide, such as hot pixels, are filled in from their neighbours.

    Nothing else has a speck's brightness, so its own height would pass for the noise there.
    """
    low, high = 2 * stats.low - stats.high, 2 * stats.high - stats.low
    if (y.amin((2, 3), True) >= low).all() and (y.amax((2, 3), True) <= high).all():
        return y
    outliers = (y < low) | (y > high)
    return filled(y, outliers & (convolve(outliers.to(y), torch.ones(5, 5)) <= 2 * 5))


def _mosaic(y: Tensor) -> Tensor:
    blocks = sample_blocks(y, BLOCK, MAX_BLOCKS)
    return blocks.transpose(3, 4).flatten(4, 5).flatten(2, 3)


def _by_block(cells: Tensor) -> Tensor:
    return pooled(cells, BLOCK // CELL)


def _separated(
    guess: Tensor, cells: Cells, pool: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor, Tensor]:
    """Each channel's knots, the log std at them, and the factor that is left to each place."""
    brightness = cells.brightness[..., : guess.shape[-1]]
    guess, brightness, varied = (x.movedim(-1, 1) for x in (guess, brightness, cells.varied))
    at, weight = knots(brightness.flatten(2)), varied + 1e-4
    design = memberships(brightness.flatten(2), at)
    weighted = design.mT * weight.flatten(2)[:, :, None]
    slopes = torch.eye(KNOTS).diff(dim=0).to(guess)  # ties the knots that few cells are near
    typical = guess.flatten(2).median(2, keepdim=True).values
    curve = typical + torch.linalg.solve(
        weighted @ design + 0.2 * slopes.T @ slopes,
        weighted @ (guess.flatten(2) - typical)[..., None],
    ).squeeze(-1)
    left = (guess - (design @ curve[..., None]).view_as(guess)).exp()
    return at, curve, pool(left * weight) / pool(weight)
