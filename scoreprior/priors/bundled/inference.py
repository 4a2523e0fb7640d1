"""The noise's profile, from the picture alone."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import binomial, extend_to_multiple, sample_blocks
from scoreprior.noise.profile import NoiseProfile
from scoreprior.noise.survey import Survey, survey
from scoreprior.priors.bundled.cells import BLOCK, CELL, Cells, describe_cells
from scoreprior.priors.bundled.estimator import KNOTS, EstimatorNet, between, knots, memberships
from scoreprior.priors.sources import BUNDLED, ESTIMATOR
from scoreprior.priors.storage import Stored

MOST_BLOCKS = 40  # a side: a picture with more pixels than these blocks is sampled


class Estimator(Stored):
    """The net that every prior shares when the noise is unknown."""

    kind, architecture = "estimator", EstimatorNet
    precise = True  # it is cheap, and a level should not depend on the hardware

    @torch.no_grad()
    def profile(self, y: Tensor, whole: Survey) -> NoiseProfile:
        """For a (1, C, H, W) picture. The level is a curve of brightness times one of place."""
        height, width = y.shape[2:]
        sampled = height * width > (BLOCK * MOST_BLOCKS) ** 2
        y = extend_to_multiple(y, 2 if sampled else BLOCK)
        seen = _mosaic(y) if sampled else y
        filled = whole.edges > 0
        if filled.any() and not filled.all():  # an empty channel is no sign of weak noise
            seen = seen.where(filled, (seen * filled).sum(1, True) / filled.sum())
        cells = describe_cells(seen.expand(-1, 3, -1, -1), whole)
        guess, spectrum = self._on(y.device)(cells)
        if y.shape[1] == 1:
            guess = guess.mean(-1, keepdim=True)
            cells = cells._replace(brightness=cells.brightness[..., :1])

        at, curve, place = _separated(guess, cells, _by_block if sampled else binomial)
        level = y.new_empty(1, y.shape[1], height, width)
        for c, plane in enumerate(y.split(1, 1)):
            brightness = binomial(functional.avg_pool2d(plane, 2))
            below, share = between(brightness.flatten(), at[c])
            half = curve[c, below].lerp_(curve[c, below + 1], share).exp_().view_as(brightness)
            half *= functional.interpolate(place[None, None, c], half.shape[2:], mode="bilinear")
            half = half.hypot(0.3 * whole.rounding)
            full = functional.interpolate(half, scale_factor=2, mode="bilinear")
            level[:, c] = full[:, 0, :height, :width]
        return NoiseProfile(level, spectrum, whole, inferred=True)


def infer_profile(y: Tensor) -> NoiseProfile:
    """The noise in a (1, 1 or 3, H, W) picture."""
    return bundled_estimator().profile(y, survey(y))


@functools.cache
def bundled_estimator() -> Estimator:
    return Estimator.from_folder(BUNDLED / ESTIMATOR, ESTIMATOR)


def _mosaic(y: Tensor) -> Tensor:
    blocks = sample_blocks(y, BLOCK, MOST_BLOCKS)
    return blocks.transpose(3, 4).flatten(4, 5).flatten(2, 3)


def _by_block(cells: Tensor) -> Tensor:
    return functional.avg_pool2d(cells, BLOCK // CELL)


def _separated(
    guess: Tensor, cells: Cells, pool: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor, Tensor]:
    """Each channel's knots, the log std at them, and the factor that is left to each place."""
    guess, brightness, varied = (x[0].movedim(-1, 0) for x in (guess, *cells[2:]))
    at, weight = knots(brightness.flatten(1)), varied + 1e-4
    design = memberships(brightness.flatten(1), at)
    weighted = design.mT * weight.flatten()
    slopes = torch.eye(KNOTS).diff(dim=0).to(guess)  # ties the knots that few cells are near
    typical = guess.flatten(1).median(1, keepdim=True).values
    curve = typical + torch.linalg.solve(
        weighted @ design + 0.2 * slopes.T @ slopes,
        (weighted @ (guess.flatten(1) - typical)[..., None])[..., 0],
    )
    left = (guess - (design @ curve[..., None]).view_as(guess)).exp()
    return at, curve, pool(left * weight) / pool(weight)
