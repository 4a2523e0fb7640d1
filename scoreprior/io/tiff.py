"""TIFF, page by page. Pages keep their order, so OME and ImageJ descriptions stay true."""

import math
import re
import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from scoreprior.io import exif, geotiff
from scoreprior.io.alpha import without_false_alpha
from scoreprior.io.names import OTHER_FORMATS, RAW_SUFFIXES
from scoreprior.io.picture import (
    BANDS_PER_PIXEL,
    CHANNELS,
    SIDEWAYS,
    Colours,
    Page,
    Picture,
    UnreadableError,
    check_size,
)

IMAGEJ_TAGS, XMP = (50838, 50839), 700
OME_FILE = re.compile(r"<(?:\w+:)?UUID\b[^>]*>([^<]*)</(?:\w+:)?UUID>")
PHOTOMETRICS = {"GRAY": "minisblack", "RGB": "rgb", "CMYK": "separated"}


def read_tiff(tiff: tifffile.TiffFile, max_pixels: int) -> Picture:
    """Every page but previews."""
    tiff.pages.useframes = False
    pages = [page.aspage() for page in tiff.pages]
    # tifffile stops quietly where the chain of pages breaks. A whole chain ends in a zero.
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if not pages or tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise UnreadableError(f"it is cut short or damaged after {len(pages)} of its pages")
    first = pages[0]
    raw = first.is_dng or (first.is_reduced and first.subifds)
    if raw or tiff.filename.lower().endswith(RAW_SUFFIXES):  # some begin with a full-size preview
        raise UnreadableError(f"it is a camera's raw file. {OTHER_FORMATS}")
    if not tiff.is_ome:  # which finds its planes by their place in the chain
        pages = [page for page in pages if not page.is_reduced] or [first]
    # ImageJ and MetaMorph can store a whole stack behind the first page's header.
    one_header = len(pages) == 1 and not tiff.is_ome and tiff.series[0].is_truncated
    sources = list(zip([tiff.series[0]] if one_header else pages, pages, strict=True))
    sizes = (source.size // min(page.samplesperpixel, BANDS_PER_PIXEL) for source, page in sources)
    check_size(sum(sizes), max_pixels, max(page.samplesperpixel for page in pages))
    _check_complete(tiff, sources)

    found = []
    for source, page in sources:
        samples = np.moveaxis(source.asarray().reshape(-1, *page.shaped), 1, -1)
        planes = samples.reshape(-1, page.imagelength, page.imagewidth, page.samplesperpixel)
        as_stored = tiff.is_ome or geotiff.is_placed(page)  # which is what their metadata describe
        orientation = 1 if as_stored else page.tags.valueof(exif.ORIENTATION, 1)
        settings = _settings(tiff, page, sideways=orientation in SIDEWAYS, stack=len(planes) > 1)
        for plane in planes:
            found.append(_page(plane, page, settings).upright(orientation))
            settings = settings | {"description": None, "extratags": []}
    if first.software == "tifffile.py":
        found = without_false_alpha(found, tiff.filename)
    xmp = exif.upright_xmp(first.tags.valueof(XMP))
    tiff.filehandle.seek(0)
    records = None if tiff.is_bigtiff else exif.encoded(exif.portable(tiff.filehandle))
    return Picture(found, records, xmp=xmp)


def _check_complete(tiff: tifffile.TiffFile, sources: list[tuple[Any, tifffile.TiffPage]]) -> None:
    """Refuse a file that ends before its pixels do. A JPEG decoder would make up the rest."""
    for source, page in sources:
        if page.is_contiguous:
            end = page.dataoffsets[0] + source.nbytes
        else:
            strips = zip(page.dataoffsets, page.databytecounts, strict=False)
            end = max((start + length for start, length in strips), default=math.inf)
        if end > tiff.filehandle.size and not tiff.is_lsm:  # which overstates its strips' lengths
            raise UnreadableError("it is cut short, and ends before its pixels do")

    # Where a stack behind one header is cut short, tifffile falls back to the first image.
    stated = tiff.imagej_metadata or {}
    listed = stated.get("images", 1)
    if stated.get("channels") == page.samplesperpixel:  # Bio-Formats lists samples as images
        listed //= page.samplesperpixel
    if listed > 1 and len(sources) == 1 and source is page:
        if page.is_contiguous and page.offset < end < tiff.filehandle.size:
            raise UnreadableError(f"it is cut short or damaged: it should hold {listed} images")
        warnings.warn(
            f"{tiff.filename} lists {listed} images but holds one: it is either cut short or "
            "one image taken from a stack",
            stacklevel=1,
        )


def _settings(
    tiff: tifffile.TiffFile, page: tifffile.TiffPage, sideways: bool, stack: bool
) -> dict[str, Any]:
    description = page.description
    if page.is_ome:
        if len(set(OME_FILE.findall(description))) > 1:
            raise UnreadableError(
                "it is one part of a multi-file OME data set; export that as one file"
            )
        # Planes name the file that holds them, which would lead readers back to the noisy one.
        description = OME_FILE.sub("", description)
    elif page.is_shaped and (sideways or stack):
        description = ""
    settings = {"description": description.encode() or None, "byteorder": tiff.byteorder}
    settings["extratags"] = [page.tags[code].astuple() for code in IMAGEJ_TAGS if code in page.tags]
    settings["extratags"] += geotiff.tags(page)
    if "XResolution" in page.tags:  # never converted, as ImageJ takes the unit from the description
        settings["resolution"] = page.resolution[::-1] if sideways else page.resolution
        settings["resolutionunit"] = page.resolutionunit
    # A plain colour picture is interleaved, as every viewer expects. Arrays keep their axes.
    array = page.photometric != PHOTOMETRIC.RGB or tiff.is_shaped or tiff.is_ome
    if page.planarconfig == 2 and page.samplesperpixel > 1 and array:
        settings["planarconfig"] = "separate"
    # In a microscope's files a palette only tints the intensities.
    measured = tiff.is_imagej or tiff.is_ome or page.bitspersample > 8
    if measured and page.photometric == PHOTOMETRIC.PALETTE:
        settings |= {"photometric": "palette", "colormap": page.colormap}
    return settings


def _page(samples: np.ndarray, page: tifffile.TiffPage, settings: dict[str, Any]) -> Page:
    kind = page.photometric if "PhotometricInterpretation" in page.tags else PHOTOMETRIC.MINISBLACK
    if samples.dtype.kind == "c":
        raise UnreadableError("its pixels are complex numbers; save their magnitude")
    if page.bitspersample in (1, 2, 4) and kind != PHOTOMETRIC.PALETTE:
        samples = samples.astype(np.uint8) * (255 // (2**page.bitspersample - 1))
    pixels, alpha = samples, None
    extras = list(page.extrasamples)
    if opacity := next(filter(None, extras), None):
        at = extras.index(opacity) - len(extras)
        pixels, alpha = np.delete(samples, at, 2), samples[..., [at]]
    colours: Colours = "GRAY"
    no_data = geotiff.no_data(page)
    if kind == PHOTOMETRIC.PALETTE and "colormap" not in settings:
        palette = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        pixels, colours = palette.T.astype(np.uint8)[pixels[..., 0].astype(np.uint8)], "RGB"
        # The description and the no-data value are about the indices.
        tags = [tag for tag in settings["extratags"] if tag[0] != geotiff.GDAL_NODATA]
        settings, no_data = settings | {"description": None, "extratags": tags}, None
    elif kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and page.compression in (6, 7)):
        colours = "RGB"
    elif kind == PHOTOMETRIC.SEPARATED:
        colours = "CMYK"
    elif kind not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE):
        raise UnreadableError(
            f"it has a page whose colours are {getattr(kind, 'name', 'unknown')}; "
            "convert it to grey, RGB or CMYK"
        )
    stated = "XResolution" in page.tags and page.resolutionunit in (
        RESUNIT.INCH,
        RESUNIT.CENTIMETER,
    )
    return Page(
        pixels,
        alpha,
        colours,
        premultiplied=opacity == EXTRASAMPLE.ASSOCALPHA,
        inverted=kind == PHOTOMETRIC.MINISWHITE,
        icc=page.iccprofile,
        dpi=page.get_resolution("inch") if stated else None,
        tiff=settings,
        no_data=no_data,
    )


