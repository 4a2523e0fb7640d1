"""Pictures to try: scikit-image's, and those in a folder of the owner's."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scoreprior_demo.cache import new_path
from skimage import data

from scoreprior.io.reading import image_files, read
from scoreprior.io.rendering import plain, to_depth

LAB_SIDE = 256


def _simulated(clean: np.ndarray, photons: float) -> np.ndarray:
    counts = np.random.default_rng(0).poisson(clean / 255 * photons)
    return (counts * 255 / photons).clip(0, 255).astype(np.uint8)


class Examples:
    """Visitors choose by name, and never by path."""

    def __init__(self, folder: Path | None = None) -> None:
        own = {path.name: path for path in image_files(folder)} if folder else {}
        self.noisy: dict[str, Callable[[], np.ndarray] | Path] = {
            "Cat (simulated noise)": lambda: _simulated(data.chelsea(), 60),
            "Hubble photo (its own noise)": data.hubble_deep_field,
            "Tissue micrograph (its own noise)": data.immunohistochemistry,
            "Cell (simulated noise)": lambda: _simulated(data.cell(), 25),
            **own,
        }
        self.clean: dict[str, Callable[[], np.ndarray]] = {
            "Astronaut": lambda: data.astronaut()[:256, 100:356],
            "Cat": data.chelsea,
            "Coffee": data.coffee,
            "Tissue": data.immunohistochemistry,
            **{name: partial(_colour, path) for name, path in own.items()},
        }

    def noisy_file(self, name: str) -> Path:
        """A copy for this visitor, as if uploaded."""
        source = self.noisy[name]
        if isinstance(source, Path):
            return Path(shutil.copyfile(source, new_path(source.name)))
        path = new_path(name.split()[0].lower() + ".png")
        Image.fromarray(source()).save(path, compress_level=1)
        return path

    def clean_crop(self, name: str) -> np.ndarray:
        image = self.clean[name]()
        top, left = (max(0, side - LAB_SIDE) // 2 for side in image.shape[:2])
        return image[top : top + LAB_SIDE, left : left + LAB_SIDE].astype(np.float32)


def _colour(path: Path) -> np.ndarray:
    pixels = to_depth(plain(read(path).pages[0]).groups()[0], np.uint8)
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))
