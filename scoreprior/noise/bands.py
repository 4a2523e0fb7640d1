"""A noise's spectrum in few numbers: its variance in each band of a Haar wavelet transform.

A spectrum is a (B, 2, BANDS) tensor, for brightness and for colour. Each of four scales, finest
first, has three bands: change down the picture, change across it, and both. The last band is what
remains. White noise of unit variance in one channel has 1 in every band of brightness.
"""

import math

import torch
from torch import Tensor

SCALES = 4
BANDS = 3 * SCALES + 1
GRID = 64
# Each band's filter down and across the picture, as rows of `_haar`.
ROWS = [2 * scale + high for scale in range(SCALES) for high in (1, 0, 1)] + [2 * SCALES - 2]
COLUMNS = [2 * scale + high for scale in range(SCALES) for high in (0, 1, 1)] + [2 * SCALES - 2]
TRANSPOSED = [band + (1, -1, 0)[band % 3] for band in range(BANDS - 1)] + [BANDS - 1]


def of_sample(noise: Tensor) -> Tensor:
    """The spectrum of a (B, C, H, W) sample of noise, scaled to unit variance."""
    brightness = noise.mean(1, keepdim=True)
    parts = torch.cat([brightness, noise - brightness], 1)
    power = of_power(torch.view_as_real(torch.fft.fft2(parts)).square().sum(-1))
    return normalised(torch.stack([power[:, 0], power[:, 1:].mean(1)], 1))


def of_correlations(neighbours: float, channels: float) -> Tensor:
    """The spectrum of white noise under the Gaussian blur that gives these correlations."""
    shifts = torch.arange(-12, 13)
    waves = (2 * math.pi * torch.fft.fftfreq(GRID)[:, None] * shifts).cos()
    line = (waves @ neighbours**shifts**2).clamp(min=0)
    shares = torch.tensor([1 + 2 * channels, 2 - 2 * channels]).clamp(min=0)
    return normalised(shares.view(1, 2, 1) * of_power(line[:, None] * line))


def correlations(spectrum: Tensor) -> tuple[Tensor, Tensor]:
    """The correlation between adjacent pixels and between colours, each shaped (B, 1, 1, 1)."""
    down, across, both = spectrum.sum(1)[:, :3].T
    brightness = _variance(spectrum[:, 0])
    neighbours = 1 - (down + across + 2 * both) / 4
    return neighbours.view(-1, 1, 1, 1), ((3 * brightness - 1) / 2).view(-1, 1, 1, 1)


def normalised(spectrum: Tensor) -> Tensor:
    variance = _variance(spectrum).sum(1)
    return spectrum / (variance.view(-1, 1, 1) + 1e-30)


def _variance(spectrum: Tensor) -> Tensor:
    """Each coarser scale has a quarter as many coefficients."""
    scale = (torch.arange(BANDS, device=spectrum.device) // 3 + 1).clamp(max=SCALES)
    return (spectrum / 4**scale).sum(-1)


def of_power(power: Tensor) -> Tensor:
    """(..., H, W) power at each frequency -> (..., BANDS)."""
    down, across = (_haar(side).to(power) for side in power.shape[-2:])
    table = down @ power @ across.T / power.shape[-2:].numel()
    return table[..., ROWS, COLUMNS]


def on_grid() -> tuple[Tensor, Tensor]:
    """(BANDS, GRID, GRID) twice: each band's weight on each frequency, and its share of each."""
    haar, frequency = _haar(GRID) / GRID, torch.fft.fftfreq(GRID)
    lows = [1 / (1 + (frequency * 4 * 2**scale) ** 4) for scale in range(SCALES)]
    pairs = zip(lows, [torch.ones(GRID), *lows], strict=False)
    ideal = torch.stack([part for low, wider in pairs for part in (low, wider - low)])
    return haar[ROWS, :, None] * haar[COLUMNS, None], ideal[ROWS, :, None] * ideal[COLUMNS, None]


def _haar(side: int) -> Tensor:
    """The squared responses of the low-pass and the high-pass Haar filter at each scale."""
    angle, low, responses = math.pi * torch.fft.fftfreq(side), torch.ones(side), []
    for scale in range(SCALES):
        high = low * 2 * (angle * 2**scale).sin().square()
        low = low * 2 * (angle * 2**scale).cos().square()
        responses += [low, high]
    return torch.stack(responses)