def std_page(page: Page, values: np.ndarray) -> Page:
    """A page of float32 `values` with the axes, pixel size and place of `page`."""
    kept = ("resolution", "resolutionunit", "planarconfig", "byteorder")
    settings = {key: value for key, value in page.tiff.items() if key in kept}
    settings["extratags"] = [
        tag for tag in page.tiff.get("extratags", []) if tag[0] in geotiff.PLACE_TAGS
    ]
    if page.alpha is None and (text := page.tiff.get("description")):
        text = re.sub(rb'(<(?:\w+:)?Pixels\b[^>]*\sType=")\w+', rb"\1float", text)
        settings["description"] = re.sub(rb'(?m)^(min|max)=.*\n|\sSignificantBits="\d+"', b"", text)
    return Page(values, colours=page.colours, dpi=page.dpi, tiff=settings)


def write_tiff(picture: Picture, path: Path) -> None:
    """Write every page losslessly."""
    big = sum(page.pixels.nbytes for page in picture.pages) > 2.5e9
    records = exif.portable(picture.exif or b"")
    directories = {tag: records[tag] for tag in exif.DIRECTORIES if tag in records and not big}
    tags = [
        *((tag, "s", 0, records[tag]) for tag in exif.TEXT_TAGS if tag in records),
        *((tag - 1, "I", 1, 0) for tag in directories),
    ]
    if picture.xmp:
        tags.append((XMP, "B", len(picture.xmp), picture.xmp))
    order = picture.pages[0].tiff.get("byteorder", "<")  # the source's tags are raw bytes
    with tifffile.TiffWriter(path, bigtiff=big, byteorder=order) as writer:
        for page in picture.pages:
            _write_page(writer, page, tags, picture.software)
            tags = []
    if directories:
        _append_directories(path, directories, order)


