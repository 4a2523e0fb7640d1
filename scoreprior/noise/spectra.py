"""Kernels that colour white noise, or whiten coloured noise, from a sample of that noise."""

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.noise import kernels
from scoreprior.noise.kernels import GRID

RADIUS = 4


def correlations(noise: Tensor) -> Tensor:
    """The correlation at each shift up to `RADIUS`, over (..., H, W) patches of mean zero."""
    size = [side + RADIUS for side in noise.shape[-2:]]
    size = [max(side, 2 * RADIUS + 1) for side in size]

    def products(x: Tensor) -> Tensor:
        power = torch.fft.rfft2(x, size).abs().square().flatten(0, -3).mean(0)
        return _middle(torch.fft.irfft2(power, size))

    pairs = products(noise.new_ones(1, *noise.shape[-2:])).clamp(min=1)
    covariance = products(noise[None]) / pairs
    return covariance / covariance[RADIUS, RADIUS]


def shaping_kernel(correlation: Tensor, power: float, floor: float) -> kernels.Kernel:
    """The kernel whose response is the noise's spectrum to `power`, with a sum of 1.

    The spectrum is held above `floor` times its peak, so that the kernel can be inverted.
    """
    spectrum = _response(correlation)
    response = spectrum.clamp(min=floor * float(spectrum.max())) ** power
    taps = _middle(torch.fft.irfft2(response, (GRID, GRID)))
    # Cutting the kernel short ripples its response. Weight at the centre lifts all of it.
    taps[RADIUS, RADIUS] += (0.5 * response.min() - _response(taps).min()).clamp(min=0)
    return kernels.as_kernel((taps / taps.sum()).cpu().numpy())


def _response(taps: Tensor) -> Tensor:
    padded = functional.pad(taps, (0, GRID - len(taps)) * 2)
    return torch.fft.rfft2(padded.roll((-RADIUS, -RADIUS), (0, 1))).real


def _middle(wrapped: Tensor) -> Tensor:
    return wrapped.roll((RADIUS, RADIUS), (0, 1))[: 2 * RADIUS + 1, : 2 * RADIUS + 1]
