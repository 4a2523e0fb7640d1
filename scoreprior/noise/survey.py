"""What a window cannot show: the range, the grey levels, and how alike the colours are."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import sample_blocks

SAMPLE = 2**16
TAIL = 0.001  # the share of values beyond each end


class Survey(NamedTuple):
    """One row for each image, shaped (B, n, 1, 1)."""

    low: Tensor
    high: Tensor
    clipped: Tensor  # near 1 if many pixels sit at `low`, which is then the true black
    step: Tensor  # the gap between grey levels, which gives 8-bit data a scale; else near 0
    likeness: Tensor  # the correlation of the edges in each pair of colours; stains have little
    edges: Tensor  # their mean height in each colour

    @property
    def rounding(self) -> Tensor:
        """The std that rounding adds. A coarser step than this is photons or ink, not rounding."""
        return self.step.minimum((self.high - self.low) / 128) / 12**0.5


def survey(y: Tensor) -> Survey:
    """Survey a (B, C, H, W) batch, from an even sample of its values."""
    values = y.detach().flatten(1)[:, :: y[0].numel() // SAMPLE | 1]
    beyond = 1 + int(TAIL * values.shape[1])
    low = values.topk(beyond, largest=False).values[:, -1:]
    high = values.topk(beyond).values[:, -1:]
    clipped = ((values <= low).float().mean(1, keepdim=True) / (5 * TAIL) - 0.3).clamp(0, 1)
    ordered = values[:, :: values.shape[1] // 2048 | 1].sort().values
    gaps = ordered.diff(prepend=ordered[:, :1])
    step = gaps.where(gaps > 0, torch.inf).amin(1, keepdim=True).minimum((high - low) / 16)
    return Survey(*(part[..., None, None] for part in (low, high, clipped, step, *_edges(y))))


def _edges(y: Tensor) -> tuple[Tensor, Tensor]:
    """The likeness and the height of the steps between the halves of small blocks."""
    blocks = sample_blocks(y.detach(), 8, 32).flatten(2, 3)
    left, right = blocks.mean(3).unflatten(3, (2, 4)).mean(4).unbind(3)
    steps = right - left
    unit = functional.normalize(steps.sign() * steps.abs().sqrt(), dim=2)
    likeness = (unit * unit.roll(1, 1)).sum(2) if y.shape[1] == 3 else y.new_ones(len(y), 3)
    return likeness, steps.abs().mean(2)
