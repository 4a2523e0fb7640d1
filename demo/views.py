"""Pixels for the screen: 8-bit PNG files, each known by its address."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scoreprior_demo import cache, markup

from scoreprior.images.missing import find_missing
from scoreprior.io.picture import Page, Picture
from scoreprior.io.rendering import to_depth
from scoreprior.io.writing import write

OVERVIEW = 480  # pixels on the longer side, at most
HEAT = np.array([(0, 0, 0), (60, 20, 120), (190, 50, 90), (250, 150, 30), (255, 250, 190)])
_RAMPS = [np.interp(range(256), np.linspace(0, 255, len(HEAT)), tone) for tone in HEAT.T]
_PALETTE = np.stack(_RAMPS, 1).astype(np.uint8)
Limits = tuple[float, float]


def levels(values: np.ndarray, limits: Limits = (0, 255), like: Page | None = None) -> str:
    """(H, W, 1 or 3) values, from black to white."""
    return cache.address(saved(stretched(values, *limits), "view", like))


def saved(values: np.ndarray, stem: str, like: Page | None = None) -> Path:
    """A lossless file of the values, with the alpha and the colour profile of `like`."""
    page = as_page(values)
    if like is not None:
        alpha = like.alpha
        if alpha is not None and values.dtype == np.uint8:
            alpha = to_depth(alpha, np.uint8)
        page = replace(page, alpha=alpha, icc=like.icc)
    suffix, kind = (".png", "PNG") if values.dtype in (np.uint8, np.uint16) else (".tif", "TIFF")
    key = repr((values.shape, values.dtype, page.icc)).encode() + page.samples.tobytes()
    return cache.stored(key, stem + suffix, lambda path: write(Picture([page]), path, kind))


def in_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Floats, such as a draw's, rounded to an image's type."""
    values = np.ma.getdata(values)
    if values.dtype.kind == "f" and dtype.kind != "f":
        values = values.astype(float).round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def as_page(values: np.ndarray) -> Page:
    return Page(values, colours="RGB" if values.shape[2] == 3 else "GRAY")


def heat(values: np.ndarray, meaning: str, limits: Limits | None = None) -> tuple[str, str]:
    """The mean of (H, W, C) values in false colour, and its legend."""
    spread = sum(np.moveaxis(values, 2, 0)) / values.shape[2]
    limits = limits or (0, float(np.quantile(_sample(spread), 0.999)) or 1.0)
    colours = [f"rgb({r} {g} {b})" for r, g, b in HEAT]
    address = levels(_PALETTE.take(stretched(spread, *limits), 0))
    return address, markup.legend(meaning, limits, colours)


def signed(values: np.ndarray, meaning: str) -> tuple[str, str]:
    """Zero as mid-grey, with the contrast raised, and its legend."""
    reach = float(np.quantile(np.abs(_sample(values)), 0.95)) * 1.5 or 1.0
    limits = -reach, reach
    return levels(values, limits), markup.legend(meaning, limits, ["black", "white"])


def spectrum(caption: str, power: np.ndarray) -> str:
    """A diagram of a noise's power at each frequency, where white noise has 1."""
    address, legend = heat(10 * np.log10(power[..., None] + 1e-9), "dB over white", (-20, 20))
    image = f'<img src="{address}" alt="Power by frequency" class="square">'
    return markup.diagram(caption, image + legend + markup.note("Zero frequency is in the middle."))


def reduced(values: np.ndarray, limits: Limits) -> np.ndarray:
    """An 8-bit overview."""
    image = Image.fromarray(as_page(stretched(values, *limits)).samples)
    return np.atleast_3d(np.asarray(image.reduce(-(-max(image.size) // OVERVIEW))))


def display_range(pixels: np.ndarray) -> Limits:
    """Deeper data seldom fill their type, and would look black without a stretch."""
    if pixels.dtype == np.uint8:
        return 0, 255
    sample = pixels[:: 1 + len(pixels) // 256, :: 1 + pixels.shape[1] // 256]
    missing = find_missing(np.ma.getdata(sample), np.ma.getmask(sample))
    present = np.asarray(sample if missing is None else sample[~missing], float)
    present = present[np.isfinite(present)]
    low, high = np.quantile(present, [0.001, 0.999]).tolist() if present.size else (0, 1)
    return low, high if high > low else low + 1


def stretched(values: np.ndarray, low: float, high: float) -> np.ndarray:
    values = np.ma.getdata(values)
    if values.dtype == np.uint8:
        return values
    shares = np.subtract(values.clip(low, high), low).astype(np.float32) / np.float32(high - low)
    return to_depth(np.nan_to_num(shares), np.uint8)


def _sample(values: np.ndarray) -> np.ndarray:
    sample = values[:: 1 + len(values) // 256, :: 1 + values.shape[1] // 256]
    return np.nan_to_num(np.ma.filled(sample, 0))
