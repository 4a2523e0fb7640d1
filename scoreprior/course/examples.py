"""The demo's pictures, as (H, W, C) arrays. The built-in ones come from scikit-image's samples."""

from pathlib import Path

import numpy as np
import torch
from skimage import data
from torch import Tensor

from scoreprior.images.arrays import Canvas
from scoreprior.io import geotiff
from scoreprior.io.picture import Page
from scoreprior.io.reading import read
from scoreprior.io.rendering import plain

SQUARE = 256


def noisy_cat() -> np.ndarray:
    """With simulated photon noise."""
    return _counted(data.chelsea(), 60)


def noisy_cell() -> np.ndarray:
    """A grey micrograph with simulated photon noise."""
    return _counted(data.cell()[..., None], 25)


def humming_astronaut() -> np.ndarray:
    """With simulated hum, which is two waves of interference, and specks."""
    clean = astronaut()
    rows, columns, _ = np.indices((*clean.shape[:2], 1))
    hum = 22 * np.sin(0.9 * rows + 0.45 * columns) + 14 * np.sin(0.3 * rows - 1.3 * columns)
    return _specked(clean + hum)


def banded_coffee() -> np.ndarray:
    """With simulated bands, as from a sensor whose rows differ, and specks."""
    clean = coffee()
    return _specked(clean + np.random.default_rng(1).normal(0, 18, (len(clean), 1, 1)))


def astronaut() -> np.ndarray:
    return data.astronaut()[:256, 100:356]


def cat() -> np.ndarray:
    return data.chelsea()


def coffee() -> np.ndarray:
    return data.coffee()


def hubble() -> np.ndarray:
    return data.hubble_deep_field()


def tissue() -> np.ndarray:
    return data.immunohistochemistry()


def images_in(page: Page) -> list[np.ndarray]:
    """A page as grey or RGB images, each (H, W, C), with any gaps masked."""
    return geotiff.masked(plain(page)).groups()


def from_file(path: str | Path, page: int = 0, channel: int = 0) -> np.ndarray:
    """One of the `images_in` a page of a file."""
    return images_in(read(Path(path)).pages[page])[channel]


def square(image: np.ndarray) -> Tensor:
    """The middle of an (H, W, C) image, as (3, H, W) floats. Deeper data are scaled to 0..255."""
    top, left = (max(0, side - SQUARE) // 2 for side in image.shape[:2])
    middle = image[top : top + SQUARE, left : left + SQUARE]
    if middle.dtype == np.uint8:
        planes = torch.tensor(np.array(middle)).movedim(2, 0).float()
    else:
        planes = 255 * Canvas(middle, -1).batch[0].clamp(0, 1)
    return planes.expand(3, -1, -1).contiguous()


def _counted(clean: np.ndarray, photons: float) -> np.ndarray:
    return _rounded(np.random.default_rng(0).poisson(clean / 255 * photons) * 255 / photons)


def _specked(image: np.ndarray) -> np.ndarray:
    """With a little white noise, and 3% of its pixels black or white."""
    random, pixels = np.random.default_rng(0), (*image.shape[:2], 1)
    hit, values = random.random(pixels) < 0.03, 255 * random.integers(2, size=pixels)
    return _rounded(np.where(hit, values, random.normal(image, 6)))


def _rounded(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 255).astype(np.uint8)
