"""The fast optimiser's noise: a Gaussian field with any spectrum, scaled at each pixel.

Each pixel has the paper's Gamma precision, whose rate follows brightness and whose tail takes up
impulses. Each frequency has one too, whose rate is smooth and whose tail takes up bands and hum.
"""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from scoreprior.dvi import elbo, updates
from scoreprior.dvi.elbo import Hyperprior, Q
from scoreprior.images.filters import wide_blur
from scoreprior.noise import power
from scoreprior.noise.profile import NoiseProfile
from scoreprior.tweedie import annealed

GAUSSIAN = 1000.0  # an alpha so large that the precision is all but fixed
PEAKED = 16.0  # a frequency's alpha: chance hardly moves its power, and a line or a peak does
BINS = 16  # of brightness, so that thousands of pixels share each rate
RATE_ERROR = 1.3  # by how much texture can mislead a rate: within that, the profile stands
ROUNDS = 5  # of each inner fixed point, after which it moves by a few percent


class Precision(NamedTuple):
    """phi ~ Gamma(alpha, beta) at each pixel or each frequency, and its posterior q."""

    p: Hyperprior
    q: Q

    @staticmethod
    def around(variance: Tensor, shape: float) -> "Precision":
        """With q equal to the prior. There is one component, and no image."""
        alpha, beta, one = variance.new_tensor(shape), shape * variance, variance.new_ones(())
        return Precision(Hyperprior(alpha, beta, one), Q(one, one, alpha, beta[None], one, one))

    @property
    def typical(self) -> Tensor:
        """The variance that the prior expects."""
        return self.p.beta / self.p.alpha

    @property
    def variance(self) -> Tensor:
        """1 / E phi."""
        return self.q.beta[0] / self.q.alpha

    @property
    def observed(self) -> Tensor:
        """The typical variance, or the squared error itself where that stands far above it."""
        stands_out = self.variance > RATE_ERROR * self.typical
        return (2 * (self.q.beta[0] - self.p.beta)).where(stands_out, self.typical)

    def given(self, r: Tensor) -> "Precision":
        """With q(phi) at its optimum for these squared errors."""
        return Precision(self.p, updates.precision(r[None], self.q, self.p))

    def times(self, factor: Tensor) -> "Precision":
        """For noise with this many times the variance."""
        p, q = self
        return Precision(p._replace(beta=p.beta * factor), q._replace(beta=q.beta * factor))


class Moments(NamedTuple):
    """What the noise's updates need of q(x)."""

    mean: Tensor
    variance: Tensor
    spread: Tensor  # of that variance over the frequencies, with a mean of 1


