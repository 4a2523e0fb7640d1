"""Gaussian, Gamma, Poisson and Rayleigh noise."""

import math
from dataclasses import dataclass

import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor

from scoreprior.noise import kernels
from scoreprior.noise.base import NoiseModel, normal_like, require


@dataclass(frozen=True)
class Gaussian(NoiseModel):
    """y = x + A((sigma + slope x) n), with n standard normal and A a convolution with `kernel`."""

    sigma: float
    slope: float = 0
    kernel: ArrayLike | None = None

    def __post_init__(self) -> None:
        require("slope", self.slope, or_equal=True)
        require("sigma", self.sigma, or_equal=self.slope > 0)
        if self.kernel is not None:
            object.__setattr__(self, "kernel", kernels.as_kernel(self.kernel))

    def std(self, x: Tensor) -> Tensor:
        """The noise's std before the kernel."""
        return self.sigma + self.slope * x.clamp(min=0)

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        return x + kernels.apply(self.kernel, self.std(x) * normal_like(x, generator))

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        own, shared = kernels.autocovariance(kernels.apply(self.kernel, kernels.impulse()))
        variance = self.std(x).square()
        return own * variance, shared * variance


@dataclass(frozen=True)
class Gamma(NoiseModel):
    """Speckle: y = x g, where g is Gamma-distributed with mean 1 and variance 1 / alpha."""

    alpha: float

    def __post_init__(self) -> None:
        require("alpha", self.alpha)

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        # torch.distributions.Gamma draws with this function too, but takes no generator.
        return x * torch._standard_gamma(torch.full_like(x, self.alpha), generator) / self.alpha

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return x.square() / self.alpha, torch.zeros_like(x)


@dataclass(frozen=True)
class Poisson(NoiseModel):
    """Photon noise: y = Poisson(rate x) / rate, so `rate` is photons per unit of the image."""

    rate: float

    def __post_init__(self) -> None:
        require("rate", self.rate)

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        return torch.poisson(self.rate * x, generator) / self.rate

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

    def unbias(self, y: Tensor) -> Tensor:
        return y / (1 + self.sigma * math.sqrt(math.pi / 2))

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return (2 - math.pi / 2) * self.unbias(self.sigma * x).square(), torch.zeros_like(x)
