"""Generated graphics. Their hard edges and saturated colours must not pass for clipped noise."""

import string

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from scoreprior.training.randomness import Random
from scoreprior.training.simulation.cameras import from_pillow


def drawing(side: int, rng: Random) -> Tensor:
    """Shapes, lines and text on a plain or graded ground: (3, side, side), in 0..1."""
    zoom = rng.choice([1, 2])  # drawing large and shrinking smooths the edges
    size, vivid = side * zoom, rng.choice([0.3, 0.8, 1])

    def colour() -> tuple[int, ...]:
        tones = [rng.choice([0, 255]) if rng.chance(vivid) else rng.randrange(256) for _ in "rgb"]
        return tuple(tones[:1] * 3 if rng.chance(0.25) else tones)

    graded = rng.chance(0.4)
    if graded:
        canvas = Image.fromarray(_gradients(size, rng))
    else:
        canvas = Image.new("RGB", (size, size), (255, 255, 255) if rng.chance(0.4) else colour())
    pen, largest = ImageDraw.Draw(canvas), rng.log_uniform(0.1, 0.7) * size
    font = ImageFont.load_default(zoom * rng.randint(8, 28))
    for _ in range(0 if graded and rng.chance(0.6) else round(rng.log_uniform(4, 80))):
        x, y = (rng.uniform(-0.1, 1) * size for _ in "xy")
        corners = [(x + rng.random() * largest, y + rng.random() * largest) for _ in range(3)]
        kind, width = rng.randrange(5), rng.randint(1, 3 * zoom)
        fill, outline = (colour() if rng.chance(0.7) else None for _ in range(2))
        if kind == 0:
            pen.text(
                (x, y), "".join(rng.choices(string.ascii_letters + "  ", k=12)), colour(), font
            )
        elif kind == 1:
            pen.line(corners, colour(), width)
        elif kind == 2:
            pen.polygon(corners, fill, outline)
        else:
            (pen.ellipse if kind == 3 else pen.rectangle)(
                [(x, y), corners[0]], fill, outline, width
            )
    return from_pillow(canvas.reduce(zoom))


def page(side: int, rng: Random) -> Tensor:
    """Close lines of small print, as on a screen or a scan: (3, side, side), in 0..1."""
    paper = np.full(3, 255) if rng.chance(0.5) else rng.uniform(150, 240) + np.zeros(3)
    paper, ink = paper * rng.gains(rng.choice([0, 0.05])).numpy().ravel(), rng.uniform(0, 110)
    canvas, size = Image.new("L", (side, side)), round(rng.log_uniform(6, 24))
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(size)
    pen.fontmode = "L" if rng.chance(0.85) else "1"
    letters = string.ascii_lowercase * 3 + string.printable[:75] + " " * 25
    for top in range(-rng.randrange(size), side, round(size * rng.uniform(1, 1.6))):
        pen.text((-2, top), "".join(rng.choices(letters, k=2 * side // size)), 255, font)
    share = from_pillow(canvas)
    share = 1 - share if rng.chance(0.2) else share
    printed = torch.tensor(paper).float().view(3, 1, 1) * (1 - share) + ink * share
    return printed.clamp(0, 255) / 255


def _gradients(size: int, rng: Random) -> np.ndarray:
    """Ramps that rise and fall or repeat, smooth or in steps."""
    cell, steep = rng.choice([1, 1, 1, 2, 4, 8]), rng.log_uniform(0.004, 0.06)
    rows, columns = (axis // cell * cell for axis in np.ogrid[:size, :size])
    planes = []
    for _ in "rgb":
        down, across = (rng.choice([0, 1, -1, rng.uniform(-1, 1)]) for _ in "yx")
        phase = (steep * (down * rows + across * columns) + 2 * rng.random()) % 2
        ramp = abs(phase - 1) if rng.chance(0.8) else phase % 1
        planes.append((ramp - 0.5) * rng.choice([0.5, 1, 1, 3]) + 0.5)
    return (np.dstack(planes).clip(0, 1) * 255).round().astype(np.uint8)
