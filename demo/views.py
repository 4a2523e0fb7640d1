"""Pictures for the screen: 8-bit, and small enough to send at once."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from scoreprior.images.picture import Page, Picture
from scoreprior.images.rendering import plain, to_depth

WINDOW = (680, 960)  # rows and columns of the 100% view
OVERVIEW = 480
HEAT = np.array([(0, 0, 0), (60, 20, 120), (190, 50, 90), (250, 150, 30), (255, 250, 190)])


@dataclass(frozen=True, eq=False)
class Views:
    """The first page before and after, and its std as shades from 0 to `top`."""

    before: Image.Image
    after: Image.Image
    std: Image.Image
    top: float
    small: Image.Image

    @classmethod
    def of(cls, noisy: Picture, denoised: Picture, std: Picture) -> "Views":
        before, after = (plain(picture.pages[0]) for picture in (noisy, denoised))
        low, high = _display_range(before.pixels)
        shown = [_shown(page, low, high) for page in (before, after)]
        spread = std.pages[0].pixels
        spread = sum(np.moveaxis(spread, 2, 0)) / spread.shape[2]
        top = float(np.quantile(_sample(spread), 0.999)) or 1.0
        heat = Image.fromarray(_stretched(spread, 0, top))
        ramp = [np.interp(range(256), np.linspace(0, 255, len(HEAT)), tone) for tone in HEAT.T]
        heat.putpalette(np.stack(ramp, 1).astype(np.uint8).tobytes())
        small = shown[1].reduce(-(-max(shown[1].size) // OVERVIEW))
        return cls(shown[0], shown[1], heat, top, small)

    def around(
        self, x: float, y: float
    ) -> tuple[tuple[Image.Image, Image.Image], Image.Image, Image.Image]:
        """Before and after, the std, and the overview, for the window at a share of each side."""
        width, height = self.after.size
        rows, columns = min(WINDOW[0], height), min(WINDOW[1], width)
        left = int(np.clip(x * width - columns / 2, 0, width - columns))
        top = int(np.clip(y * height - rows / 2, 0, height - rows))
        box = (left, top, left + columns, top + rows)
        overview = self.small.convert("RGB")
        ImageDraw.Draw(overview).rectangle(
            [v * overview.width / width for v in box], outline="orange", width=3
        )
        return (self.before.crop(box), self.after.crop(box)), self.std.crop(box), overview

    def legend(self) -> str:
        stops = ", ".join(f"rgb({r} {g} {b})" for r, g, b in HEAT)
        return (
            f'<div style="height: 0.8em; background: linear-gradient(90deg, {stops})"></div>'
            '<div style="display: flex; justify-content: space-between"><span>0</span>'
            f"<span>std, in the file's units</span><span>{self.top:.3g}</span></div>"
        )


def _sample(values: np.ndarray) -> np.ndarray:
    return values[:: 1 + len(values) // 256, :: 1 + values.shape[1] // 256]


def _display_range(pixels: np.ndarray) -> tuple[float, float]:
    """Deeper data seldom fill their type, and would look black without a stretch."""
    if pixels.dtype == np.uint8:
        return 0, 255
    low, high = np.quantile(_sample(pixels).astype(float), [0.001, 0.999])
    return low, high if high > low else low + 1


def _stretched(values: np.ndarray, low: float, high: float) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    return to_depth(np.subtract(values, low, dtype=np.float32) / np.float32(high - low), np.uint8)


def _shown(page: Page, low: float, high: float) -> Image.Image:
    pixels = _stretched(page.pixels[..., : 3 if page.colours == "RGB" else 1], low, high)
    alpha = None if page.alpha is None else to_depth(page.alpha, np.uint8)
    return Image.fromarray(Page(pixels, alpha, page.colours).samples)
