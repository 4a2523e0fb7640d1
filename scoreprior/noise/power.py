"""A stationary noise's power at each frequency.

A power is a (2, H, W) tensor in the layout of `fft2`, for brightness and for colour. White noise of
unit variance, independent in each channel, has 1 everywhere. A grey picture uses the first row.
"""

import math

import torch
from torch import Generator, Tensor
from torch.nn import functional

from scoreprior.images.filters import wide_blur
from scoreprior.noise import bands
from scoreprior.noise.base import normal_like

FITTING_ROUNDS = 12
FARTHEST = 10  # stds
FLOOR = 1e-4  # of the mean power: less than this cannot be measured


def filtered(x: Tensor, response: Tensor) -> Tensor:
    """A (B, C, H, W) batch, with its brightness and its colour each scaled at each frequency."""
    spectrum = torch.fft.rfft2(x.contiguous())
    brightness, colour = response[..., : spectrum.shape[-1]]
    spectrum = colour * spectrum + (brightness - colour) * spectrum.mean(1, keepdim=True)
    return torch.fft.irfft2(spectrum, x.shape[2:])


def in_stds(residual: Tensor, level: Tensor) -> Tensor:
    """Bounded, or a place with next to no noise would ring through every frequency."""
    return (residual / level).clamp(-FARTHEST, FARTHEST)


def field(like: Tensor, power: Tensor, generator: Generator) -> Tensor:
    """Gaussian noise of this power."""
    return filtered(normal_like(like, generator), power.clamp(min=0).sqrt())


def periodogram(x: Tensor) -> Tensor:
    """The power of a (B, 1 or 3, H, W) sample."""
    spectrum = torch.view_as_real(torch.fft.fft2(x, norm="ortho"))
    shared = spectrum.mean(1, keepdim=True)
    brightness = x.shape[1] * shared.square().sum((1, 4))
    colour = (spectrum - shared).square().sum((1, 4)) / 2 if x.shape[1] == 3 else brightness
    return torch.stack([brightness, colour], 1).mean(0)


def overall(power: Tensor) -> Tensor:
    """The mean over all frequencies, which is the variance. Colour has two of three dimensions."""
    return (power[0].mean() + 2 * power[1].mean()) / 3


def smoothed(power: Tensor) -> Tensor:
    """Averaged over the few hundred frequencies around each, in a tile of 256 pixels."""
    width = math.ceil(max(power.shape[-2:]) / 32)
    return torch.fft.ifftshift(wide_blur(torch.fft.fftshift(power, (1, 2))[None], width)[0], (1, 2))


def of_error(mean: Tensor, noise: Tensor, variance: Tensor) -> Tensor:
    """The power of a posterior's error, scaled to a mean of 1. A prior gives only its `variance`.

    It is that of a Wiener filter with that error, for a signal with the spectrum of `mean`.
    """
    signal = smoothed(periodogram(mean - mean.mean((2, 3), keepdim=True))) + 1e-30
    signal = signal / signal.median()
    for _ in range(FITTING_ROUNDS):
        error = 1 / (1 / noise + 1 / signal)
        signal = signal * (variance / overall(error)).clamp(0.1, 10)
    return error / overall(error)


def resized(power: Tensor, shape: torch.Size) -> Tensor:
    """On the frequencies of a picture of another shape."""
    wrapped = functional.pad(power[None], (0, 1, 0, 1), mode="circular")
    size = [side + 1 for side in shape]
    return functional.interpolate(wrapped, size, mode="bilinear", align_corners=True)[
        0, :, :-1, :-1
    ]


def to_bands(power: Tensor, channels: int) -> Tensor:
    """The same spectrum, as `noise.bands` has it."""
    shares = power.new_tensor([1, channels - 1])[:, None]
    return bands.normalised(shares * bands.of_power(power)[None])


def from_bands(spectrum: Tensor, channels: int) -> Tensor:
    """A smooth power with these (2, BANDS) band variances. Each band tilts its own octave."""
    wanted = spectrum.sum(0).expand(2, -1)
    if channels == 3:
        wanted = spectrum * spectrum.new_tensor([3, 1.5])[:, None]
    responses, octaves = (x.flatten(1).to(spectrum) for x in bands.on_grid())
    wanted = wanted.clamp(min=FLOOR).log()
    logs = wanted.clone()
    for _ in range(FITTING_ROUNDS):
        logs = (logs + (wanted - ((logs @ octaves).exp() @ responses.T).log()) / 2).clamp(min=-12)
        # The last band also holds any bias of the brightness, which is no noise.
        logs[:, -1].clamp_(max=logs[:, -4:-1].amax(1))
    return (logs @ octaves).exp().view(2, bands.GRID, bands.GRID)