class Noise(NamedTuple):
    pixels: Precision
    frequencies: Precision

    @staticmethod
    def of_profile(profile: NoiseProfile) -> "Noise":
        return Noise(
            Precision.around(profile.level.square() + 1e-24, GAUSSIAN),
            Precision.around(profile.power().clamp(min=power.FLOOR), PEAKED),
        )

    def moments(self, mean: Tensor, variance: Tensor) -> Moments:
        share = _share(variance, self.pixels)
        return Moments(mean, variance, power.of_error(mean, self.frequencies.variance, share))

    def updated(self, y: Tensor, x: Moments, first: "Noise", alpha: float) -> "Noise":
        """Phi at each pixel and each frequency, in turn. `first` is the whole picture's noise."""
        r = elbo.squared_error(y, x.mean, x.variance) / power.overall(self.frequencies.variance)
        if not _is_heavy_tailed(r / wide_blur(r, BINS // 2), alpha):
            return self._with_pixels(first.pixels, y, x, first)
        noise, pool = self, partial(_by_brightness, _bins(x.mean))
        for _ in range(ROUNDS):
            typical = _rate(r, noise.pixels.typical, alpha, pool).minimum(first.pixels.typical)
            noise = noise._with_pixels(Precision.around(typical, alpha).given(r), y, x, first)
        return noise

    def without_outliers(self, y: Tensor, mean: Tensor) -> Tensor:
        """y, with its impulses, lines and peaks brought down to the typical noise."""
        y, level = self.without_impulses(y, mean), self.pixels.typical.sqrt()
        return annealed(y, mean, level, self.frequencies.observed, self.frequencies.typical)

    def without_impulses(self, y: Tensor, mean: Tensor) -> Tensor:
        """y, with each pixel's noise brought down to the typical variance."""
        return mean.lerp(y, (self.pixels.typical / self.pixels.variance).clamp(max=1))

    def _with_pixels(self, pixels: Precision, y: Tensor, x: Moments, first: "Noise") -> "Noise":
        spectrum = _expected_power(y, x, pixels)
        start = first.frequencies.typical * first.pixels.typical.mean() / pixels.typical.mean()
        typical = _rate(spectrum, self.frequencies.typical, PEAKED, power.smoothed)
        typical = start.clamp(typical / RATE_ERROR, typical * RATE_ERROR)
        typical = typical.minimum(RATE_ERROR**2 * start)
        frequencies = Precision.around(typical, PEAKED).given(spectrum)
        scale = power.overall(typical)
        return Noise(pixels.times(scale), frequencies.times(1 / scale))

    def terms(self, y: Tensor, x: Moments) -> dict[str, Tensor]:
        """L1 and L3. A frequency counts once for brightness, and twice for colour."""
        counts = y.new_tensor([1, y.shape[1] - 1]).view(2, 1, 1)
        frequencies, pixels = self.frequencies.q._replace(pi=counts), self.pixels.q
        stretch = (pixels.beta.log() - pixels.alpha.digamma()).sum() / 2
        divergence = elbo.precision_term(pixels, self.pixels.p)
        return {
            "L1": elbo.likelihood_term(_expected_power(y, x, self.pixels), frequencies) + stretch,
            "L3": elbo.precision_term(frequencies, self.frequencies.p) + divergence,
        }

    def distance(self, other: "Noise") -> Tensor:
        """The share of the variance that differs by more than `RATE_ERROR` allows."""
        shares = []
        for ours, theirs in ((a.variance, b.variance) for a, b in zip(self, other, strict=True)):
            gap = theirs - theirs.clamp(ours / RATE_ERROR, ours * RATE_ERROR)
            shares.append(gap.abs().mean() / ours.mean())
        return shares[0] + shares[1]

    def cost(self, y: Tensor, x: Moments) -> Tensor:
        return torch.stack(list(self.terms(y, x).values())).sum()


def _expected_power(y: Tensor, x: Moments, pixels: Precision) -> Tensor:
    """The periodogram of (y - x) sqrt(phi), averaged over q(x).

    The slowest changes are left out. There a prior mends a camera's bias, which is no noise.
    """
    # A place with next to no noise, such as a filled gap, says nothing of the spectrum.
    variance = pixels.variance.maximum(pixels.typical.median() / BINS)
    residual = power.in_stds(y - x.mean, variance.sqrt())
    unexplained = _share(x.variance, pixels) * x.spread
    return power.periodogram(residual - wide_blur(residual, BINS)) + unexplained + power.FLOOR


def _share(variance: Tensor, pixels: Precision) -> Tensor:
    return (variance / pixels.variance).clamp(max=1).mean()


def _rate(r: Tensor, typical: Tensor, alpha: float, pool: updates.Pool) -> Tensor:
    """`typical`, times the factor that is best among the values that `pool` averages together."""
    fit = Precision.around(torch.ones_like(r), alpha)
    for _ in range(ROUNDS):
        fit = fit.given(r / typical)
        fit = fit._replace(p=updates.rate(fit.q, fit.p, pool))
    return typical * fit.typical


def _is_heavy_tailed(r: Tensor, alpha: float) -> bool:
    """Whether these squared errors are likelier under Student's t than under a Gaussian."""
    # Only large errors are evidence: a run of zeros is a place without noise.
    r, costs = r.flatten()[:: r.numel() // 2**14 | 1].clamp(min=1 / BINS), []
    for shape, start in ((alpha, r.median()), (GAUSSIAN, r.mean())):
        p, q = Precision.around(_rate(r, start, shape, torch.mean), shape).given(r)
        costs.append(elbo.likelihood_term(r, q) + elbo.precision_term(q, p))
    return bool(costs[0] < costs[1])


def _bins(mean: Tensor) -> Tensor:
    """For each value, its channel and its rank in brightness, as one number."""
    planes = mean[0].flatten(1)
    ranks = torch.linspace(0, 1, BINS + 1)[1:-1].to(mean)
    edges = planes[:, :: planes.shape[1] // 4096 | 1].quantile(ranks, 1).T.contiguous()
    firsts = BINS * torch.arange(len(planes), device=mean.device)[:, None]
    return (torch.searchsorted(edges, planes.contiguous()) + firsts).flatten()


def _by_brightness(bins: Tensor, values: Tensor) -> Tensor:
    members = torch.bincount(bins).clamp(min=1)
    return (torch.bincount(bins, values.flatten()) / members)[bins].view_as(values)
