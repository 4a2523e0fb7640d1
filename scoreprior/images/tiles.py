"""Overlapping windows that cover an image, for nets whose activations must stay small."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple


class Span(NamedTuple):
    """One axis of a tile."""

    window: slice  # what the net reads
    core: slice  # what the tile fills in, counted from the image's edge
    inner: slice  # the same pixels, counted from the window's edge


def tiles(
    height: int, width: int, size: int, halo: int, stride: int
) -> Iterator[tuple[Span, Span]]:
    """Rows and columns of equal tiles whose cores, at most `size` a side, cover each pixel once.

    Windows reach `halo` past their cores. If `stride` divides `size` and `halo`, they start on
    multiples of it, so a strided net meets the same grid in each as in the whole image.
    """
    return product(*(_spans(length, size, halo, stride) for length in (height, width)))  # type: ignore[return-value]


def _spans(length: int, size: int, halo: int, stride: int) -> Iterator[Span]:
    step = math.ceil(length / math.ceil(length / size) / stride) * stride
    for start in range(0, length, step):
        stop, first = min(start + step, length), max(start - halo, 0)
        yield Span(
            slice(first, min(stop + halo, length)),
            slice(start, stop),
            slice(start - first, stop - first),
        )
