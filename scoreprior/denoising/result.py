"""What `denoise` returns."""

from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from scoreprior import tweedie
from scoreprior.images.arrays import Canvas
from scoreprior.noise import NoiseModel
from scoreprior.noise.base import seeded
from scoreprior.noise.estimation import estimate
from scoreprior.noise.observation import Observation
from scoreprior.noise.profile import NoiseProfile
from scoreprior.priors.method import Tile


class Posterior(NamedTuple):
    """What a method found, on the scale of `observation.y`. A learned score has no std."""

    observation: Observation
    prior: Any
    mean: Tensor
    std: Tensor
    score: Tensor | None
    noises: dict[Tile, NoiseProfile]


class Result:
    """Arrays for an array, and tensors on the same device for a tensor."""

    def __init__(
        self, canvas: Canvas, posterior: Posterior, given: NoiseModel | None, image: Any
    ) -> None:
        self._canvas, self._posterior, self._given = canvas, posterior, given
        self.image: Any = image
        """The denoised image, with the shape, type and units of the input."""

    @cached_property
    def std(self) -> Any:
        """The posterior std of each value, in float32. None from a learned score."""
        if self._posterior.score is not None:
            return None
        return self._canvas.floats(self._posterior.std * self._canvas.scale)

    @cached_property
    def noise(self) -> NoiseModel:
        """The noise model that was given, or else the one that was inferred and removed."""
        return self._given or self._model.with_maps(self._canvas.in_layout)

    @cached_property
    def score(self) -> Any:
        """grad log p(y), in float32, per unit of the image.

        A learned score gives it directly. Otherwise it is the noise's `likelihood_score` at the
        posterior mean: exact for Gaussian noise of fixed covariance, and else a first-order guess.
        """
        observation, score = self._posterior.observation, self._posterior.score
        if score is None:
            x, y = map(observation.in_units, (self._posterior.mean, observation.y))
            score = self._model.finite_score(x, y)
        return self._canvas.floats(score.float())

    @torch.no_grad()
    def sample(self, n: int = 1, seed: int = 0) -> Any:
        """`n` draws from the posterior, stacked on a new first axis, in the image's units.

        They are floats, and fill in missing values. Each costs eight passes of the prior.
        """
        if not (isinstance(n, Integral) and n > 0):
            raise ValueError(f"n must be a whole number above 0, not {n!r}")
        if self._posterior.score is not None:
            raise ValueError("a learned score knows one noise only, so it cannot draw; use a prior")
        generator = seeded("posterior", seed, self._posterior.mean.device)
        draws = [self._canvas.everywhere(self._draw(generator)) for _ in range(n)]
        return (torch.stack if isinstance(draws[0], Tensor) else np.stack)(draws)

    def _draw(self, generator: Generator) -> Tensor:
        observation, prior, mean, std, _, noises = self._posterior
        drawn, y, missing = torch.empty_like(mean), observation.unbiased, self._canvas.missing()
        for tile, noise in noises.items():
            pages, channels = tile.place
            channels = slice(channels.start, (channels.start or 0) + noise.level.shape[1])
            at = pages, channels, tile.down.window, tile.across.window
            if observation.noise is None or observation.noise.linear:
                start = mean[at], std[at]
            else:  # the result is of x, and the prior works on the mean of y
                start = prior.given(y[at], noise)
            gaps = None if missing is None else missing[at].to(y.device)
            tile.write(drawn, tweedie.draw(prior, y[at], noise, start, gaps, generator))
        return observation.as_clean(drawn)

    @cached_property
    def _model(self) -> NoiseModel:
        observation, _, mean, _, _, noises = self._posterior
        if observation.noise is not None:
            return observation.noise
        level = torch.empty_like(mean)
        for tile, noise in noises.items():
            tile.write(level, noise.level / observation.excess)
        power = next(iter(noises.values())).exact_power
        return estimate(observation, mean, level, power)
