"""GeoTIFF: the tags that put a page on the map, and the samples that hold no data."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile

from scoreprior.io.picture import Page

# Pixel scale, tie points, transformation, the three tags of keys, and RPC coefficients.
PLACE_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
GDAL_METADATA, GDAL_NODATA = 42112, 42113
STATISTICS = re.compile(rb'\s*<Item name="STATISTICS_[^<]*</Item>')


def is_placed(page: tifffile.TiffPage) -> bool:
    return any(code in page.tags for code in PLACE_TAGS)


def tags(page: tifffile.TiffPage) -> list[Any]:
    """The tags to write again, less GDAL's statistics of the noisy bands."""
    kept = [page.tags[code].astuple() for code in (*PLACE_TAGS, GDAL_NODATA) if code in page.tags]
    if GDAL_METADATA in page.tags:
        _, _, _, text, _ = page.tags[GDAL_METADATA].astuple()
        kept.append((GDAL_METADATA, "s", 0, STATISTICS.sub(b"", text)))
    return kept


def no_data(page: tifffile.TiffPage) -> float | None:
    """The value that marks a gap. tifffile's own `nodata` is 0 where it does not fit the type."""
    try:
        return float(str(page.tags.valueof(GDAL_NODATA)).replace(",", "."))
    except ValueError:  # there is no such tag, or it holds a word
        return None


def masked(page: Page) -> Page:
    """The page with its gaps masked, so that they take no part in denoising."""
    if page.no_data is None:
        return page
    pixels, gaps = page.pixels, _gaps(page.pixels, page.no_data)
    if page.colours == "RGB" and pixels.itemsize == 1:  # a lone 0 or 255 is a saturated colour
        gaps &= gaps.all(axis=2, keepdims=True)
    return replace(page, pixels=np.ma.array(pixels, mask=gaps))


def restore_gaps(page: Page, denoised: np.ndarray, std: np.ndarray | None) -> None:
    """Give the results the page's gaps and no others, in place."""
    if page.no_data is None:
        return
    gaps = _gaps(page.pixels, page.no_data)
    np.copyto(denoised, page.pixels, where=gaps | _gaps(denoised, page.no_data))
    if std is not None:
        std[gaps] = 0


def _gaps(pixels: np.ndarray, value: float) -> np.ndarray:
    return np.isnan(pixels) if np.isnan(value) else pixels == value
