"""Conversions for formats and screens that hold less than a picture does."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image, ImageCms

from scoreprior.io.picture import Page


def white(pixels: np.ndarray) -> float:
    """The value of white, by the usual convention of the type."""
    return 1.0 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max


def has_white(pixels: np.ndarray) -> bool:
    """Whether that convention holds: 8 or 16 unsigned bits, or floats from 0 to 1."""
    if pixels.dtype.kind == "f":
        return bool(pixels.min() >= 0 and pixels.max() <= 1)
    return pixels.dtype.kind == "u" and pixels.itemsize <= 2


def is_almost_black(pixels: np.ndarray) -> bool:
    """Whether the values stay far below white without all being zero, as 12 bits in 16 do."""
    return bool(0 < pixels.max() < white(pixels) / 15)


def to_depth(pixels: np.ndarray, dtype: type[np.unsignedinteger]) -> np.ndarray:
    """The same brightness in another type."""
    if pixels.dtype == dtype:
        return pixels
    top = np.iinfo(dtype).max
    return np.rint(pixels * np.float32(top / white(pixels))).clip(0, top).astype(dtype)


def plain(page: Page) -> Page:
    """The page in grey or RGB, with zero as black and its colours free of its alpha."""
    pixels, integers = page.pixels, page.pixels.dtype.kind != "f"
    if page.premultiplied and page.alpha is not None:
        top = white(pixels)
        straight = np.minimum(pixels * (top / np.maximum(page.alpha, 1e-6 * top)), top)
        pixels = (straight.round() if integers else straight).astype(pixels.dtype)
    if page.inverted:
        pixels = ~pixels if integers else 1 - pixels
    if page.colours != "CMYK":
        return replace(page, pixels=pixels, premultiplied=False, inverted=False)
    inks = Image.fromarray(to_depth(pixels[..., :4], np.uint8), "CMYK")
    if profile := page.profile("CMYK"):
        srgb = ImageCms.createProfile("sRGB")
        rgb = ImageCms.profileToProfile(inks, io.BytesIO(profile), srgb, outputMode="RGB")
    else:
        rgb = inks.convert("RGB")
    alpha = None if page.alpha is None else to_depth(page.alpha, np.uint8)
    return Page(np.asarray(rgb), alpha, "RGB", dpi=page.dpi)
