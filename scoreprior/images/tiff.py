"""TIFF, page by page. Pages keep their order, so OME and ImageJ descriptions stay true."""

import re
import struct
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tifffile
from PIL import ExifTags, Image, TiffImagePlugin
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from scoreprior.images.picture import Page, Picture, check_size

TEXT_TAGS = [ExifTags.Base[name] for name in ("Make", "Model", "DateTime", "Artist", "Copyright")]
DIRECTORIES = [ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo]
IMAGEJ_TAGS = (50838, 50839)
OME_FILE = re.compile(r"<(?:\w+:)?UUID\b[^>]*>([^<]*)</(?:\w+:)?UUID>")
PHOTOMETRICS = {"grey": "minisblack", "rgb": "rgb", "cmyk": "separated"}


def read_tiff(tiff: tifffile.TiffFile, most_pixels: int) -> Picture:
    """Every page but previews."""
    tiff.pages.useframes = False
    pages = [page.aspage() for page in tiff.pages]
    if not pages:
        raise ValueError("it is a TIFF file with no pages, so it may be cut short")
    first = pages[0]
    if first.is_dng or (first.is_reduced and first.subifds):
        raise ValueError("it is a camera's raw file; develop it to a 16-bit TIFF first")
    pages = [page for page in pages if not page.is_reduced] or [first]
    # ImageJ and MetaMorph can store a whole stack behind the first page's header.
    packed = len(pages) == 1 and not tiff.is_ome and tiff.series[0].is_truncated
    sources = [tiff.series[0]] if packed else pages
    check_size(
        sum(x.size // p.samplesperpixel for x, p in zip(sources, pages, strict=True)), most_pixels
    )

    # In a microscope's files a palette only tints the intensities.
    tinted = tiff.is_imagej or tiff.is_ome
    found = []
    for source, page in zip(sources, pages, strict=True):
        samples = np.moveaxis(source.asarray().reshape(-1, *page.shaped), 1, -1)
        planes = samples.reshape(-1, page.imagelength, page.imagewidth, page.samplesperpixel)
        found += [_page(plane, page, tinted).upright(page.tags.valueof(274, 1)) for plane in planes]
    per_inch = {2: 1, 3: 2.54}.get(first.resolutionunit)
    dpi = (first.resolution[0] * per_inch, first.resolution[1] * per_inch) if per_inch else None
    dpi = dpi if "XResolution" in first.tags else None
    return Picture(
        found, first.iccprofile, _read_exif(tiff), dpi, tiff=_settings(tiff, first, tinted)
    )


def _page(samples: np.ndarray, page: tifffile.TiffPage, tinted: bool) -> Page:
    kind = page.photometric if "PhotometricInterpretation" in page.tags else PHOTOMETRIC.MINISBLACK
    if samples.dtype.kind == "c":
        raise ValueError("its pixels are complex numbers; save their magnitude")
    if page.bitspersample in (1, 2, 4) and kind != PHOTOMETRIC.PALETTE:
        samples = samples.astype(np.uint8) * (255 // (2**page.bitspersample - 1))
    last = page.extrasamples[-1] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED
    pixels, alpha = (samples[..., :-1], samples[..., -1:]) if last else (samples, None)
    colours: Literal["grey", "rgb", "cmyk"] = "grey"
    if kind == PHOTOMETRIC.PALETTE and not tinted:
        palette = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        pixels, colours = palette.T.astype(np.uint8)[pixels[..., 0].astype(np.uint16)], "rgb"
    elif kind == PHOTOMETRIC.MINISWHITE:
        pixels = ~pixels if pixels.dtype.kind == "u" else pixels
    elif kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and page.compression in (6, 7)):
        colours = "rgb"
    elif kind == PHOTOMETRIC.SEPARATED:
        colours = "cmyk"
    elif kind not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE):
        raise ValueError(f"its colours are {getattr(kind, 'name', kind)}; convert it to RGB")
    return Page(pixels, alpha, colours, last == EXTRASAMPLE.ASSOCALPHA)


