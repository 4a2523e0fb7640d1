"""A noise in the wrong units is the commonest slip, and the image often shows it plainly."""

import torch
from torch import Tensor

from scoreprior.noise.base import NoiseModel

SAMPLE = 2**16
MIN_VALUES = 64
MARGIN = 4  # times the std of the whole image, noise included
MIN_ROUNDED = 0.25  # rounding to whole numbers alone adds a std of 0.29


def check_units(noise: NoiseModel, y: Tensor, whole_numbers: bool) -> None:
    """Refuse a noise that is far stronger than all that varies in `y`, or weaker than rounding."""
    values = y.flatten()[:: y.numel() // SAMPLE | 1].cpu().double()
    low, high = float(values.min()), float(values.max())
    if len(values) < MIN_VALUES or low == high:
        return
    typical, brightest = (
        noise.unbias(torch.full((64, 64), float(value), dtype=torch.float64))
        for value in (values.mean(), high)
    )
    drawn = noise.sample(noise.from_mean(typical).abs(), torch.Generator())
    std, spread = float(drawn.std()), float(values.std())
    rule = f"Its parameters are in the image's own units, which here span {low:.3g} to {high:.3g}"
    if not std <= MARGIN * spread:
        likely = (
            "divide a std for 0..255 by 255" if high - low < 4 else "was it meant for more bits?"
        )
        raise ValueError(
            f"{noise} has a std of {std:.3g}, but the whole image varies by only {spread:.3g}. "
            f"{rule}: {likely}"
        )
    strongest = max(std, float(noise.describe(brightest)[0].max()))
    if whole_numbers and high - low > 32 and strongest < MIN_ROUNDED:
        raise ValueError(
            f"{noise} has a std of {std:.3g}, less than rounding to whole numbers adds. "
            f"{rule}: multiply a std for 0..1 by {255 if high < 256 else 65535}"
        )
