"""A noise model's mean and variance at each level of x, measured by sampling it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from scoreprior.noise import kernels

Sampler = Callable[[Tensor, Generator], Tensor]
LEVELS = 49
PATCH = 96
MAX_DOUBLINGS = 60


class Response(NamedTuple):
    """The moments of y at each of `levels`. `covariance` is that of adjacent pixels."""

    levels: Tensor
    mean: Tensor
    variance: Tensor
    covariance: Tensor

    def line(self) -> tuple[float, float] | None:
        """The gain and offset of the mean, or None if it is no straight line.

        A gain or an offset that is lost in the sampling error is taken as 1 or 0.
        """
        levels, mean = self.levels.numpy(), self.mean.numpy()
        error = 4 * self.variance.sqrt().numpy() / PATCH + 1e-4 * np.ptp(mean) + 1e-300
        if (abs(mean - levels) <= error).all():
            return 1.0, 0.0
        gain, offset = np.polyfit(levels, mean, 1, w=error.min() / error)
        if not (abs(mean - gain * levels - offset) <= error).all():
            return None
        return float(gain), float(offset * (abs(offset) > error[0]))

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return look_up(x, self.levels, self.variance), look_up(x, self.levels, self.covariance)

    def level_of(self, mean: Tensor) -> Tensor:
        """The x that has this mean."""
        return look_up(mean, self.mean.cummax(0).values, self.levels)


def measure(sample: Sampler, top: float) -> Response:
    """For x from 0 to `top`, most finely near 0, where noise floors and roots bend the mean."""
    levels = torch.linspace(0, 1, LEVELS) ** 2.5 * (top or 1.0)
    rows = []
    for level in levels:
        draws = _draw(sample, float(level))
        rows.append([level, draws.mean(), *kernels.autocovariance((draws - draws.mean()) / PATCH)])
    table = torch.tensor(rows, dtype=torch.float64)
    return Response(*table[table.isfinite().all(1)].T)


def measure_up_to(sample: Sampler, y: float) -> Response:
    """For x from 0 to where the mean reaches `y`, or stops growing."""
    top, mean = abs(y) or 1.0, lambda level: float(_draw(sample, level).mean())
    for _ in range(MAX_DOUBLINGS):
        if mean(top / 2) > y > mean(0):
            top /= 2
        elif mean(top) < y and mean(2 * top) - mean(top) > 1e-3 * abs(y):
            top *= 2
        else:
            break
    response = measure(sample, top)
    if not response.mean[-1] > response.mean[0] and response.line() is None:
        raise ValueError("the noise's mean must grow with x, or x cannot be told from it")
    return response


def look_up(x: Tensor, keys: Tensor | np.ndarray, values: Tensor | np.ndarray) -> Tensor:
    """Linear interpolation in a table, held at its ends."""
    return torch.from_numpy(np.asarray(np.interp(x.numpy(force=True), keys, values))).to(x)


def _draw(sample: Sampler, level: float) -> Tensor:
    """The same seed at each level, so that the table is smooth."""
    return sample(torch.full((PATCH, PATCH), level), Generator().manual_seed(0)).double()
