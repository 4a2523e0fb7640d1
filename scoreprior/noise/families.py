"""Gamma, Poisson and Rayleigh noise. Numbers cite the supplement of Xie et al. (2023)."""

import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, distributions

from scoreprior.noise.base import WIDEST, NoiseModel, Unbiased, normal_like, require
from scoreprior.noise.solvers import fixed_point


@dataclass(frozen=True)
class Gamma(Unbiased):
    """Speckle: y = x g, where g is Gamma-distributed with mean 1 and variance 1 / alpha."""

    alpha: float

    def __post_init__(self) -> None:
        require("alpha", self.alpha)

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        # torch.distributions.Gamma draws with this function too, but takes no generator.
        return x * torch._standard_gamma(torch.full_like(x, self.alpha), generator) / self.alpha

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        return distributions.Gamma(self.alpha, self.alpha / x).log_prob(y)

    def likelihood_score(self, x: Tensor, y: Tensor) -> Tensor:
        """f = (alpha - 1) / y - alpha / x (1.5)."""
        return ((self.alpha - 1) / y - self.alpha / x).where((x > 0) & (y > 0), torch.nan)

    def invert(self, y: Tensor, score: Tensor) -> Tensor:
        """x = alpha y / (alpha - 1 - y s) (1.6): the harmonic mean, kept off its pole."""
        y = y.clamp(min=0)
        least = self.alpha * math.exp(-WIDEST / math.sqrt(self.alpha))
        return self.alpha * y / (self.alpha - 1 - y * score).clamp(min=least)

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return x.square() / self.alpha, torch.zeros_like(x)


@dataclass(frozen=True)
class Poisson(Unbiased):
    """Photon noise: y = Poisson(rate x) / rate, so `rate` is photons per unit of the image.

    The slope of log k! is taken as log(k + 1/2), as in the paper, or as digamma(k + 1) if `exact`.
    """

    rate: float
    exact: bool = False

    def __post_init__(self) -> None:
        require("rate", self.rate)

    @property
    def quantum(self) -> float:
        return 1 / self.rate

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        return torch.poisson(self.rate * x, generator) / self.rate

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        """With the Gamma function for the factorial, between whole counts."""
        counts = distributions.Poisson(self.rate * x, validate_args=False)
        return counts.log_prob(self.rate * y) + math.log(self.rate)

    def likelihood_score(self, x: Tensor, y: Tensor) -> Tensor:
        """f = rate (log(rate x) - d/dk log k!), at the count k = rate y (1.7)."""
        return self.rate * ((self.rate * x).log() - self._log_factorial_slope(self.rate * y))

    def invert(self, y: Tensor, score: Tensor) -> Tensor:
        """x = exp(d/dk log k! + s / rate) / rate (1.8): the posterior's geometric mean."""
        counts = (self.rate * y).clamp(min=0)
        most = counts + WIDEST * (counts + WIDEST).sqrt()
        return (self._log_factorial_slope(counts) + score / self.rate).exp().minimum(
            most
        ) / self.rate

    def _log_factorial_slope(self, counts: Tensor) -> Tensor:
        if self.exact:
            return (counts + 1).digamma().where(counts > -1, torch.nan)
        return (counts + 0.5).log()

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return x.clamp(min=0) / self.rate, torch.zeros_like(x)


@dataclass(frozen=True)
class Rayleigh(NoiseModel):
    """y = x (1 + r), where r is Rayleigh-distributed with scale `sigma`."""

    sigma: float

    def __post_init__(self) -> None:
        require("sigma", self.sigma)

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        return x * (1 + self.sigma * normal_like(x, generator).hypot(normal_like(x, generator)))

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        excess, scale = (y - x).clamp(min=1e-30), self.sigma * x
        return ((excess / scale**2).log() - (excess / scale) ** 2 / 2).where(y > x, -torch.inf)

    def likelihood_score(self, x: Tensor, y: Tensor) -> Tensor:
        """f = 1 / (y - x) - (y - x) / (sigma x)^2 (1.9)."""
        f = 1 / (y - x) - (y - x) / (self.sigma * x).square()
        return f.where((x > 0) & (y > x), torch.nan)

    def invert(self, y: Tensor, score: Tensor) -> Tensor:
        """Algorithm 3 (1.10), a contraction in log x, run until it settles.

        With r = y / x - 1, f = s reads r^2 + c r = sigma^2, where c = sigma^2 s x.
        """
        y = y.clamp(min=0)

        def update(x: Tensor) -> Tensor:
            c = self.sigma**2 * score * x
            return y / (1 + ((c.square() + 4 * self.sigma**2).sqrt() - c) / 2)

        return fixed_point(update, y)

    def finite_score(self, x: Tensor, y: Tensor) -> Tensor:
        return super().finite_score(x.minimum(y / (1 + self.sigma / 5)), y)  # r's 2% quantile

    def unbias(self, y: Tensor) -> Tensor:
        return y / (1 + self.sigma * math.sqrt(math.pi / 2))

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return (2 - math.pi / 2) * self.unbias(self.sigma * x).square(), torch.zeros_like(x)
