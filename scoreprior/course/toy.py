"""A single pixel with a known prior, for which sums give the score and the posterior exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from scoreprior.noise import NoiseModel

Bump = tuple[float, float, float]


@dataclass(frozen=True)
class Toy:
    """A prior over grey levels from 1 to 300, seen through `noise`.

    The prior is a mixture of Gaussian `bumps`, each a (share, centre, width). Each method takes a
    1-D float64 tensor of noisy values y, and sums over `points` values of x.
    """

    noise: NoiseModel
    bumps: Sequence[Bump] = ((0.5, 70, 12), (0.5, 170, 20))
    points: int = 3000

    @property
    def x(self) -> Tensor:
        """The grid of clean values."""
        return torch.linspace(1, 300, self.points, dtype=torch.float64)

    @property
    def prior(self) -> Tensor:
        """The density p(x) on that grid."""
        return self._log_prior().exp() / self.x.diff()[0]

    def density(self, y: Tensor) -> Tensor:
        """p(y)."""
        return self._log_joint(y).logsumexp(1).exp()

    def score(self, y: Tensor) -> Tensor:
        """d/dy log p(y), as a central difference over one step of the grid."""
        step = self.x.diff()[0]
        above, below = (self._log_joint(y + h).logsumexp(1) for h in (step, -step))
        return (above - below) / (2 * step)

    def posterior(self, y: Tensor) -> Tensor:
        """The density p(x | y) on the grid: one row for each y."""
        return self._log_joint(y).softmax(1) / self.x.diff()[0]

    def expect(self, y: Tensor, function: Callable[[Tensor], Tensor] = lambda x: x) -> Tensor:
        """E[function(x) | y]. By default, the posterior mean."""
        weights = self._log_joint(y).softmax(1)
        return (weights * function(self.x)).where(weights > 0, 0).sum(1)

    def variance(self, y: Tensor) -> Tensor:
        """Var[x | y]."""
        return self.expect(y, torch.square) - self.expect(y) ** 2

    def estimate(self, y: Tensor) -> Tensor:
        """The noise model's inversion of the exact score."""
        return self.noise.invert(y[None], self.score(y)[None])[0]

    def _log_prior(self) -> Tensor:
        share, centre, width = torch.tensor(self.bumps, dtype=torch.float64).T[..., None]
        bumps = (share / width).log() - ((self.x - centre) / width) ** 2 / 2
        return bumps.logsumexp(0).log_softmax(0)

    def _log_joint(self, y: Tensor) -> Tensor:
        return self.noise.log_density(self.x, y[:, None]) + self._log_prior()
