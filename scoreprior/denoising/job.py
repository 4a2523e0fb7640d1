"""An image on its way through a method, a tile at a time."""

from collections import deque
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from scoreprior.denoising.result import Posterior, Result
from scoreprior.dvi.fast import CoordinateAscent
from scoreprior.dvi.paper import GradientDescent
from scoreprior.images.arrays import Bounds, Canvas, ChannelAxis
from scoreprior.images.devices import choose_device
from scoreprior.noise import NoiseModel
from scoreprior.noise.composite import measured
from scoreprior.noise.observation import Observation
from scoreprior.noise.profile import NoiseProfile
from scoreprior.noise.units import check_units
from scoreprior.priors.bundled.inference import infer_profile
from scoreprior.priors.bundled.score import Score
from scoreprior.priors.loading import PriorLike, as_prior
from scoreprior.priors.method import Method, Tile
from scoreprior.scores.solving import Inversion
from scoreprior.tweedie import Tweedie

Strength = float | tuple[float, float]
METHODS = {
    "tweedie": Tweedie(),
    "scoredvi": CoordinateAscent(),
    "scoredvi-paper": GradientDescent(),
}


class Job:
    """`denoise` in steps, for a caller who shows progress. The options are those of `denoise`."""

    def __init__(
        self,
        image: ArrayLike | Tensor,
        *,
        noise: NoiseModel | None = None,
        prior: PriorLike = None,
        method: str | Method = "tweedie",
        channel_axis: ChannelAxis = "auto",
        seed: int = 0,
        device: str | torch.device | None = None,
    ) -> None:
        self.canvas, self.observation = _observed(image, channel_axis, noise, device)
        self._noise, self._prior, self._seed = noise, as_prior(prior), seed
        self._method = _chosen(method, self._prior)
        self._solutions: dict[float, Solution] = {}

    @property
    def tiles(self) -> list[Tile]:
        return self._solution(1).tiles

    def run(self, tile: Tile) -> None:
        """Denoise one of `tiles`, unless that has been done."""
        self._solution(1).run(tile)

    def window(self, rows: slice, columns: slice, strength: Strength = 1.0) -> Any:
        """That part of the image, from its own tiles, without the last correction of brightness."""
        strengths = self._checked(strength)
        means = [self._solution(value).window(rows, columns) for value in strengths]
        return self._blended(self.canvas.cropped(rows, columns), means, strengths)

    def std(self, rows: slice, columns: slice, strength: Strength = 1.0) -> Any:
        """The posterior std in that part of the image."""
        solution = self._solution(self._checked(strength)[0])
        solution.window(rows, columns)
        std = solution.std[..., rows, columns] * self.canvas.scale
        return self.canvas.cropped(rows, columns).floats(std)

    def result(self, strength: Strength = 1.0) -> Result:
        """The whole result. The tiles that are left are run first."""
        strengths = self._checked(strength)
        posteriors = [self._solution(value).posterior for value in strengths]
        image = self._blended(self.canvas, [found.mean for found in posteriors], strengths)
        return Result(self.canvas, posteriors[0], self._noise, image)

    def forget_stronger(self) -> None:
        """Free the memory of the passes that were made for strengths above 1."""
        self._solutions = {1.0: self._solution(1)}

    def _solution(self, strength: float) -> "Solution":
        excess = max(strength, 1.0)
        if excess not in self._solutions:
            observation = replace(self.observation, excess=excess)
            self._solutions[excess] = Solution(self._method, observation, self._prior, self._seed)
        return self._solutions[excess]

    def _checked(self, strength: Strength) -> list[float]:
        """One strength, or two if brightness and colour differ."""
        values = list(strength) if isinstance(strength, tuple | list) else [strength] * 2
        if len(values) != 2 or not all(isinstance(v, Real) and 0 <= v <= 2 for v in values):
            raise ValueError(
                f"strength must be from 0 to 2, or a pair for brightness and colour, not {strength}"
            )
        return values if values[0] != values[1] and self.observation.y.shape[1] == 3 else values[:1]

    def _blended(self, canvas: Canvas, means: list[Tensor], strengths: list[float]) -> Any:
        known = self._solution(strengths[0]).observation.noise
        bounds: Bounds = "range" if known is None else "type" if known.signed else "positive"
        shares = [min(value, 1.0) for value in strengths]
        if len(means) == 1:
            return canvas.image(means[0], shares[0], bounds)
        y = canvas.batch.to(means[0])
        light, tint = (
            share * (mean.mean(1, keepdim=True) - y.mean(1, keepdim=True))
            for share, mean in zip(shares, means, strict=True)
        )
        blend = (means[1] - y).mul_(shares[1]).add_(y).add_(light - tint)
        return canvas.image(blend, 1.0, bounds)


class Solution:
    """The one tile loop, and what it has filled in so far."""

    def __init__(self, method: Method, observation: Observation, prior: Any, seed: int) -> None:
        self.method, self.observation, self.prior = (
            method,
            method.prepared(observation, prior),
            prior,
        )
        self.tiles = list(method.tiles(self.observation, prior, seed))
        self.mean, self.std = torch.empty_like(observation.y), torch.empty_like(observation.y)
        self.score: Tensor | None = None
        self.done: dict[Tile, NoiseProfile | None] = {}

    @torch.no_grad()
    def run(self, tile: Tile) -> None:
        if tile in self.done:
            return
        (last,) = deque(tile.estimates(), maxlen=1)
        tile.write(self.mean, last.mean)
        if last.std is not None:
            tile.write(self.std, last.std)
        self.done[tile], self.score = last.noise, last.score

    def window(self, rows: slice, columns: slice) -> Tensor:
        height, width = self.mean.shape[2:]
        for tile in self.tiles:
            if _overlap(rows, tile.rows, height) and _overlap(columns, tile.columns, width):
                self.run(tile)
        return self.mean[..., rows, columns]

    @cached_property
    def posterior(self) -> Posterior:
        for tile in self.tiles:
            self.run(tile)
        mean, std = self.method.finished(self.observation, self.mean, self.std)
        noises = {tile: noise for tile in self.tiles if (noise := self.done[tile]) is not None}
        return Posterior(self.observation, self.prior, mean, std, self.score, noises)


def _overlap(wanted: slice, core: slice, length: int) -> bool:
    start, stop, _ = wanted.indices(length)
    return start < core.stop and core.start < stop


def _chosen(method: str | Method, prior: Any) -> Method:
    found = METHODS.get(method) if isinstance(method, str) else method
    if not isinstance(found, Method):
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    # Inverting a learned score is Tweedie's formula, for noise other than Gaussian.
    return Inversion() if method == "tweedie" and isinstance(prior, Score) else found


def _observed(
    image: ArrayLike | Tensor,
    channel_axis: ChannelAxis,
    noise: NoiseModel | None,
    device: str | torch.device | None,
) -> tuple[Canvas, Observation]:
    """What a caller gave, checked and put on the device."""
    if not isinstance(noise, NoiseModel | None):
        raise ValueError(f"noise must be a noise model, such as Gaussian(25), not {noise!r}")
    chosen = choose_device(device)
    canvas = Canvas(image, channel_axis, chosen)
    units = canvas.offset, canvas.scale, canvas.white
    observation = Observation(canvas.batch.to(chosen), None, infer_profile, *units)
    if noise is None:
        return canvas, observation
    y = observation.in_units(observation.y)
    fitted = measured(noise.with_maps(canvas.as_batch), float(y.max()))
    check_units(fitted.evened(), y, canvas.whole_numbers)
    return canvas, replace(observation, noise=fitted)
