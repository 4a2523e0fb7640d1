"""Exponential families, whose inversion is Noise2Score (Table 1 of Xie et al., 2023)."""

from abc import abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from scoreprior.noise.base import NoiseModel


class ExponentialFamily(NoiseModel):
    """p(y | x) = b(y) exp(H(x) T(y) - a(x)) at each pixel. A subclass also writes `sample`."""

    @abstractmethod
    def H(self, x: Tensor) -> Tensor:
        """The natural parameter."""

    @abstractmethod
    def H_inverse(self, natural: Tensor) -> Tensor:
        """The x with this natural parameter."""

    @abstractmethod
    def T(self, y: Tensor) -> Tensor:
        """The sufficient statistic."""

    @abstractmethod
    def log_b(self, y: Tensor) -> Tensor:
        """The logarithm of the base measure."""

    def likelihood_score(self, x: Tensor, y: Tensor) -> Tensor:
        """f = (log b)'(y) + T'(y) H(x) (1.1)."""
        return _slope(self.log_b, y) + _slope(self.T, y) * self.H(x)

    def invert(self, y: Tensor, score: Tensor) -> Tensor:
        """f is linear in H(x), so this is exactly H^-1(E[H(x) | y])."""
        return self.H_inverse((score - _slope(self.log_b, y)) / _slope(self.T, y))


def _slope(function: Callable[[Tensor], Tensor], y: Tensor) -> Tensor:
    return torch.func.grad(lambda at: function(at).sum())(y)
