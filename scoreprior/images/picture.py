"""What an image file holds, apart from its format."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

MOST_PIXELS = 256_000_000


@dataclass(frozen=True, eq=False)
class Page:
    """One image: (H, W, C) pixels, and an (H, W, 1) alpha of the same type if it has one."""

    pixels: np.ndarray
    alpha: np.ndarray | None = None
    colours: Literal["grey", "rgb", "cmyk"] = "grey"
    premultiplied: bool = False

    @property
    def samples(self) -> np.ndarray:
        """The pixels, then the alpha, as files interleave them. A lone channel loses its axis."""
        joined = self.pixels if self.alpha is None else np.dstack([self.pixels, self.alpha])
        return joined[..., 0] if joined.shape[2] == 1 else joined

    def upright(self, orientation: int) -> "Page":
        """The page as a viewer shows it, given its EXIF orientation."""
        flips = {2: [1], 3: [0, 1], 4: [0], 6: [1], 7: [0, 1], 8: [0]}.get(orientation, [])

        def turned(x: np.ndarray) -> np.ndarray:
            return np.flip(x.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else x, tuple(flips))

        alpha = None if self.alpha is None else turned(self.alpha)
        return replace(self, pixels=turned(self.pixels), alpha=alpha)


@dataclass(frozen=True, eq=False)
class Picture:
    """Upright pages, and what describes them."""

    pages: list[Page]
    icc: bytes | None = None
    exif: bytes | None = None
    dpi: tuple[float, float] | None = None
    gamma: float | None = None
    cicp: tuple[int, int] | None = None
    """The primaries and transfer curve as ITU-T H.273 numbers them, which HEIC may use for ICC."""
    tiff: dict[str, Any] = field(default_factory=dict)
    """For a TIFF source, arguments of `TiffWriter.write` that restore its axes and pixel size."""


def check_size(pixels: int, most: int) -> None:
    """Refuse a file from the pixel count in its header, over all its pages."""
    if pixels > most:
        raise ValueError(f"it has {pixels / 1e6:,.1f} MP, and the limit is {most / 1e6:g} MP")
