"""Conversions for formats and screens that hold less than a picture does."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image, ImageCms

from scoreprior.images.picture import Page, Picture


def white(pixels: np.ndarray) -> float:
    """The value of white, by the usual convention of the type."""
    return 1.0 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max


def has_white(pixels: np.ndarray) -> bool:
    """Whether that convention holds: 8 or 16 unsigned bits, or floats from 0 to 1."""
    if pixels.dtype.kind == "f":
        return bool(pixels.min() >= 0 and pixels.max() <= 1)
    return pixels.dtype.kind == "u" and pixels.itemsize <= 2


def to_depth(pixels: np.ndarray, dtype: type[np.unsignedinteger]) -> np.ndarray:
    """The same brightness in another type."""
    if pixels.dtype == dtype:
        return pixels
    top = np.iinfo(dtype).max
    return np.rint(pixels * np.float32(top / white(pixels))).clip(0, top).astype(dtype)


def to_rgb(picture: Picture) -> Picture:
    """The first page, with CMYK turned to sRGB and its colours free of its alpha."""
    page, icc = picture.pages[0], picture.icc
    if page.premultiplied and page.alpha is not None:
        top = white(page.pixels)
        freed = np.minimum(page.pixels * (top / np.maximum(page.alpha, 1e-6 * top)), top)
        freed = freed if page.pixels.dtype.kind == "f" else freed.round()
        page = replace(page, pixels=freed.astype(page.pixels.dtype), premultiplied=False)
    if page.colours == "cmyk":
        inks = Image.fromarray(to_depth(page.pixels[..., :4], np.uint8), "CMYK")
        srgb = ImageCms.createProfile("sRGB")
        rgb = (
            ImageCms.profileToProfile(inks, io.BytesIO(icc), srgb, outputMode="RGB")
            if icc
            else inks.convert("RGB")
        )
        alpha = None if page.alpha is None else to_depth(page.alpha, np.uint8)
        page, icc = Page(np.asarray(rgb), alpha, "rgb"), None
    return replace(picture, pages=[page], icc=icc)
