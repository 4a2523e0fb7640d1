"""Alpha in name only. tifffile, and so scikit-image, tags any array of four planes as RGBA."""

import warnings
from dataclasses import replace

import numpy as np

from scoreprior.io.picture import Page
from scoreprior.io.rendering import has_white, is_almost_black


def without_false_alpha(pages: list[Page], name: str) -> list[Page]:
    """The pages of a file from tifffile, as four grey channels where the fourth is no opacity.

    Pages of one type are judged together, so that those of a stack stay alike.
    """
    pages = list(pages)
    for dtype in {page.pixels.dtype for page in pages}:
        fourth = {
            index: page.alpha
            for index, page in enumerate(pages)
            if page.alpha is not None and page.alpha.dtype == dtype and _is_default_rgba(page)
        }
        if all(map(_is_mask, fourth.values())):
            continue
        extremes = np.array([(plane.min(), plane.max()) for plane in fourth.values()])
        if has_white(extremes) and not is_almost_black(extremes):
            warnings.warn(
                f"{name}: its fourth plane is taken for alpha, and is not denoised. If it is data, "
                'save the array with tifffile.imwrite(..., photometric="minisblack", planarconfig='
                f'"{pages[min(fourth)].tiff.get("planarconfig", "contig")}")',
                stacklevel=1,
            )
            continue
        for index in fourth:
            page = pages[index]
            pages[index] = replace(page, pixels=page.samples, alpha=None, colours="GRAY")
    return pages


def _is_default_rgba(page: Page) -> bool:
    return page.colours == "RGB" and page.pixels.shape[2] == 3 and not page.premultiplied


def _is_mask(plane: np.ndarray) -> bool:
    """Whether it has at most two values, and so no noise."""
    return bool(((plane == plane.min()) | (plane == plane.max())).all())
