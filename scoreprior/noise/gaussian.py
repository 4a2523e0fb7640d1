"""Gaussian noise of any level and spectrum. Numbers cite the supplement of Xie et al. (2023)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor, distributions

from scoreprior.noise import kernels
from scoreprior.noise.base import POWER_GRID, WIDEST, Unbiased, normal_like, require
from scoreprior.noise.response import look_up
from scoreprior.noise.solvers import fixed_point

MAX_KERNEL = 1024  # pixels a side: a larger one is folded onto this


@dataclass(frozen=True, eq=False, repr=False)
class Gaussian(Unbiased):
    """y = x + A((sigma + slope x) n), with n standard normal and A a convolution with `kernel`.

    `sigma` is a number, one for each channel, or a map: (H, W), or shaped like the image. `curve`
    holds pairs of a brightness and a factor, and multiplies the std by the line through them.
    """

    sigma: Any
    slope: float = 0
    kernel: ArrayLike | None = None
    curve: ArrayLike | None = None
    smooth = signed = True

    def __post_init__(self) -> None:
        require("slope", self.slope, or_zero=True)
        object.__setattr__(self, "sigma", _number_or_map(self.sigma, or_zero=self.slope > 0))
        if self.kernel is not None:
            object.__setattr__(self, "kernel", kernels.as_kernel(self.kernel, kernels.MIN_IN_NOISE))
        if self.curve is not None:
            object.__setattr__(self, "curve", _as_curve(self.curve))

    def __repr__(self) -> str:
        parts = [f"sigma={_summary(np.asarray(self.sigma))}"]
        parts += [f"slope={self.slope:.6g}"] if self.slope else []
        if self.kernel is not None:
            parts.append("kernel=<{} x {}>".format(*np.shape(self.kernel)))
        if self.curve is not None:
            factors = np.asarray(self.curve)[:, 1]
            parts.append(f"curve=<{factors.min():.2g} to {factors.max():.2g} times>")
        return f"Gaussian({', '.join(parts)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Gaussian) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[Any, ...]:
        sigma = np.asarray(self.sigma, float)
        return sigma.shape, sigma.tobytes(), self.slope, self.kernel, self.curve

    def with_maps(self, change: Callable[[Tensor], Tensor]) -> "Gaussian":
        if np.isscalar(self.sigma):
            return self
        return replace(self, sigma=change(torch.from_numpy(self.sigma)))

    def std(self, x: Tensor) -> Tensor:
        """The noise's std before the kernel."""
        sigma = self.sigma
        if not np.isscalar(sigma):
            sigma = torch.from_numpy(sigma).to(x)
            sigma = sigma.view(-1, 1, 1) if sigma.ndim == 1 else sigma
        std = sigma + self.slope * x.clamp(min=0)
        return std if self.curve is None else std * look_up(x, *np.asarray(self.curve).T)

    def sample(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        return x + kernels.apply(self.kernel, self.std(x) * normal_like(x, generator))

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        if self.kernel is not None:
            return super().log_density(x, y)
        return distributions.Normal(x, self.std(x)).log_prob(y)

    def likelihood_score(self, x: Tensor, y: Tensor) -> Tensor:
        """f = -Sigma(x)^-1 (y - x), where Sigma(x) = A diag(std(x)^2) A^T (1.4)."""
        white = kernels.apply(self.kernel, x - y, inverse=True) / self.std(x).square()
        return kernels.apply(self.kernel, white, inverse=True, transpose=True)

    def invert(self, y: Tensor, score: Tensor) -> Tensor:
        """The fixed point of x = y + Sigma(x) s. With no slope, that is Tweedie's formula."""
        pulled = kernels.apply(self.kernel, score, transpose=True)
        ceiling = y.max() + WIDEST * self.std(y.max()).max()

        def update(x: Tensor) -> Tensor:
            return y + kernels.apply(self.kernel, self.std(x.minimum(ceiling)).square() * pulled)

        return fixed_point(update, y)

    def covariance(self, x: Tensor) -> tuple[Tensor, Tensor]:
        taps = np.pad([[1.0]] if self.kernel is None else np.asarray(self.kernel), 1)
        own, shared = kernels.autocovariance(torch.tensor(taps))
        variance = self.std(x).square()
        return own * variance, shared * variance

    def power(self, mean: Tensor, shape: torch.Size) -> Tensor:
        if self.kernel is None:
            return super().power(mean, shape)
        size = [min(max(side, POWER_GRID), MAX_KERNEL) for side in shape]
        power = torch.fft.fft2(kernels.wrapped(self.kernel, torch.zeros(size))).abs().square()
        return power / power.mean()


def _number_or_map(sigma: Any, or_zero: bool) -> float | np.ndarray:
    values = np.array(sigma.numpy(force=True) if isinstance(sigma, Tensor) else sigma, float)
    if not values.size:
        raise ValueError("sigma is empty")
    require("sigma", float(values.max()), or_zero)
    require("sigma", float(values.min()), or_zero=True)
    return values if values.ndim else float(values)


def _as_curve(curve: ArrayLike) -> tuple[tuple[float, ...], ...]:
    points = np.asarray(curve, float)
    paired = points.ndim == 2 and points.shape[1] == 2 and len(points) > 0
    if not (paired and (np.diff(points[:, 0]) >= 0).all() and (points[:, 1] > 0).all()):
        raise ValueError("curve must hold (brightness, factor above 0) pairs, from dark to bright")
    return tuple(map(tuple, points.tolist()))


def _summary(values: np.ndarray) -> str:
    if not values.ndim:
        return f"{values:.6g}"
    if values.size <= 4:
        return "[" + ", ".join(f"{value:.4g}" for value in values.flat) + "]"
    return f"<{' x '.join(map(str, values.shape))} map, {values.min():.3g} to {values.max():.3g}>"
