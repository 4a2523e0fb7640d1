"""A check on the blind net: a lawn between a clean sky and a clean coat is not noise.

Noise varies with brightness, but not so that both darker and brighter parts are nearly free of it.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.filters import blur
from scoreprior.priors.survey import sample_blocks

MARGIN = 4  # how many times noisier than both ends the middle tones may be
CALM = 0.25  # the quantile of the blocks that stands for the noise at an end
FEWEST_BLOCKS = 64
CELL = 8


class Ceiling(NamedTuple):
    """Between the levels `dark` and `bright`, the noise's std is below `noise`."""

    dark: float
    bright: float
    noise: float

    def restrain(self, y: Tensor, estimate: Tensor) -> Tensor:
        """The estimate, drawn back to `y` wherever it removed more than that."""
        removed = functional.avg_pool2d((y - estimate).square().mean(1, keepdim=True), CELL)
        level = functional.avg_pool2d(y.mean(1, keepdim=True), CELL)
        if not removed.max() > self.noise**2 / 4:
            return estimate
        between = blur(((level > self.dark) & (level < self.bright)).to(y), 1.0)
        excess = (blur(removed, 1.0) / self.noise**2).square()
        back = between * (1 - 1 / (1 + excess))
        return estimate.lerp(y, functional.interpolate(back, scale_factor=CELL, mode="bilinear"))


def ceiling(y: Tensor) -> Ceiling:
    """From the calm blocks in the darkest and the brightest quarter of a (1, C, H, W) image."""
    blocks = sample_blocks(y)[0]
    spread = (blocks - blocks.mean((2, 3), keepdim=True)).square().mean((1, 2, 3)).sqrt()
    varied = (blocks != blocks[..., :1, :1]).flatten(1).any(1)
    levels, order = blocks.mean((1, 2, 3))[varied].sort()
    if len(levels) < FEWEST_BLOCKS:
        return Ceiling(0, 0, torch.inf)
    ends = [part.chunk(4)[end] for part in (levels, spread[varied][order]) for end in (0, -1)]
    calm = max(float(spreads.quantile(CALM)) for spreads in ends[2:])
    return Ceiling(float(ends[0].median()), float(ends[1].median()), MARGIN * calm)
