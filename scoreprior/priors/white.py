"""Priors from other people's denoisers, which know white Gaussian noise of one std."""

import math
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor, nn

from scoreprior.images.filters import blur
from scoreprior.noise.base import seeded
from scoreprior.priors.base import Map, Prior, checked_sigma

PROBE = 0.25  # stds: the step of the finite difference, large enough for bfloat16
LEAST_SLOPE = 0.01


class WhitePrior(Prior):
    """A subclass writes `denoise`. A map of stds counts as its rms."""

    structured = quick = False

    @abstractmethod
    def denoise(self, y: Tensor, sigma: float) -> Tensor:
        """The posterior mean of a batch with one or three channels, under white noise."""

    @torch.no_grad()
    def __call__(self, y: Tensor, sigma: Map | None = None, **correlation: Map) -> Tensor:
        y, level = _whitened(y, sigma, correlation.get("neighbours", 0.0))
        if level == 0:
            return y.clone()
        pictures = y if y.shape[1] == 3 else y.flatten(0, 1)[:, None]
        return self.denoise(pictures, level).reshape(y.shape)

    def posterior(
        self, y: Tensor, sigma: Map | None = None, *, neighbours: Map = 0.0, channels: Map = 0.0
    ) -> tuple[Tensor, Tensor]:
        """The variance is sigma^2 dG/dy, from a second pass along a random direction."""
        y, level = _whitened(y, sigma, neighbours)
        mean, step = self(y, level), PROBE * level
        signs = torch.randint(2, y.shape, generator=seeded("probe")).to(y) * 2 - 1
        slope = (signs * (self(y + step * signs, level) - mean) / step).nan_to_num(0)
        return mean, level * blur(slope, 1.5).clamp(LEAST_SLOPE, 1).sqrt()


class CallablePrior(WhitePrior):
    """Any `denoiser(x, sigma)` on (B, C, H, W) tensors near 0..1, as in deepinv."""

    def __init__(self, denoiser: Callable[[Tensor, float], Tensor]) -> None:
        self.denoiser = denoiser

    def denoise(self, y: Tensor, sigma: float) -> Tensor:
        try:
            return self._run(y, sigma)
        except Exception:  # a callable does not say how many channels it takes, so try the other
            with suppress(Exception):
                return with_channels(self._run, y, sigma, 3 if y.shape[1] == 1 else 1)
            raise

    def _run(self, y: Tensor, sigma: float) -> Tensor:
        # In training mode, a module would learn batch statistics from the image.
        parts = self.denoiser.modules() if isinstance(self.denoiser, nn.Module) else []
        training = [part for part in parts if part.training]
        try:
            for part in training:
                part.training = False
            mean = self.denoiser(y.clone(), sigma)
        finally:
            for part in training:
                part.training = True
        if not isinstance(mean, Tensor) or mean.shape != y.shape or not mean.isfinite().all():
            raise ValueError(
                f"the prior must return a finite tensor shaped like its input, {tuple(y.shape)}"
            )
        return mean.to(y)


def with_channels(
    denoiser: Callable[[Tensor, float], Tensor], y: Tensor, sigma: float, channels: int
) -> Tensor:
    """Denoise a grey or colour batch with a denoiser that takes only this many channels."""
    if y.shape[1] == channels:
        return denoiser(y, sigma)
    if channels == 1:
        return denoiser(y.flatten(0, 1)[:, None], sigma).view_as(y)
    # Noise that is equal in all channels would pass for detail. Adding colour noise makes it
    # white, of std sigma sqrt(3), and leaves the mean of the channels as it was.
    sigma *= math.sqrt(3)
    colour = torch.randn(len(y), 3, *y.shape[2:], generator=seeded("colour")).to(y)
    colour -= colour.mean(1, keepdim=True)
    return denoiser(y + sigma * colour, sigma).mean(1, keepdim=True)


def _whitened(y: Tensor, sigma: Map | None, neighbours: Map) -> tuple[Tensor, float]:
    """`y`, and the std of its noise, once more has been added at the frequencies that had less.

    To a denoiser of white noise, correlated noise looks like a clean texture.
    """
    if (levels := checked_sigma(y, sigma)) is None:
        raise ValueError("this prior cannot work blind: give sigma, or call it through `denoise`")
    level = float(levels.square().mean().sqrt())
    rho = min(float(torch.as_tensor(neighbours).float().mean()), 0.8)
    if rho < 0.05:
        return y, level
    # The spectrum of white noise under the Gaussian blur that gives this correlation. A camera's
    # noise has a longer tail than that, so its peak is taken to be higher.
    shifts = torch.arange(-6, 7)
    rows, columns = (
        (2 * math.pi * torch.fft.fftfreq(side)[:, None] * shifts).cos() @ rho**shifts**2
        for side in y.shape[2:]
    )
    spectrum = rows[:, None] * columns * (1 + rho)
    top = spectrum.max()
    extra = torch.fft.fft2(torch.randn(y.shape, generator=seeded("whitening")))
    extra = torch.fft.ifft2(extra * (top - spectrum).sqrt()).real
    return y + level * extra.to(y), level * float(top.sqrt())
