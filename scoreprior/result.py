"""What `denoise` returns."""

from functools import cached_property
from typing import Any, NamedTuple

from torch import Tensor

from scoreprior.images.arrays import Canvas
from scoreprior.noise import NoiseModel
from scoreprior.observation import Observation


class Posterior(NamedTuple):
    """What a method found, on the scale of `seen.y`. A learned score gives a score and no std."""

    seen: Observation
    mean: Tensor
    std: Tensor | None
    score: Tensor | None = None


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
        std = self._posterior.std
        return None if std is None else self._canvas.floats(std * self._canvas.scale)

    @cached_property
    def noise(self) -> NoiseModel:
        """The noise model that was given, or else the one that was inferred and removed."""
        assert self._explained.noise is not None
        return self._given or self._explained.noise.with_maps(self._canvas.in_layout)

    @cached_property
    def score(self) -> Any:
        """grad log p(y), in float32, per unit of the image.

        A learned score gives it directly. Otherwise it is the noise's `likelihood_score` at the
        posterior mean: exact for Gaussian noise of fixed covariance, and else a first-order guess.
        """
        _, mean, _, learned = self._posterior
        score = self._explained.score(mean) if learned is None else learned
        return self._canvas.floats(score.float())

    @cached_property
    def _explained(self) -> Observation:
        seen, mean = self._posterior[:2]
        return seen if seen.noise else seen.explained(mean)
