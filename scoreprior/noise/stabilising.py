"""The variance-stabilising transform of any noise model, for denoisers that know only one std."""

import numpy as np
import torch
from torch import Tensor

from scoreprior.noise.base import NoiseModel
from scoreprior.noise.response import look_up

LEVELS = 1024


class Stabiliser:
    """T(z) = the integral of dz / std(z), over the range of z = `noise.unbias(y)`.

    The noise in T(z) has a std near 1. For Poisson noise T is a square root, and for Gamma a log.
    The std is held above `floor` times its typical value, so that black does not fill T's range.
    """

    def __init__(self, noise: NoiseModel, z: Tensor, floor: float = 0.25) -> None:
        noise, low, high = noise.evened(), float(z.min()), float(z.max())
        typical, neighbours = noise.describe(z.abs().mean().cpu().double().view(1, 1))
        least = floor * float(typical) or 1.0
        levels = torch.linspace(low - least, high + least, LEVELS, dtype=torch.float64)
        std = noise.describe(levels.clamp(min=0)[None])[0][0]
        self.neighbours = float(neighbours)
        """The noise's correlation between adjacent pixels."""
        self._levels, self._std = levels.numpy(), std.numpy()
        self._table = np.cumsum(np.gradient(self._levels) / self._std.clip(min=least))

    def forward(self, z: Tensor) -> Tensor:
        return look_up(z, self._levels, self._table)

    def inverse(self, t: Tensor) -> Tensor:
        """The x for which E[T(z) | x] = t, since that mean is what a denoiser returns."""
        room = np.minimum(self._levels - self._levels[0], self._levels[-1] - self._levels)
        step = np.minimum(self._std, room)
        either = [np.interp(self._levels + s, self._levels, self._table) for s in (-step, step)]
        return look_up(t, np.mean(either, 0), self._levels)
