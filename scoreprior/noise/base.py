"""What every noise model provides, and what can be worked out from the first two methods."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Generator, Tensor

from scoreprior.noise.response import measure, measure_up_to
from scoreprior.noise.solvers import newton

WIDEST = 6  # stds: how far from y a faulty score may push an estimate
POWER_SAMPLES, POWER_GRID = 200, 32


class NoiseModel(ABC):
    """A likelihood p(y | x) on (..., H, W) tensors, with parameters in the image's own units.

    A subclass writes `sample` and `likelihood_score`. The other methods then work numerically, and
    can be replaced by closed forms.
    """

    @property
    def smooth(self) -> bool:
        """Whether the density of y has no edge or lattice, as after Gaussian noise."""
        return False

    @property
    def signed(self) -> bool:
        """Whether x may be zero or negative."""
        return False

    @property
    def linear(self) -> bool:
        """Whether the mean of `unbias(y)` is x itself, and not some other increasing function."""
        return True

    @property
    def quantum(self) -> float:
        """What one photon adds to y, or 0 if nothing is counted."""
        return 0.0

    @abstractmethod
    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        """Draw a noisy y from the clean x."""

    @abstractmethod
    def likelihood_score(self, x: Tensor, y: Tensor) -> Tensor:
        """The papers' f(x, y) = grad_y log p(y | x). NaN where x cannot give y."""

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        """log p(y | x) at each pixel, where the pixels are independent. Only `Toy` needs it."""
        raise ValueError(f"{type(self).__name__} has no `log_density` for a single pixel")

    def invert(self, y: Tensor, score: Tensor) -> Tensor:
        """The x that solves f(x, y) = s(y). It estimates the clean image, as s(y) = E[f(x, y) | y].

        This default is Newton's method, for noise that is independent from pixel to pixel.
        """
        return newton(lambda x: self.likelihood_score(x, y) - score, self.unbias(y))

    def finite_score(self, x: Tensor, y: Tensor) -> Tensor:
        """`likelihood_score` for an estimate x, which may be one that cannot give y."""
        x = x if self.signed else x.clamp(min=1e-3 * float(x.abs().max()))
        return self.likelihood_score(x, y).nan_to_num(0, 0, 0)

    def unbias(self, y: Tensor) -> Tensor:
        """Undo the noise's gain, offset and blur. If it is `linear`, the result has mean x."""
        response = measure_up_to(self.sample, float(y.max()))
        if (line := response.line()) is None:
            return response.level_of(y)
        return (y - line[1]) / line[0]

    def from_mean(self, mean: Tensor) -> Tensor:
        """The x for which `unbias(y)` has this mean. A model that is not `linear` replaces this."""
        return mean

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The variance of `unbias(y)` given x, and its covariance between adjacent pixels."""
        response = measure(self.sample, float(x.abs().max()))
        gain = (response.line() or (1, 0))[0]
        variance, covariance = response.moments(x)
        return variance / gain**2, covariance / gain**2

    def describe(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The std and neighbour correlation of `unbias(y)`, given a guess x at its mean."""
        variance, covariance = self.covariance(self.from_mean(x))
        return variance.sqrt(), covariance / variance.clamp(min=torch.finfo(variance.dtype).tiny)

    def power(self, mean: Tensor, shape: torch.Size) -> Tensor:
        """The noise's power at the frequencies of this shape, with a mean of 1, on a flat image.

        This default measures it on samples of `unbias(y)`, on a coarser grid.
        """
        if not self.describe(mean.view(1, 1))[1].any():
            return torch.ones(POWER_GRID, POWER_GRID)
        x = self.from_mean(mean).repeat(POWER_SAMPLES, 1, POWER_GRID, POWER_GRID)
        drawn = self.unbias(self.sample(x, seeded("spectrum")))
        power = torch.fft.fft2(drawn - drawn.mean()).abs().square().mean((0, 1)) + 1e-30
        return power / power.mean()

    def with_maps(self, change: Callable[[Tensor], Tensor]) -> "NoiseModel":
        """This model, with `change` applied to any parameter that is a map and not a number."""
        return self

    def evened(self) -> "NoiseModel":
        """This model for an image of any shape: each map is replaced by its median."""
        return self.with_maps(lambda values: values[values > 0].median())


class Unbiased(NoiseModel):
    """Noise whose mean is x."""

    def unbias(self, y: Tensor) -> Tensor:
        return y


def require(name: str, value: float, or_zero: bool = False) -> None:
    """Refuse a parameter that is not positive."""
    if not (math.isfinite(value) and (value > 0 or (or_zero and value == 0))):
        bound = "0 or more" if or_zero else "greater than 0"
        raise ValueError(f"{name} must be finite and {bound}, not {value}")


def normal_like(x: Tensor, generator: Generator | None) -> Tensor:
    return torch.empty_like(x).normal_(generator=generator)


def seeded(purpose: str, seed: int = 0, device: torch.device | str = "cpu") -> Generator:
    """A generator unlike `manual_seed(seed)`, with which the caller may have drawn the noise."""
    return Generator(device).manual_seed(random.Random(f"{purpose} {seed}").getrandbits(63))
