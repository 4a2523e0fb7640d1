"""The one writer: PNG, TIFF, JPEG and WebP."""

import struct
import warnings
import zlib
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from scoreprior.io import exif
from scoreprior.io.picture import CHANNELS, Page, Picture
from scoreprior.io.rendering import has_white, is_almost_black, plain, to_depth, white
from scoreprior.io.tiff import write_tiff

FORMATS = {
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".webp": "WEBP",
}
MAX_SIDE = {"PNG": 1_000_000, "JPEG": 65_500, "WEBP": 16_383}
MAX_JPEG_EXIF, MAX_JPEG_XMP = 65_533, 65_504
PNG_XMP = b"XML:com.adobe.xmp\0\0\0\0\0"  # an iTXt keyword, uncompressed and in no language
PNG_HEADER = 33  # bytes: the signature and IHDR, after which metadata chunks belong


def lossless_suffix(picture: Picture) -> str:
    """The suffix of a format that holds all of the picture."""
    page = picture.pages[0]
    if page.tiff or page.colours == "CMYK":
        return ".ome.tif" if b"OME>" in (page.tiff.get("description") or b"") else ".tif"
    return ".png"


def format_for(picture: Picture, target: Path) -> str:
    """The format that the target's suffix names, unless it would lose part of the picture."""
    name, page = FORMATS.get(target.suffix.lower()), picture.pages[0]
    if name == "TIFF":
        return name
    if name is None:
        problem = "the name must end in .png, .tif, .jpg or .webp"
    elif len(picture.pages) > 1:
        problem = f"{name} holds one page, not {len(picture.pages)}"
    elif page.pixels.shape[2] != CHANNELS[page.colours]:
        problem = f"{name} cannot hold {page.pixels.shape[2]} channels of data"
    elif not has_white(page.pixels):
        problem = f"{name} cannot hold this range of {page.pixels.dtype} values"
    elif name == "JPEG" and page.alpha is not None and page.alpha.min() < white(page.alpha):
        problem = "JPEG has no transparency"
    elif name != "PNG" and page.pixels.itemsize > 1 and is_almost_black(page.pixels):
        problem = f"these values would be almost black in the 8 bits of {name}"
    elif name == "JPEG" and len(picture.exif or b"") > MAX_JPEG_EXIF:
        problem = "JPEG cannot hold so much EXIF"
    elif max(page.pixels.shape[:2]) > MAX_SIDE[name]:
        problem = f"{name} holds at most {MAX_SIDE[name]} pixels a side"
    else:
        return name
    raise ValueError(f"cannot write {target}: {problem}; use {lossless_suffix(picture)}")


def write(picture: Picture, path: Path, name: str) -> None:
    """Write the picture in the format that `format_for` gave."""
    page, record, xmp = picture.pages[0], picture.exif or b"", picture.xmp
    if name == "TIFF":
        write_tiff(picture, path)
    elif name == "PNG":
        chunks = {b"eXIf": record.removeprefix(exif.HEADER), b"iTXt": xmp and PNG_XMP + xmp}
        chunks[b"tEXt"] = b"Software\0" + picture.software.encode()
        _write_png(plain(page), picture.png | chunks, path)
    elif name == "WEBP":
        page = plain(page)
        image = Image.fromarray(to_depth(page.samples, np.uint8))
        fast = {"lossless": True, "exact": True, "method": 0, "quality": 20}
        image.save(path, name, icc_profile=page.profile("RGB"), exif=record, xmp=xmp, **fast)
    else:
        inks = page.colours == "CMYK"
        page = replace(page if inks else plain(page), alpha=None)
        image = Image.fromarray(to_depth(page.samples, np.uint8), "CMYK" if inks else None)
        dpi = page.dpi if page.dpi and max(page.dpi) < 2**16 else (0, 0)
        profile = page.profile(page.colours)
        if len(xmp) > MAX_JPEG_XMP:
            warnings.warn("the XMP is too long for JPEG, and is left out; use .png", stacklevel=1)
            xmp = b""
        fine = {"quality": 95, "subsampling": 0}
        image.save(path, name, icc_profile=profile, exif=record, xmp=xmp, dpi=dpi, **fine)


def _write_png(page: Page, chunks: dict[bytes, bytes], path: Path) -> None:
    """imagecodecs writes 16-bit colour but no metadata, and Pillow the reverse: use both."""
    samples = page.samples
    samples = to_depth(samples, np.uint8 if samples.itemsize == 1 else np.uint16)
    encoded = memoryview(
        imagecodecs.png_encode(
            np.ascontiguousarray(samples),
            level=1,
            strategy=imagecodecs.PNG.STRATEGY.RLE,
            filter=imagecodecs.PNG.FILTER.UP,
        )
    )
    if profile := page.profile(page.colours):
        chunks[b"iCCP"] = b"ICC profile\0\0" + zlib.compress(profile)
    if page.dpi:
        per_metre = (min(round(dpi / 0.0254), 2**31 - 1) for dpi in page.dpi)
        chunks[b"pHYs"] = struct.pack(">IIB", *per_metre, 1)
    with path.open("wb") as file:
        file.write(encoded[:PNG_HEADER])
        for kind, content in chunks.items():
            if content:
                PngImagePlugin.putchunk(file, kind, content)
        file.write(encoded[PNG_HEADER:])
