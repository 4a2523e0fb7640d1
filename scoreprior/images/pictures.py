"""The grey and colour pictures in a batch. Three channels are colour, unless they are equal."""

from collections.abc import Iterator
from itertools import groupby

import torch
from torch import Tensor

Place = tuple[slice, slice]  # in a (B, C, H, W) batch: some pages, and their channels


def pictures(y: Tensor, pixels: int = 0) -> Iterator[tuple[Place, Place]]:
    """Where to read and where to write them. Pages go together, up to this many pixels."""
    count, first = max(1, pixels // y[0, 0].numel()), 0
    for groups, run in groupby(map(_channel_groups, y)):
        last = first + len(list(run))
        for start in range(first, last, count):
            pages = slice(start, min(start + count, last))
            yield from (((pages, read), (pages, written)) for read, written in groups)
        first = last


def _channel_groups(image: Tensor) -> list[tuple[slice, slice]]:
    if len(image) != 3:
        return [(slice(c, c + 1),) * 2 for c in range(len(image))]
    grey = torch.equal(image[0], image[1]) and torch.equal(image[0], image[2])
    return [(slice(1 if grey else 3), slice(3))]
