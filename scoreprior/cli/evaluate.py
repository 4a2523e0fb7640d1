"""`scoreprior evaluate`: PSNR, SSIM and time over a folder of noisy and clean pairs."""

import math
import re
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from skimage.metrics import structural_similarity

from scoreprior.cli.options import denoise_options
from scoreprior.denoising import denoise
from scoreprior.io.files import denoise_picture
from scoreprior.io.folders import originals, warn_skipped
from scoreprior.io.names import SUFFIXES, plain_stem
from scoreprior.io.picture import Picture
from scoreprior.io.reading import read
from scoreprior.io.rendering import has_white, white

SSIM_WINDOW = 11
CLEAN_FOLDERS = ("clean", "gt", "ground_truth", "groundtruth")
ROW = "{:8.2f} {:8.2f} {:7.4f} {:8.3f}  {}"
type Metrics = tuple[float, float, float, float]  # PSNR before and after, SSIM and seconds


def run(arguments: Namespace) -> None:
    options, pairs = denoise_options(arguments), find_pairs(arguments.folder)
    denoise(np.eye(16), device=arguments.device)  # so that no pair's time includes loading the net
    table: list[Metrics] = []
    for name, paths in pairs.items():
        table.append(measure(*paths, **options))
        if len(table) == 1:
            print("noisy dB       dB    SSIM  seconds  image")
        print(ROW.format(*table[-1], name), flush=True)
    print(ROW.format(*np.mean(table, axis=0), f"mean of {len(table)}"))


def find_pairs(folder: Path) -> dict[str, tuple[Path, Path]]:
    """NAME -> the files NAME_noisy and NAME_clean, or else noisy/NAME and clean/NAME."""
    entries = {path.name.lower(): path for path in folder.glob("[!.]*")}
    images = [path for path in entries.values() if path.suffix.lower() in SUFFIXES]
    truth = next((entries[name] for name in CLEAN_FOLDERS if name in entries), None)
    if truth and "noisy" in entries and not any(_role(path) == "noisy" for path in images):
        noisy, clean = (
            _by_name(originals(part), _shared_name) for part in (entries["noisy"], truth)
        )
        rule = f"a pair has one name in {entries['noisy']} and {truth}"
    elif folder.is_dir():
        images = originals(folder) if images else []
        unpaired = [path for path in images if _role(path) not in ("noisy", "clean")]
        warn_skipped(folder, unpaired, "not named NAME_noisy or NAME_clean")
        noisy, clean = (
            _by_name([path for path in images if _role(path) == role], _name_before_role)
            for role in ("noisy", "clean")
        )
        rule = "a pair is NAME_noisy and NAME_clean"
    else:
        raise ValueError(f"{folder} is not a folder")
    if single := sorted(noisy.keys() ^ clean.keys()):
        more = f", nor have {len(single) - 1} more" if len(single) > 1 else ""
        raise ValueError(f"{(noisy | clean)[single[0]]} has no partner{more}: {rule}")
    if not noisy:
        raise ValueError(
            f"found no pairs in {folder}: name them NAME_noisy.png and NAME_clean.png, "
            "or put them in noisy/ and clean/"
        )
    return {name: (noisy[name], clean[name]) for name in noisy}


def _role(path: Path) -> str:
    return plain_stem(path).rpartition("_")[2].lower()


def _name_before_role(path: Path) -> str:
    return plain_stem(path).rpartition("_")[0]


def _shared_name(path: Path) -> str:
    """The name less any word for its role, as in 0001_NOISY_SRGB and 0001_GT_SRGB."""
    words = re.split("[-_]", plain_stem(path))
    return "_".join(word for word in words if word.lower() not in ("noisy", "clean", "gt"))


def _by_name(paths: list[Path], name_of: Callable[[Path], str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        if (first := found.setdefault(name_of(path), path)) != path:
            raise ValueError(f"{first} and {path} cannot both be in one pair; remove one")
    return found


def measure(noisy_file: Path, clean_file: Path, **options: Any) -> Metrics:
    noisy, clean = read(noisy_file), read(clean_file)
    layouts = {(page.pixels.shape, page.pixels.dtype) for page in noisy.pages + clean.pages}
    if len(layouts) > 1 or len(noisy.pages) != len(clean.pages):
        raise ValueError(f"{noisy_file} and {clean_file} differ in size, channels or depth")
    if any(np.isnan(page.pixels).any() for page in noisy.pages + clean.pages):
        raise ValueError(f"{noisy_file} or {clean_file} holds NaN, which cannot be scored")
    start = time.perf_counter()
    result, _ = denoise_picture(noisy, std=False, **options)
    seconds = time.perf_counter() - start
    pixels = clean.pages[0].pixels
    y, estimate, x = map(_planes, (noisy, result, clean))
    peak = white(pixels) if has_white(pixels) else float(np.ptp(x)) or 1.0
    return psnr(y, x, peak), psnr(estimate, x, peak), ssim(estimate, x, peak), seconds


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