def _write_page(writer: tifffile.TiffWriter, page: Page, tags: list[Any], software: str) -> None:
    samples = page.samples
    extras = [EXTRASAMPLE.UNSPECIFIED] * (page.pixels.shape[2] - CHANNELS[page.colours])
    if page.alpha is not None:
        extras.insert(0, EXTRASAMPLE.ASSOCALPHA if page.premultiplied else EXTRASAMPLE.UNASSALPHA)
    settings = {
        "photometric": "miniswhite" if page.inverted else PHOTOMETRICS[page.colours],
        "planarconfig": "contig" if samples.ndim == 3 else None,
        "resolution": page.dpi,
        **page.tiff,
        "extratags": [*page.tiff.get("extratags", []), *tags],
    }
    settings.pop("byteorder", None)
    planar = settings["planarconfig"] == "separate"
    # ImageJ misreads a predictor, and compressed planes of 16 bits.
    if not (planar and samples.itemsize == 2):
        settings |= {"compression": "zlib", "compressionargs": {"level": 1}}
    writer.write(
        np.moveaxis(samples, 2, 0) if planar else samples,
        extrasamples=extras or None,
        iccprofile=page.profile(page.colours),
        metadata=None,
        software=software,
        **settings,
    )


def _append_directories(path: Path, directories: dict[Any, dict[int, Any]], order: str) -> None:
    """tifffile cannot write EXIF directories: append Pillow's, in place of tags left for them."""
    with tifffile.TiffFile(path) as tiff:
        entries = [tiff.pages.first.tags[tag - 1].offset for tag in directories]
    with path.open("r+b") as file:
        for entry, (tag, values) in zip(entries, directories.items(), strict=True):
            end = file.seek(0, 2)
            start = file.seek(end + end % 2)
            file.write(exif.directory(values, tag, order, start))
            file.seek(entry)
            file.write(struct.pack(f"{order}HHII", tag, 4, 1, start))
