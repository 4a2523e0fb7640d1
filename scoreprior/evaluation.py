"""`scoreprior evaluate`: PSNR, SSIM and time over a folder of noisy and clean pairs."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from skimage.metrics import structural_similarity

from scoreprior.denoising import denoise
from scoreprior.files import denoise_picture, plain_stem
from scoreprior.images.picture import Picture
from scoreprior.images.reading import image_files, read
from scoreprior.images.rendering import has_white, white

SSIM_WINDOW = 11


class Score(NamedTuple):
    noisy_psnr: float
    psnr: float
    ssim: float
    seconds: float


def find_pairs(folder: Path) -> dict[str, tuple[Path, Path]]:
    """NAME -> the files NAME_noisy and NAME_clean, in any formats."""
    found: dict[str, dict[str, Path]] = {"noisy": {}, "clean": {}}
    for path in image_files(folder):
        name, _, kind = plain_stem(path).rpartition("_")
        if (first := found.get(kind.lower(), {}).setdefault(name, path)) != path:
            raise ValueError(f"{first} and {path} cannot both be in one pair; remove one")
    noisy, clean = found.values()
    for name in sorted(noisy.keys() ^ clean.keys()):
        raise ValueError(
            f"{(noisy | clean)[name]} has no partner: a pair is {name}_noisy and {name}_clean"
        )
    if not noisy:
        raise ValueError(f"found no pairs in {folder}: name them NAME_noisy.png and NAME_clean.png")
    return {name: (noisy[name], clean[name]) for name in noisy}


def evaluate(folder: Path, **options: Any) -> Iterator[tuple[str, Score]]:
    """Each pair's name and score. The time is that of denoising alone, with the net loaded."""
    pairs = find_pairs(folder)
    denoise(np.eye(16), device=options.get("device"))
    for name, paths in pairs.items():
        noisy, clean = map(read, paths)
        layouts = [[(p.pixels.shape, p.pixels.dtype) for p in x.pages] for x in (noisy, clean)]
        if len({*layouts[0], *layouts[1]}) > 1 or layouts[0] != layouts[1]:
            raise ValueError(f"{paths[0]} and {paths[1]} differ in size, channels or depth")
        start = time.perf_counter()
        result, _ = denoise_picture(noisy, **options)
        seconds = time.perf_counter() - start
        pixels = clean.pages[0].pixels
        y, estimate, x = map(_planes, (noisy, result, clean))
        peak = white(pixels) if has_white(pixels) else float(np.ptp(x)) or 1.0
        yield (
            name,
            Score(psnr(y, x, peak), psnr(estimate, x, peak), ssim(estimate, x, peak), seconds),
        )


def _planes(picture: Picture) -> np.ndarray:
    return np.dstack([page.pixels for page in picture.pages]).astype(np.float32)


def psnr(estimate: np.ndarray, truth: np.ndarray, peak: float) -> float:
    error = float(np.square(estimate - truth).mean(dtype=np.float64))
    return 10 * math.log10(peak**2 / error) if error else math.inf


def ssim(estimate: np.ndarray, truth: np.ndarray, peak: float) -> float:
    """As Wang et al. (2004) define it, averaged over channels. NaN if its window does not fit."""
    if min(truth.shape[:2]) < SSIM_WINDOW:
        return math.nan
    return structural_similarity(
        estimate,
        truth,
        data_range=peak,
        channel_axis=-1,
        gaussian_weights=True,
        use_sample_covariance=False,
    )
