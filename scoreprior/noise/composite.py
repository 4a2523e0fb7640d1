"""Noise models built around another one."""

from dataclasses import dataclass

from numpy.typing import ArrayLike
from torch import Generator, Tensor

from scoreprior.noise import kernels
from scoreprior.noise.base import NoiseModel, normal_like, require


@dataclass(frozen=True)
class Filtered(NoiseModel):
    """y = A inner(x): the signal and its noise are both convolved with an invertible `kernel`."""

    inner: NoiseModel
    kernel: ArrayLike

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel", kernels.as_kernel(self.kernel))

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        return kernels.apply(self.kernel, self.inner.sample(x, generator))

    def unbias(self, y: Tensor) -> Tensor:
        return self.inner.unbias(kernels.apply(self.kernel, y, inverse=True))

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.inner.covariance(x)


@dataclass(frozen=True)
class PlusGaussian(NoiseModel):
    """y = inner(x) + sigma n: white Gaussian noise comes last."""

    inner: NoiseModel
    sigma: float

    def __post_init__(self) -> None:
        require("sigma", self.sigma)

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        return self.inner.sample(x, generator) + self.sigma * normal_like(x, generator)

    def unbias(self, y: Tensor) -> Tensor:
        return self.inner.unbias(y)

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        variance, covariance = self.inner.covariance(x)
        own, shared = kernels.autocovariance(self.unbias(self.sigma * kernels.impulse()))
        return variance + own, covariance + shared
