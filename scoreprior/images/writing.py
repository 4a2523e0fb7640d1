"""The one writer: PNG, TIFF, JPEG and WebP."""

import struct
import zlib
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from scoreprior.images.picture import Picture
from scoreprior.images.rendering import has_white, to_depth, to_rgb, white
from scoreprior.images.tiff import write_tiff

FORMATS = {
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".webp": "WEBP",
}
LONGEST_SIDE = {"PNG": 1_000_000, "JPEG": 65_500, "WEBP": 16_383}
PNG_HEADER = 33  # bytes: the signature and IHDR, after which metadata chunks belong


def lossless_suffix(picture: Picture) -> str:
    """The suffix of a format that holds all of the picture."""
    if picture.tiff or picture.pages[0].colours == "cmyk":
        return ".ome.tif" if b"</OME>" in (picture.tiff.get("description") or b"") else ".tif"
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
    elif page.pixels.shape[2] != {"grey": 1, "rgb": 3, "cmyk": 4}[page.colours]:
        problem = f"{name} cannot hold {page.pixels.shape[2]} channels of data"
    elif not has_white(page.pixels):
        problem = f"{name} cannot hold this range of {page.pixels.dtype} values"
    elif name == "JPEG" and page.alpha is not None and page.alpha.min() < white(page.alpha):
        problem = "JPEG has no transparency"
    elif max(page.pixels.shape[:2]) > LONGEST_SIDE[name]:
        problem = f"{name} holds at most {LONGEST_SIDE[name]} pixels a side"
    else:
        return name
    raise ValueError(f"cannot write {target}: {problem}; use {lossless_suffix(picture)}")


def write(picture: Picture, path: Path, name: str) -> None:
    """Write the picture in the format that `format_for` gave."""
    if name == "TIFF":
        write_tiff(picture, path)
    elif name == "PNG":
        _write_png(to_rgb(picture), path)
    else:
        inks = name == "JPEG" and picture.pages[0].colours == "cmyk"
        picture = picture if inks else to_rgb(picture)
        page = picture.pages[0]
        samples = page.samples if name == "WEBP" or page.alpha is None else page.pixels
        samples = samples[..., 0] if samples.shape[2:] == (1,) else samples
        options: dict[str, dict[str, Any]] = {
            "JPEG": {"quality": 95, "subsampling": 0, "dpi": picture.dpi or (0, 0)},
            "WEBP": {"lossless": True, "exact": True, "method": 0, "quality": 20},
        }
        image = Image.fromarray(to_depth(samples, np.uint8), "CMYK" if inks else None)
        image.save(path, name, icc_profile=picture.icc, exif=picture.exif or b"", **options[name])


def _write_png(picture: Picture, path: Path) -> None:
    """imagecodecs writes 16-bit colour but no metadata, and Pillow the reverse: use both."""
    samples = picture.pages[0].samples
    samples = to_depth(samples, np.uint8 if samples.itemsize == 1 else np.uint16)
    encoded = memoryview(
        imagecodecs.png_encode(
            np.ascontiguousarray(samples),
            level=1,
            strategy=imagecodecs.PNG.STRATEGY.RLE,
            filter=imagecodecs.PNG.FILTER.UP,
        )
    )
    chunks = {
        b"iCCP": picture.icc and b"ICC profile\0\0" + zlib.compress(picture.icc),
        b"cICP": picture.cicp and bytes([*picture.cicp, 0, 1]),
        b"gAMA": picture.gamma and struct.pack(">I", round(picture.gamma * 1e5)),
        b"pHYs": picture.dpi and struct.pack(">IIB", *(_per_metre(d) for d in picture.dpi), 1),
        b"eXIf": picture.exif and picture.exif.removeprefix(b"Exif\0\0"),
    }
    with path.open("wb") as file:
        file.write(encoded[:PNG_HEADER])
        for kind, content in chunks.items():
            if isinstance(content, bytes):
                PngImagePlugin.putchunk(file, kind, content)
        file.write(encoded[PNG_HEADER:])


def _per_metre(dpi: float) -> int:
    return round(min(np.nan_to_num(float(dpi)) / 0.0254, 2**31 - 1))
