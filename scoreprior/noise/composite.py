"""Noise models built around another one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor

from scoreprior.noise import kernels
from scoreprior.noise.base import NoiseModel, normal_like, require
from scoreprior.noise.response import Response, measure_up_to
from scoreprior.noise.solvers import conjugate_gradients, newton


@dataclass(frozen=True)
class _Around(NoiseModel):
    inner: NoiseModel

    @property
    def signed(self) -> bool:
        return self.inner.signed

    @property
    def quantum(self) -> float:
        return self.inner.quantum

    @property
    def linear(self) -> bool:
        return self.inner.linear

    def from_mean(self, mean: Tensor) -> Tensor:
        return self.inner.from_mean(mean)

    def with_maps(self, change: Callable[[Tensor], Tensor]) -> NoiseModel:
        return replace(self, inner=self.inner.with_maps(change))


@dataclass(frozen=True)
class Filtered(_Around):
    """y = A inner(x): the signal and its noise are both convolved with an invertible `kernel`."""

    inner: NoiseModel
    kernel: ArrayLike

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel", kernels.as_kernel(self.kernel))

    @property
    def smooth(self) -> bool:
        return self.inner.smooth

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        return kernels.apply(self.kernel, self.inner.sample(x, generator))

    def likelihood_score(self, x: Tensor, y: Tensor) -> Tensor:
        """f(x, y) = A^-T f_inner(x, A^-1 y) (1.11)."""
        inner = self.inner.likelihood_score(x, kernels.apply(self.kernel, y, inverse=True))
        return kernels.apply(self.kernel, inner, inverse=True, transpose=True)

    def finite_score(self, x: Tensor, y: Tensor) -> Tensor:
        inner = self.inner.finite_score(x, kernels.apply(self.kernel, y, inverse=True))
        return kernels.apply(self.kernel, inner, inverse=True, transpose=True)

    def invert(self, y: Tensor, score: Tensor) -> Tensor:
        """The inner solver, given A^-1 y and its score A^T s."""
        z = kernels.apply(self.kernel, y, inverse=True)
        return self.inner.invert(z, kernels.apply(self.kernel, score, transpose=True))

    def unbias(self, y: Tensor) -> Tensor:
        return self.inner.unbias(kernels.apply(self.kernel, y, inverse=True))

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.inner.covariance(x)


@dataclass(frozen=True)
class PlusGaussian(_Around):
    """y = inner(x) + sigma n: white Gaussian noise comes last."""

    inner: NoiseModel
    sigma: float
    smooth = True

    def __post_init__(self) -> None:
        require("sigma", self.sigma)

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        return self.inner.sample(x, generator) + self.sigma * normal_like(x, generator)

    def likelihood_score(self, x: Tensor, y: Tensor) -> Tensor:
        """The approximation 1.13: f(x, y) = f_inner(x, z), where z = y + sigma^2 f(x, y).

        That z is the mode of p(z | x, y). It is exact for Gaussian inner noise.
        """

        def residual(z: Tensor) -> Tensor:
            return z - y - self.sigma**2 * self.inner.likelihood_score(x, z)

        start = self.inner.sample(x, Generator(x.device).manual_seed(0))
        return (newton(residual, start, coupled=True) - y) / self.sigma**2

    def finite_score(self, x: Tensor, y: Tensor) -> Tensor:
        """That of a Gaussian with the same moments, since Newton's method crawls near black.

        With U the linear part of `unbias`, U y has mean x and covariance D + sigma^2 U U^T.
        """
        if self.signed:
            return super().finite_score(x, y)
        z, transposed = torch.func.vjp(self.unbias, y)[:2]
        forward = torch.func.vjp(lambda v: transposed(v)[0], y)[1]
        variance = self.inner.covariance(x.clamp(min=0))[0]

        def times(v: Tensor) -> Tensor:
            return variance * v + self.sigma**2 * forward(transposed(v)[0])[0]

        return transposed(conjugate_gradients(times, x - z))[0]

    def invert(self, y: Tensor, score: Tensor) -> Tensor:
        """Tweedie's formula takes off the Gaussian noise, and the inner solver the rest (1.13)."""
        return self.inner.invert(y + self.sigma**2 * score, score)

    def unbias(self, y: Tensor) -> Tensor:
        return self.inner.unbias(y)

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        variance, covariance = self.inner.covariance(x)
        # The second plane sets the range over which a sampled `unbias` is fitted.
        pulse = self.sigma * kernels.impulse()
        poked, _, calm = self.unbias(torch.stack([pulse, 0 * pulse + float(x.max()), 0 * pulse]))
        own, shared = kernels.autocovariance(poked - calm)
        return variance + own, covariance + shared


@dataclass(frozen=True)
class _Curved(_Around):
    """A user's model whose mean is no straight line in x, with that curve as measured."""

    response: Response = field(repr=False, compare=False)
    linear = False

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        return self.inner.sample(x, generator)

    def likelihood_score(self, x: Tensor, y: Tensor) -> Tensor:
        return self.inner.likelihood_score(x, y)

    def invert(self, y: Tensor, score: Tensor) -> Tensor:
        return self.inner.invert(y, score)

    def unbias(self, y: Tensor) -> Tensor:
        return y

    def from_mean(self, mean: Tensor) -> Tensor:
        return self.response.level_of(mean)

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.response.moments(x)

    def __repr__(self) -> str:
        return repr(self.inner)


def measured(model: NoiseModel, brightest: float) -> NoiseModel:
    """The model, knowing the curve of its mean up to this y, if only sampling can show that."""
    if isinstance(model, _Around):
        return replace(model, inner=measured(model.inner, brightest))
    if type(model).unbias is not NoiseModel.unbias:
        return model
    response = measure_up_to(model.sample, brightest)
    return model if response.line() else _Curved(model, response)
