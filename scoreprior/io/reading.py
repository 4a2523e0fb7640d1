"""The one reader. tifffile and Pillow say what a file is, by its content."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from scoreprior.io import exif
from scoreprior.io.names import OTHER_FORMATS, is_other_format
from scoreprior.io.picture import (
    CHANNELS,
    MAX_PIXELS,
    Colours,
    Page,
    Picture,
    UnreadableError,
    check_size,
)
from scoreprior.io.tiff import read_tiff

FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "HEIF", "BMP", "GIF")
UNSPECIFIED = 2  # among H.273's colour codes
_opening = threading.Lock()

pillow_heif.register_heif_opener()


def read(path: Path, max_pixels: int = MAX_PIXELS) -> Picture:
    """Decode a file at full depth. Any failure is a one-line ValueError that names the file."""
    try:
        try:
            tiff = tifffile.TiffFile(path)
        except tifffile.TiffFileError:
            with _open(path) as image:
                return _read_other(path, image, max_pixels)
        with tiff:
            return read_tiff(tiff, max_pixels)
    except Exception as error:  # each decoder has its own errors for a damaged file
        raise ValueError(f"cannot read {path}: {_reason(path, error)}") from error


def _reason(path: Path, error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return str(error.strerror)
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if is_other_format(path):  # even if it begins like a TIFF, as DICOM and raw files often do
        return f"its format needs a library of its own. {OTHER_FORMATS}"
    if isinstance(error, UnidentifiedImageError):
        return f"it is not a PNG, JPEG, TIFF, WebP, AVIF, HEIC, BMP or GIF image. {OTHER_FORMATS}"
    if isinstance(error, UnreadableError):
        return str(error)
    return "it is cut short or damaged, or is stored in a way that is not supported"


def software(path: Path) -> str | None:
    """The maker that the header of a PNG or TIFF names. None if it is missing or unreadable."""
    with suppress(Exception):  # each decoder has its own errors for a damaged file
        if path.suffix == ".png":
            with _open(path) as image:
                return image.info.get("Software")
        with tifffile.TiffFile(path) as tiff:
            return tiff.pages.first.software
    return None


def _open(path: Path) -> ImageFile.ImageFile:
    """Read the header with room for large profiles, and leave the size limit to our own check."""
    with _opening:
        limits = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
        Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = None, PngImagePlugin.MAX_TEXT_MEMORY
        try:
            return Image.open(path, formats=FORMATS)
        finally:
            Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = limits


def _read_other(path: Path, image: ImageFile.ImageFile, max_pixels: int) -> Picture:
    check_size(image.width * image.height, max_pixels)
    # The further images in a camera's MPO or HEIC file are previews and depth maps.
    if image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False):
        raise UnreadableError(
            "it is an animation; save its frames as separate images or a TIFF stack"
        )
    samples = np.atleast_3d(_decode(path, image))
    count = samples.shape[2]
    colours: Colours = "CMYK" if image.mode == "CMYK" else "RGB" if count > 2 else "GRAY"
    pixels, alpha = np.split(samples, [CHANNELS[colours]], axis=2)
    orientation, raw = exif.read_upright(image)
    dpi = tuple(map(float, image.info.get("dpi", ())))
    page = Page(
        pixels,
        alpha if alpha.size else None,
        colours,
        premultiplied=image.mode == "RGBa",
        icc=image.info.get("icc_profile"),
        dpi=dpi if len(dpi) == 2 and all(0 < d < 5e7 for d in dpi) else None,
    )
    xmp = exif.upright_xmp(image.info.get("xmp"))
    return Picture([page.upright(orientation)], raw, _colour_chunks(image.info), xmp)


def _colour_chunks(info: dict[Any, Any]) -> dict[bytes, bytes]:
    """A colour space that is stated without a profile, as PNG chunks."""
    chunks = {}
    for kind, key in ((b"gAMA", "gamma"), (b"cHRM", "chromaticity")):
        if key in info:
            chunks[kind] = np.rint(np.multiply([info[key]], 1e5)).astype(">u4").tobytes()
    stated = info.get("nclx_profile", {})
    keys = ("color_primaries", "transfer_characteristics")
    codes = [stated.get(key, UNSPECIFIED) for key in keys]
    if UNSPECIFIED not in codes and not info.get("icc_profile"):
        chunks[b"cICP"] = bytes([*codes, 0, 1])
    return chunks


def _decode(path: Path, image: Image.Image) -> np.ndarray:
    """Pillow stops at 8 bits of colour, so formats that can go deeper get a decoder that does."""
    if image.format == "PNG":
        return imagecodecs.png_decode(path.read_bytes())
    if image.format == "HEIF":
        return np.array(pillow_heif.open_heif(path, convert_hdr_to_8bit=False))
    if image.format == "AVIF":
        samples = imagecodecs.avif_decode(path.read_bytes())
        if samples.dtype == np.uint8:
            return samples
        # The decoder does not say whether these are 10 or 12 bits, and Pillow's 8 bits show it.
        ratio = samples.max() / max(np.asarray(image).max(), 1)
        return np.rint(samples * np.float32(65535 / (4095 if ratio > 8 else 1023))).astype(
            np.uint16
        )
    if image.has_transparency_data or image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image)
