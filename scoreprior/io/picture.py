"""What an image file holds, apart from its format."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

MAX_PIXELS = 256_000_000
BANDS_PER_PIXEL = 4  # towards that limit, as in RGBA or CMYK
Colours = Literal["GRAY", "RGB", "CMYK"]  # as ICC profiles name them
CHANNELS = {"GRAY": 1, "RGB": 3, "CMYK": 4}
SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height


@dataclass(frozen=True, eq=False)
class Page:
    """One image: (H, W, C) pixels, and an (H, W, 1) alpha of the same type if it has one."""

    pixels: np.ndarray
    alpha: np.ndarray | None = None
    colours: Colours = "GRAY"
    premultiplied: bool = False
    inverted: bool = False
    """Whether zero is shown as white."""
    icc: bytes | None = None
    dpi: tuple[float, float] | None = None
    tiff: dict[str, Any] = field(default_factory=dict)
    """For a TIFF source, the arguments of `TiffWriter.write` that restore axes and pixel size."""
    no_data: float | None = None
    """The value that marks a gap in a GeoTIFF."""

    @property
    def samples(self) -> np.ndarray:
        """The colours, alpha and further channels, interleaved. A lone channel loses its axis."""
        joined = self.pixels
        if self.alpha is not None:
            joined = np.insert(joined, CHANNELS[self.colours], self.alpha[..., 0], axis=2)
        return joined[..., 0] if joined.shape[2] == 1 else joined

    def groups(self) -> list[np.ndarray]:
        """Red, green and blue belong together. Inks and other channels are each a grey image."""
        colour = 3 * (self.colours == "RGB")
        others = [self.pixels[..., c : c + 1] for c in range(colour, self.pixels.shape[2])]
        return [self.pixels[..., :3], *others] if colour else others

    def profile(self, colours: Colours) -> bytes | None:
        """The ICC profile, if it is one for these colours."""
        return self.icc if self.icc and self.icc[16:20].strip() == colours.encode() else None

    def upright(self, orientation: int) -> "Page":
        """The page as a viewer shows it, given its EXIF orientation."""
        flips = {2: [1], 3: [0, 1], 4: [0], 6: [1], 7: [0, 1], 8: [0]}.get(orientation, [])
        sideways = orientation in SIDEWAYS

        def turned(x: np.ndarray) -> np.ndarray:
            return np.flip(x.swapaxes(0, 1) if sideways else x, tuple(flips))

        alpha = None if self.alpha is None else turned(self.alpha)
        dpi = self.dpi[::-1] if self.dpi and sideways else self.dpi
        return replace(self, pixels=turned(self.pixels), alpha=alpha, dpi=dpi)


@dataclass(frozen=True, eq=False)
class Picture:
    """Upright pages, and what describes them all."""

    pages: list[Page]
    exif: bytes | None = None
    png: dict[bytes, bytes] = field(default_factory=dict)
    """PNG chunks that state the colour space."""
    xmp: bytes = b""
    software: str = "scoreprior"
    """What a PNG or TIFF that is written from this picture names as its maker."""


class UnreadableError(ValueError):
    """Why a file is refused, in words for its owner. A decoder's own errors are not such words."""


def check_size(pixels: int, max_pixels: int, bands: int = 1) -> None:
    """Refuse a file from the pixel count in its header, over all its pages."""
    if pixels > max_pixels:
        problem = f"it has {pixels:,} pixels, and the limit is {max_pixels / 1e6:g} MP"
        if bands > BANDS_PER_PIXEL:
            problem += f" (every {BANDS_PER_PIXEL} of its {bands} bands count as one image)"
        raise UnreadableError(problem)
