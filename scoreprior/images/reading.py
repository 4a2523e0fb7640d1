"""The one reader. tifffile and Pillow say what a file is, by its content."""

import threading
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from scoreprior.images.picture import MOST_PIXELS, Page, Picture, check_size
from scoreprior.images.tiff import read_tiff

SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jfif", ".mpo", ".tif", ".tiff", ".btf"),
    *(".webp", ".avif", ".heic", ".heif", ".hif", ".bmp", ".gif"),
}
FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "HEIF", "BMP", "GIF")
UNSTATED = 2  # among H.273's colour codes
_opening = threading.Lock()

pillow_heif.register_heif_opener()


def read(path: Path, most_pixels: int = MOST_PIXELS) -> Picture:
    """Decode a file at full depth. Any failure is a one-line ValueError that names the file."""
    try:
        try:
            tiff = tifffile.TiffFile(path)
        except tifffile.TiffFileError:
            with _open(path) as image:
                return _read_other(path, image, most_pixels)
        with tiff:
            return read_tiff(tiff, most_pixels)
    except UnidentifiedImageError as error:
        kinds = "PNG, JPEG, TIFF, WebP, AVIF, HEIC, BMP or GIF"
        raise ValueError(f"cannot read {path}: it is not a {kinds} image") from error
    except Exception as error:  # each decoder has its own errors for a damaged file
        reason = getattr(error, "strerror", None) or " ".join(str(error).split()) or "it is damaged"
        raise ValueError(f"cannot read {path}: {reason}") from error


def image_files(folder: Path, recursive: bool = False) -> list[Path]:
    """The images in a folder, by suffix and in order, without hidden files."""
    paths = folder.glob("**/[!.]*" if recursive else "[!.]*")
    found = sorted(path for path in paths if path.suffix.lower() in SUFFIXES and path.is_file())
    if not found:
        raise ValueError(f"found no images in {folder}")
    return found


def _open(path: Path) -> ImageFile.ImageFile:
    """Read the header with Pillow's size limit lifted, since ours is higher and comes next."""
    with _opening:
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path, formats=FORMATS)
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


def _read_other(path: Path, image: ImageFile.ImageFile, most_pixels: int) -> Picture:
    check_size(image.width * image.height, most_pixels)
    # The further images in a camera's MPO or HEIC file are previews and depth maps.
    if image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False):
        raise ValueError("it is an animation; save its frames as separate images or a TIFF stack")
    samples = np.atleast_3d(_decode(path, image))
    count = samples.shape[2]
    if image.mode == "CMYK":
        page = Page(samples, None, "cmyk")
    else:
        pixels, alpha = (
            (samples[..., :-1], samples[..., -1:]) if count in (2, 4) else (samples, None)
        )
        page = Page(pixels, alpha, "rgb" if count > 2 else "grey", image.mode == "RGBa")

    exif, raw = image.getexif(), image.info.get("exif")
    orientation = exif.get(ExifTags.Base.Orientation, 1)
    if orientation != 1 or (exif and not raw):
        # Otherwise the bytes are kept as they are, since makers' notes may point into them.
        exif[ExifTags.Base.Orientation] = 1
        raw = exif.tobytes()
    exif_bytes = b"Exif\0\0" + raw.removeprefix(b"Exif\0\0") if raw else None
    icc, dpi, gamma = (image.info.get(key) for key in ("icc_profile", "dpi", "gamma"))
    codes = image.info.get("nclx_profile", {})
    cicp = (codes.get("color_primaries", UNSTATED), codes.get("transfer_characteristics", UNSTATED))
    stated = None if icc or UNSTATED in cicp else cicp
    return Picture([page.upright(orientation)], icc or None, exif_bytes, dpi, gamma, stated)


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
