"""Pictures for the screen: 8-bit, and small enough to send at once."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from scoreprior.images.missing import find_missing
from scoreprior.io.picture import Page, Picture
from scoreprior.io.rendering import plain, to_depth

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
        limits = display_range(before.pixels)
        first, second = (shown(page, *limits) for page in (before, after))
        return cls(first, second, *heat(std.pages[0].pixels), reduced(second))

    def around(self, x: float, y: float) -> tuple[object, ...]:
        """Before and after, what was removed, the std and the overview, at a share of each side."""
        width, height = self.after.size
        rows, columns = min(WINDOW[0], height), min(WINDOW[1], width)
        left = int(np.clip(x * width - columns / 2, 0, width - columns))
        top = int(np.clip(y * height - rows / 2, 0, height - rows))
        box = (left, top, left + columns, top + rows)
        pair = self.before.crop(box), self.after.crop(box)
        removed = np.subtract(*(np.asarray(part.convert("RGB"), np.float32) for part in pair))
        return pair, signed(removed), self.std.crop(box), boxed(self.small, box, width)


def reduced(image: Image.Image) -> Image.Image:
    return image.reduce(-(-max(image.size) // OVERVIEW))


def boxed(small: Image.Image, box: tuple[int, ...], width: int) -> Image.Image:
    """An overview, with a box from the image of that width drawn on it."""
    overview = small.convert("RGB")
    corners = [v * overview.width / width for v in box]
    ImageDraw.Draw(overview).rectangle(corners, outline="orange", width=3)
    return overview


def heat(values: np.ndarray) -> tuple[Image.Image, float]:
    """The mean of (H, W, C) values in false colour, and the value of the brightest."""
    spread = sum(np.moveaxis(values, 2, 0)) / values.shape[2]
    top = float(np.quantile(np.nan_to_num(_sample(spread)), 0.999)) or 1.0
    image = Image.fromarray(_stretched(spread, 0, top))
    ramp = [np.interp(range(256), np.linspace(0, 255, len(HEAT)), tone) for tone in HEAT.T]
    image.putpalette(np.stack(ramp, 1).astype(np.uint8).tobytes())
    return image, top


def legend(top: float, meaning: str = "std, in the file's units") -> str:
    stops = ", ".join(f"rgb({r} {g} {b})" for r, g, b in HEAT)
    return (
        f'<div style="height: 0.8em; background: linear-gradient(90deg, {stops})"></div>'
        '<div style="display: flex; justify-content: space-between"><span>0</span>'
        f"<span>{meaning}</span><span>{top:.3g}</span></div>"
    )


def signed(values: np.ndarray) -> Image.Image:
    """Zero as mid-grey, with the contrast raised."""
    reach = float(np.quantile(np.abs(_sample(values)), 0.95)) * 1.5 or 1.0
    return Image.fromarray(_stretched(values, -reach, reach))


def levels(values: np.ndarray, low: float = 0, high: float = 255) -> Image.Image:
    return shown(Page(values, colours="RGB" if values.shape[2] == 3 else "GRAY"), low, high)


def display_range(pixels: np.ndarray) -> tuple[float, float]:
    """Deeper data seldom fill their type, and would look black without a stretch."""
    if pixels.dtype == np.uint8:
        return 0, 255
    sample = _sample(pixels)
    missing = find_missing(sample, np.ma.nomask)
    present = sample if missing is None else sample[~missing]
    low, high = np.quantile(present.astype(float), [0.001, 0.999]) if present.size else (0, 1)
    return low, high if high > low else low + 1


def shown(page: Page, low: float, high: float) -> Image.Image:
    pixels = _stretched(page.groups()[0], low, high)
    alpha = None if page.alpha is None else to_depth(page.alpha, np.uint8)
    return Image.fromarray(Page(pixels, alpha, page.colours).samples)


def _sample(values: np.ndarray) -> np.ndarray:
    return values[:: 1 + len(values) // 256, :: 1 + values.shape[1] // 256]


def _stretched(values: np.ndarray, low: float, high: float) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    shares = np.subtract(values.clip(low, high), low, dtype=np.float32) / np.float32(high - low)
    return to_depth(np.nan_to_num(shares), np.uint8)
