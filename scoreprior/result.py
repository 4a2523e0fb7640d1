"""What `denoise` returns."""

from functools import cached_property
from typing import Any

from torch import Tensor

from scoreprior.images.arrays import Canvas
from scoreprior.noise import NoiseModel
from scoreprior.observation import Observation


class Result:
    """Arrays for an array, and tensors on the same device for a tensor."""

    def __init__(
        self,
        canvas: Canvas,
        seen: Observation,
        mean: Tensor,
        std: Tensor | None,
        strength: float,
        bounded: bool,
        score: Tensor | None = None,
    ) -> None:
        self._canvas, self._seen, self._mean, self._score = canvas, seen, mean, score
        self._std = std
        self.image: Any = canvas.image(mean, strength, bounded)
        """The denoised image, with the shape, type and units of the input."""

    @cached_property
    def std(self) -> Any:
        """The posterior std of each value, in float32. None from a learned score."""
        return None if self._std is None else self._canvas.floats(self._std * self._canvas.scale)

    @cached_property
    def noise(self) -> NoiseModel:
        """The noise model that was given, or else the one that best explains what was removed."""
        if self._seen.noise is None:
            assert self._std is not None
            self._seen = self._seen.explained(self._mean, self._std)
        assert self._seen.noise is not None
        return self._seen.noise

    @cached_property
    def score(self) -> Any:
        """grad log p(y), in float32, per unit of the image.

        A learned score gives it directly. Otherwise it is the noise's `likelihood_score` at the
        posterior mean: exact for Gaussian noise of fixed covariance, and else a first-order guess.
        """
        _ = self.noise
        score = self._seen.score(self._mean) if self._score is None else self._score
        return self._canvas.floats(score.float())
