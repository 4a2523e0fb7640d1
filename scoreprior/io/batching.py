"""A file's pages and bands are separate images. Many small ones share a call of `denoise`."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import batched
from typing import Any

import numpy as np

from scoreprior.denoising import denoise
from scoreprior.noise import Gamma, Gaussian, Nakagami, Poisson, Rayleigh, Rician

BATCH_PIXELS = 2**18
MIN_IMAGES = 32  # with fewer, batching saves too little to be worth a change in the rounding
# A mixture's spectrum differs by page, so a batch would save no pass and only change the rounding.
BATCHABLE = None | Gaussian | Gamma | Poisson | Rayleigh | Rician | Nakagami


def denoise_each(images: list[np.ndarray], std: bool, **options: Any) -> list[tuple[Any, Any]]:
    """The result for each (H, W, C) image, and its std if that is wanted and there is one."""
    # ScoreDVI takes its pages one by one in any case.
    one_pass = options.get("method", "tweedie") == "tweedie"
    batchable = one_pass and isinstance(options.get("noise"), BATCHABLE)
    batching = batchable and len(images) >= MIN_IMAGES
    results: dict[int, tuple[Any, Any]] = {}
    for indices in _batches(images) if batching else batched(range(len(images)), 1):
        members = [images[index] for index in indices]
        stack = np.array(members) if len(members) > 1 else members[0][None]  # keeps a mask
        result = denoise(stack, channel_axis=-1, **options)
        stds = result.std if std and result.std is not None else [None] * len(indices)
        results |= dict(zip(indices, zip(result.image, stds, strict=True), strict=True))
    return [results[index] for index in range(len(images))]


def _batches(images: list[np.ndarray]) -> Iterator[tuple[int, ...]]:
    """A batch has one range and one set of missing values, so only like images may share it."""
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for index, image in enumerate(images):
        if np.ma.is_masked(image) or not np.isfinite(image).all():
            yield (index,)
            continue
        low, high = float(image.min()), float(image.max())
        _, exponent = math.frexp(high - low)
        alike[image.shape, image.dtype, exponent, low // 2.0 ** (exponent - 1)].append(index)
    for indices in alike.values():
        yield from batched(indices, max(1, BATCH_PIXELS // images[indices[0]][..., 0].size))
