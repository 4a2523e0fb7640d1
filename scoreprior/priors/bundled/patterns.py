"""Stripes and hum: noise whose spectrum has lines or peaks, which only a wide view can measure."""

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import binomial, extend_to_multiple, pooled

ROUNDS = 2
AROUND = 9  # frequencies each way, whose power is the background of the one in their middle
STANDS_OUT = 4  # times the background


def pattern(detail: Tensor) -> Tensor:
    """The part of a (B, 1, H, W) image, in units of its noise, that lies in such lines and peaks.

    It is a Wiener filter in which calm places count most, since a pattern shows best there.
    """
    found = torch.zeros_like(detail)
    for _ in range(ROUNDS):
        rest = detail - found
        energy = binomial(pooled(rest.square(), 4))
        calm = functional.interpolate(1 / (1 + (energy / 2).square()), scale_factor=4)
        spectrum = torch.fft.rfft2(found + calm * rest)
        power = spectrum.real.square() + spectrum.imag.square() + 1e-12
        found = torch.fft.irfft2(spectrum * _share(power), detail.shape[2:])
    return found


def _share(power: Tensor) -> Tensor:
    """The Wiener gain. The background is a geometric mean, which a peak hardly raises."""
    coarse = pooled(extend_to_multiple(power.log(), AROUND), AROUND)
    background = 1.78 * functional.interpolate(coarse, power.shape[2:], mode="bilinear").exp()
    return 1 / (1 + (STANDS_OUT * background / power) ** 3)
