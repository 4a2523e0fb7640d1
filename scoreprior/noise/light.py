"""Noise of mean zero neither adds light nor takes it away, so nor should its removal."""

import torch
from torch import Tensor

from scoreprior.images.filters import wide_blur

CELL = 16  # pixels: at this scale and above, zero-mean noise has all but averaged out
LEVELS = 4  # grey levels: an extreme value that lies farther from the estimate was clipped
CLIPPED_SHARE = 0.005  # of the pixels near by, above which the mean of y is not to be trusted
TINY = 1e-30


def keep_light(estimate: Tensor, y: Tensor) -> Tensor:
    """A (B, C, H, W) estimate, given the mean of `y` overall and over every wide area.

    The light goes back to where noise was removed, so a bright part's noise does not reach a dim
    part. Where `y` was clipped, its mean is biased, and the estimate is left as it is.
    """
    planes = zip(estimate.split(1, 1), y.split(1, 1), strict=True)
    return torch.cat([plane + _owed(given - plane, given) for plane, given in planes], 1)


def _owed(lost: Tensor, y: Tensor) -> Tensor:
    trusted = 1 / (1 + (wide_blur(_clipped(lost, y).to(y), CELL) / CLIPPED_SHARE) ** 4)
    share = wide_blur(lost.abs(), 4) * (lost != 0) + TINY
    lost = lost * trusted
    owed = share / wide_blur(share, CELL) * wide_blur(lost, CELL)
    share *= trusted
    return owed + share / (_mean(share) + TINY) * _mean(lost - owed)


def _mean(x: Tensor) -> Tensor:
    return x.mean((2, 3), keepdim=True)


def _clipped(lost: Tensor, y: Tensor) -> Tensor:
    """A count of zero photons is the lowest value too, but it lies within a few counts of x."""
    clipped = torch.zeros_like(y, dtype=torch.bool)
    for end in (y.amin((2, 3), True), y.amax((2, 3), True)):
        distance = (y - end).abs()
        step = distance.where(distance > 0, torch.inf).amin((2, 3), True)
        clipped |= (distance == 0) & (lost.abs() > LEVELS * step)
    return clipped
