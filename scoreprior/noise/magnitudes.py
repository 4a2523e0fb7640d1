"""The noise in the magnitude of a complex image: MRI, radar and ultrasound."""

import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, special

from scoreprior.noise.base import NoiseModel, normal_like, require
from scoreprior.noise.families import Gamma
from scoreprior.noise.response import look_up

GAUSSIAN_ABOVE = 30  # sigmas: there the mean is sqrt(x^2 + sigma^2), to six digits


@dataclass(frozen=True)
class Rician(NoiseModel):
    """y = |x + sigma (n + i m)|, as in MRI. Its mean has a floor of 1.25 sigma where x is 0."""

    sigma: float
    linear = False

    def __post_init__(self) -> None:
        require("sigma", self.sigma)

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        real, imaginary = (self.sigma * normal_like(x, generator) for _ in "ri")
        return (x + real).hypot(imaginary)

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        v = self.sigma**2
        return (y / v * special.i0e(x * y / v)).log() - (y - x).square() / (2 * v)

    def likelihood_score(self, x: Tensor, y: Tensor) -> Tensor:
        """f = 1 / y + (x I1(z) / I0(z) - y) / sigma^2, where z = x y / sigma^2."""
        z = x * y / self.sigma**2
        f = 1 / y + (x * special.i1e(z) / special.i0e(z) - y) / self.sigma**2
        return f.where((x >= 0) & (y > 0), torch.nan)

    def unbias(self, y: Tensor) -> Tensor:
        return y

    def from_mean(self, mean: Tensor) -> Tensor:
        ratios, means = _rician_table()
        near = self.sigma * look_up(mean / self.sigma, means, ratios.square()).sqrt()
        far = mean * (1 - (self.sigma / mean).square()).sqrt()
        return near.where(mean < self.sigma * float(means[-1]), far)

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        ratios, means = _rician_table()
        variance = look_up(x / self.sigma, ratios, 2 + ratios.square() - means.square())
        return self.sigma**2 * variance, torch.zeros_like(x)


@dataclass(frozen=True)
class Nakagami(NoiseModel):
    """Amplitude speckle: y = x sqrt(g), where g is the intensity speckle `Gamma(looks)`."""

    looks: float

    def __post_init__(self) -> None:
        require("looks", self.looks)

    @property
    def gain(self) -> float:
        """E[y] / x."""
        return math.exp(math.lgamma(self.looks + 0.5) - math.lgamma(self.looks)) / self.looks**0.5

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        return x * Gamma(self.looks).sample(torch.ones_like(x), generator).sqrt()

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        return Gamma(self.looks).log_density(x.square(), y.square()) + (2 * y).log()

    def likelihood_score(self, x: Tensor, y: Tensor) -> Tensor:
        """f = (2 looks - 1) / y - 2 looks y / x^2."""
        f = (2 * self.looks - 1) / y - 2 * self.looks * y / x.square()
        return f.where((x > 0) & (y > 0), torch.nan)

    def unbias(self, y: Tensor) -> Tensor:
        return y / self.gain

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return x.square() * (self.gain**-2 - 1), torch.zeros_like(x)


def _rician_table() -> tuple[Tensor, Tensor]:
    """x, and E[y | x], for a sigma of 1."""
    ratios = torch.linspace(0, GAUSSIAN_ABOVE, 3000, dtype=torch.float64)
    t = ratios.square() / 4
    return ratios, math.sqrt(math.pi / 2) * ((1 + 2 * t) * special.i0e(t) + 2 * t * special.i1e(t))
