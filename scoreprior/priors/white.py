"""Priors from other people's denoisers, which know white Gaussian noise of one std."""

import math
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor, nn

from scoreprior.images.filters import blur, wide_blur
from scoreprior.images.pictures import pictures
from scoreprior.images.ranges import inlier_bounds
from scoreprior.noise import Gaussian, power
from scoreprior.noise.base import seeded
from scoreprior.noise.profile import NoiseProfile, by_brightness
from scoreprior.noise.stabilising import Stabiliser
from scoreprior.priors.base import Map, Prior, checked_sigma, joined, profile_of

PROBE = 0.25  # stds: the step of the finite difference, large enough for bfloat16
MIN_SLOPE = 0.01
BINS = 24  # of brightness, in which the noise's level is looked up
FAINTEST = 0.05  # of the mean power: noise this weak hardly shows


class WhitePrior(Prior):
    """A subclass writes `denoise`. All other noise is turned into the white noise that it knows."""

    @abstractmethod
    def denoise(self, y: Tensor, sigma: float) -> Tensor:
        """The posterior mean of a batch with one or three channels, under white noise."""

    def __call__(self, y: Tensor, sigma: Map | None = None, **correlation: Map) -> Tensor:
        return self._passes(y, sigma, correlation, probed=False)[0]

    def posterior(
        self, y: Tensor, sigma: Map | None = None, *, neighbours: Map = 0.0, channels: Map = 0.0
    ) -> tuple[Tensor, Tensor]:
        """A map of stds counts as its rms."""
        return self._passes(y, sigma, {"neighbours": neighbours, "channels": channels}, probed=True)

    def given(self, y: Tensor, noise: NoiseProfile) -> tuple[Tensor, Tensor]:
        return self._stabilised(y, noise, probed=True)

    def mean_given(self, y: Tensor, noise: NoiseProfile) -> Tensor:
        return self._stabilised(y, noise, probed=False)[0]

    def bearable(self, spectrum: Tensor) -> Tensor:
        """A flat power: that of the weakest frequency that matters."""
        return spectrum.min().maximum(FAINTEST * power.overall(spectrum))

    def _passes(
        self, y: Tensor, sigma: Map | None, correlation: dict[str, Map], probed: bool
    ) -> tuple[Tensor, Tensor]:
        if (level := checked_sigma(y, sigma)) is None:
            raise ValueError(
                "this prior cannot work blind: give sigma, or call it through `denoise`"
            )
        mean, std = torch.empty_like(y), torch.empty_like(y)
        for read, written in pictures(y, y.numel()):
            noise = profile_of(y[read], level[read], **correlation)
            rms = float(noise.level.square().mean().sqrt())
            mean[written], std[written] = self._whitened(y[read], rms, noise.power(), probed)
        return mean, std

    def _stabilised(self, y: Tensor, noise: NoiseProfile, probed: bool) -> tuple[Tensor, Tensor]:
        """On a grey scale that is bent until the noise has one std. Outliers pass unchanged."""
        if len(y) > 1:
            pages = (self._stabilised(y[[i]], noise.page(i), probed) for i in range(len(y)))
            return joined(pages, 0)
        held = y.clamp(*inlier_bounds(y.numpy(force=True)))
        curve = by_brightness(blur(held, 1.0), noise.level + 1e-12, BINS).numpy(force=True)
        transform = Stabiliser(Gaussian(1, curve=curve), held)
        low = transform.forward(noise.survey.low.minimum(held.median()))
        typical = float(curve[len(curve) // 2, 1])
        span = max(float(noise.survey.high - noise.survey.low) / typical, 4.0)
        t = (transform.forward(held) - low) / span
        mean, std = self._whitened(t, 1 / span, noise.power(), probed)
        below, mean, above = (transform.inverse((mean + s * std) * span + low) for s in (-1, 0, 1))
        return mean + wide_blur(held - mean, 16) + (y - held), (above - below) / 2

    @torch.no_grad()
    def _whitened(
        self, y: Tensor, sigma: float, spectrum: Tensor, probed: bool
    ) -> tuple[Tensor, Tensor]:
        """Noise is added at the frequencies that have less, or it would pass for clean texture.

        The variance is sigma^2 dG/dy, from a second pass along a random direction.
        """
        if sigma == 0:
            return y.clone(), torch.zeros_like(y)
        peak = float(spectrum.max())
        if spectrum.min() < 0.99 * peak:
            y = y + sigma * power.field(y, peak - spectrum, seeded("whitening", 0, y.device))
        sigma *= math.sqrt(peak)
        mean, step = self.denoise(y, sigma), PROBE * sigma
        if not probed:
            return mean, torch.zeros_like(y)
        signs = torch.randint(2, y.shape, generator=seeded("probe")).to(y) * 2 - 1
        slope = signs * (self.denoise(y + step * signs, sigma) - mean) / step
        return mean, sigma * blur(slope, 1.5).clamp(MIN_SLOPE, 1).sqrt()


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
