"""What the whole image says about its range and its noise.

A convolutional net sees one window, where grain and texture can look alike. The flattest parts of
the whole image tell them apart, so their spectrum is measured once and handed to every window.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.filters import extend

BLOCK = 16
MOST_BLOCKS_A_SIDE = 40
OUTLIERS = 0.001  # the share of pixels at each end that may be hot or dead
FLATTEST = 0.2  # the share of blocks taken to show the noise


class Survey(NamedTuple):
    """One row for each image, shaped (B, n, 1, 1)."""

    low: Tensor
    high: Tensor
    clipped: Tensor  # near 1 if many pixels sit at `low`, which is then the true black
    bands: Tensor  # rms Haar detail of the flattest blocks: luma and chroma at three scales
    step: Tensor  # the gap between grey levels, which gives 8-bit data a scale; else near 0

    @property
    def extent(self) -> Tensor:
        """The range that the noise is weak or strong against. A few bright stars do not set it."""
        widest = torch.maximum(64 * self.bands.amax(1, keepdim=True), 256 * self.step)
        return (self.high - self.low).minimum(widest)


def survey(y: Tensor) -> Survey:
    """Survey a (B, 3, H, W) batch, from an even sample of its blocks."""
    blocks = sample_blocks(y.detach())
    values = blocks.flatten(1)
    outliers = 1 + int(OUTLIERS * values.shape[1])
    low = values.topk(outliers, largest=False).values[:, -1:]
    high = values.topk(outliers).values[:, -1:]
    clipped = ((values <= low).float().mean(1, keepdim=True) / (5 * OUTLIERS) - 0.3).clamp(0, 1)
    bands = _flattest_bands(blocks.clamp(low[..., None, None, None], high[..., None, None, None]))
    gaps = values[:, :: values.shape[1] // 2048 | 1].sort().values.diff()
    step = gaps.where(gaps > 0, torch.inf).amin(1, keepdim=True).minimum((high - low) / 16)
    return Survey(*(part[..., None, None] for part in (low, high, clipped, bands, step)))


def sample_blocks(y: Tensor) -> Tensor:
    """(B, C, H, W) -> (B, blocks, C, BLOCK, BLOCK)."""
    y = extend(y, BLOCK, BLOCK)
    for axis in (2, 3):
        y = y.unfold(axis, BLOCK, max(BLOCK, y.shape[axis] // MOST_BLOCKS_A_SIDE))
    return y.permute(0, 2, 3, 1, 4, 5).flatten(1, 2)


def _flattest_bands(blocks: Tensor) -> Tensor:
    luma = blocks.mean(2, keepdim=True)
    planes = torch.cat([luma, blocks - luma], 2).flatten(0, 1)
    energies = []
    for _ in range(3):
        a, b, c, d = (planes[..., i::2, j::2] for i in (0, 1) for j in (0, 1))
        detail = ((a - d).square() + (b - c).square()).mean((2, 3)) / 4
        energies += [detail[:, 0], detail[:, 1:].mean(1)]
        planes = functional.avg_pool2d(planes, 2) * 2
    energy = torch.stack(energies, 1).unflatten(0, blocks.shape[:2])

    # Constant blocks are borders or burnt-out highlights, and say nothing about the rest.
    total = energy.sum(2)
    varied = total > 0
    rank = total.where(varied, torch.inf).argsort(dim=1, stable=True).argsort(1)
    weight = (1 - rank / (FLATTEST * varied.sum(1, keepdim=True) + 1)).clamp(min=0)
    return ((energy * weight[..., None]).sum(1) / weight.sum(1, keepdim=True)).sqrt()
