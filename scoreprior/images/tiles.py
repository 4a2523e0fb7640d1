"""Overlapping windows that cover an image, for nets whose activations must stay small."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from scoreprior.images.filters import extend_to_multiple


class Span(NamedTuple):
    """One axis of a tile."""

    window: slice  # what the net reads
    core: slice  # what the tile fills in, counted from the image's edge
    inner: slice  # the same pixels, counted from the window's edge


def tiles(
    height: int, width: int, size: int, halo: int, stride: int, aspect: int = 1
) -> Iterator[tuple[Span, Span]]:
    """Rows and columns of equal tiles whose cores, at most `size` high, cover each pixel once.

    A core may be `aspect` times as wide.
    Windows reach `halo` past their cores. If `stride` divides `size` and `halo`, they start on
    multiples of it, so a strided net meets the same grid in each as in the whole image.
    """
    return product(_spans(height, size, halo, stride), _spans(width, aspect * size, halo, stride))


def map_tiles(
    function: Callable[[Tensor], Tensor], x: Tensor, size: int, halo: int, stride: int
) -> Tensor:
    """`function(x)`, one tile at a time. It is handed windows whose sides `stride` divides."""
    out = torch.empty_like(x)
    for rows, columns in tiles(x.shape[-2], x.shape[-1], size, halo, stride):
        part = function(extend_to_multiple(x[..., rows.window, columns.window], stride))
        out[..., rows.core, columns.core] = part[..., rows.inner, columns.inner]
    return out


def _spans(length: int, size: int, halo: int, stride: int) -> Iterator[Span]:
    step = math.ceil(length / math.ceil(length / size) / stride) * stride
    for start in range(0, length, step):
        stop, first = min(start + step, length), max(start - halo, 0)
        yield Span(
            slice(first, min(stop + halo, length)),
            slice(start, stop),
            slice(start - first, stop - first),
        )
