"""What every noise model provides."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Generator, Tensor

from scoreprior.filters import blur


class NoiseModel(ABC):
    """A likelihood p(y | x) on (..., H, W) tensors, with parameters in the image's own units."""

    @abstractmethod
    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        """Draw a noisy y from the clean x."""

    def unbias(self, y: Tensor) -> Tensor:
        """The linear map that undoes the noise's gain and blur: its result has mean x."""
        return y

    @abstractmethod
    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The variance of `unbias(y)` given x, and its covariance between adjacent pixels."""

    def describe(self, unbiased: Tensor) -> tuple[Tensor, Tensor]:
        """The std and neighbour correlation of the noise in `unbias(y)`, taking its blur for x."""
        variance, covariance = self.covariance(blur(unbiased, 1.0))
        return variance.sqrt(), covariance / variance.clamp(min=torch.finfo(variance.dtype).tiny)


def require(name: str, value: float, above: float = 0, or_equal: bool = False) -> None:
    """Refuse a parameter that is out of range."""
    if not (math.isfinite(value) and (value > above or (or_equal and value == above))):
        bound = f"{above} or more" if or_equal else f"greater than {above}"
        raise ValueError(f"{name} must be finite and {bound}, not {value}")


def normal_like(x: Tensor, generator: Generator | None) -> Tensor:
    return torch.empty_like(x).normal_(generator=generator)
