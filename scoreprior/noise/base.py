"""What every noise model provides, and what can be worked out from the first two methods."""

import math
import random
from abc import ABC, abstractmethod

import torch
from torch import Generator, Tensor

from scoreprior.noise import kernels
from scoreprior.noise.solvers import newton

LEVELS = 33
PATCH = 96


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
        """The affine map that undoes the noise's gain, offset and blur: its result has mean x."""
        levels, draws = self._draw_levels(y)
        gain, offset = _mean_line(levels, draws)
        return (y - offset) / gain

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The variance of `unbias(y)` given x, and its covariance between adjacent pixels."""
        levels, draws = self._draw_levels(x)
        errors = (draws - draws.mean((1, 2), keepdim=True)) / _mean_line(levels, draws)[0]
        table = torch.tensor([kernels.autocovariance(error / PATCH) for error in errors]).to(x)
        position = (x / float(levels[-1]) * (LEVELS - 1)).clamp(0, LEVELS - 1)
        below = position.long().clamp(max=LEVELS - 2)
        own, shared = (row[below].lerp(row[below + 1], position - below) for row in table.T)
        return own, shared

    def describe(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The std and neighbour correlation of the noise in `unbias(y)`, given a guess at x."""
        variance, covariance = self.covariance(x)
        return variance.sqrt(), covariance / variance.clamp(min=torch.finfo(variance.dtype).tiny)

    def _draw_levels(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Levels from 0 to the image's largest, and a noisy patch of each from the same seed."""
        levels = torch.linspace(0, float(image.abs().max()) or 1.0, LEVELS)
        patches = (level.repeat(PATCH, PATCH) for level in levels)
        return levels, torch.stack([self.sample(x, Generator().manual_seed(0)) for x in patches])


class Unbiased(NoiseModel):
    """Noise whose mean is x."""

    def unbias(self, y: Tensor) -> Tensor:
        return y


def _mean_line(levels: Tensor, draws: Tensor) -> tuple[float, float]:
    """The gain and offset of E[y | x], with values lost in sampling error taken as 1 and 0."""
    means, centred = draws.mean((1, 2)), levels - levels.mean()
    gain = float((centred * means).sum() / centred.square().sum())
    offset = float((means - gain * levels).mean())
    error = 4 * float(draws.std((1, 2)).max()) / PATCH
    if not (means - gain * levels - offset).abs().max() <= error + 0.01 * abs(gain) * levels[-1]:
        raise ValueError(
            "the noise's mean is not linear in x: give the model its own `unbias` and `covariance`"
        )
    return 1.0 if abs(gain - 1) * levels[-1] < error / 2 else gain, offset * (abs(offset) > error)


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