def _settings(tiff: tifffile.TiffFile, first: tifffile.TiffPage, tinted: bool) -> dict[str, Any]:
    settings = {"resolution": first.resolution, "resolutionunit": first.resolutionunit}
    settings = settings if "XResolution" in first.tags else {}
    description = first.description
    if tiff.is_ome:
        if len(set(OME_FILE.findall(description))) > 1:
            raise ValueError("it is one part of a multi-file OME data set; export that as one file")
        # Planes name the file that holds them, which would lead readers back to the noisy one.
        description = OME_FILE.sub("", description)
    if tiff.is_shaped and (first.planarconfig != 1 or tiff.series[0].is_truncated):
        description = ""  # it gives the shape of a layout that the output will not have
    if tinted and first.photometric == PHOTOMETRIC.PALETTE:
        settings["colormap"] = first.colormap
    kept = [first.tags[code].astuple() for code in IMAGEJ_TAGS if code in first.tags]
    same_order = tiff.byteorder if kept else None  # ImageJ's tags are raw bytes
    return settings | {
        "description": description.encode() or None,
        "extratags": kept,
        "byteorder": same_order,
    }


def _read_exif(tiff: tifffile.TiffFile) -> bytes | None:
    if tiff.is_bigtiff:
        return None
    whole, exif = Image.Exif(), Image.Exif()
    tiff.filehandle.seek(0)
    whole.load_from_fp(tiff.filehandle)
    exif.update({tag: whole[tag] for tag in TEXT_TAGS if tag in whole} | _directories(whole))
    return exif.tobytes() if exif else None


def _directories(exif: Image.Exif) -> dict[int, dict[int, Any]]:
    """The exposure and GPS records, less a pointer that would be stale in another file."""
    return {
        tag: {
            code: value for code, value in exif.get_ifd(tag).items() if code != ExifTags.IFD.Interop
        }
        for tag in DIRECTORIES
        if tag in exif
    }


def write_tiff(picture: Picture, path: Path) -> None:
    """Write every page losslessly, with the metadata on the first."""
    exif = Image.Exif()
    exif.load(picture.exif or b"")
    big = sum(page.pixels.nbytes for page in picture.pages) > 2.5e9
    directories = {} if big else _directories(exif)
    settings: dict[str, Any] = {"resolution": picture.dpi, "iccprofile": picture.icc} | picture.tiff
    once = {
        "description": settings.pop("description", None),
        "extratags": [
            *settings.pop("extratags", []),
            *((tag, "s", 0, str(exif[tag]).encode()) for tag in TEXT_TAGS if tag in exif),
            *((tag - 1, "I", 1, 0) for tag in directories),
        ],
    }
    with tifffile.TiffWriter(
        path, bigtiff=big, byteorder=settings.pop("byteorder", None)
    ) as writer:
        for page in picture.pages:
            samples = page.samples
            extra = [EXTRASAMPLE.UNSPECIFIED] * (
                page.pixels.shape[2] - {"grey": 1, "rgb": 3, "cmyk": 4}[page.colours]
            )
            if page.alpha is not None:
                extra.append(
                    EXTRASAMPLE.ASSOCALPHA if page.premultiplied else EXTRASAMPLE.UNASSALPHA
                )
            writer.write(
                samples,
                photometric="palette" if "colormap" in settings else PHOTOMETRICS[page.colours],
                planarconfig="contig" if samples.ndim == 3 else None,
                extrasamples=extra or None,
                compression="zlib",
                compressionargs={"level": 1},
                predictor=samples.dtype.kind in "iu" and samples.itemsize <= 2,
                metadata=None,
                **settings,
                **once,
            )
            once = {}
    if directories:
        _append_directories(path, directories)


def _append_directories(path: Path, directories: dict[int, dict[int, Any]]) -> None:
    """tifffile cannot write EXIF directories: append Pillow's, in place of tags left for them."""
    with tifffile.TiffFile(path) as tiff:
        order, entries = (
            tiff.byteorder,
            [tiff.pages.first.tags[tag - 1].offset for tag in directories],
        )
    with path.open("r+b") as file:
        for entry, (tag, values) in zip(entries, directories.items(), strict=True):
            directory = TiffImagePlugin.ImageFileDirectory_v2(
                prefix=b"II" if order == "<" else b"MM", group=tag
            )
            directory.update(values)
            end = file.seek(0, 2)
            start = end + end % 2
            file.seek(start)
            file.write(directory.tobytes(start))
            file.seek(entry)
            file.write(struct.pack(f"{order}HHII", tag, 4, 1, start))
