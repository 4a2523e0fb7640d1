"""ScoreDVI as callers see it: each optimiser, with the state after each of its steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from scoreprior.denoising.job import Job
from scoreprior.dvi.fast import CoordinateAscent
from scoreprior.dvi.optimiser import Optimiser, Step
from scoreprior.dvi.paper import GradientDescent
from scoreprior.images.arrays import ChannelAxis
from scoreprior.noise import NoiseModel
from scoreprior.priors.loading import PriorLike
from scoreprior.priors.method import Tile


@dataclass(frozen=True, eq=False)
class State:
    """One step of inference. Maps are floats, in the layout and units of the image.

    A large image is worked through a tile at a time. Parts not yet reached show the input, with
    zeros in the other maps.
    """

    step: int
    """Counts from 1 within each tile."""
    tile: int
    """Counts from 1 to `tiles`."""
    tiles: int
    _job: Job
    _steps: tuple[tuple[Tile, Step], ...]

    @cached_property
    def mean(self) -> Any:
        """The mixture's mean: the denoised image."""
        observation = self._job.observation
        mean = self._joined("mean", observation.unbiased.clone())
        return self._job.canvas.floats(observation.as_clean(mean))

    @cached_property
    def variance(self) -> Any:
        """The variance of `mean`: the square of `result.std`."""
        return self._job.canvas.floats(self._scaled("std").square())

    @cached_property
    def noise(self) -> Any:
        """The inferred std of the noise at each pixel."""
        return self._job.canvas.floats(self._scaled("noise_std"))

    @cached_property
    def spectrum(self) -> Any:
        """The noise's power at each frequency of the current tile, with zero in the middle.

        It is a 2-D array with a mean of 1, averaged over the channels.
        """
        brightness, colour = self._steps[-1][1].power
        power = brightness + 2 * colour
        return torch.fft.fftshift(power / power.mean()).numpy(force=True)

    @cached_property
    def weights(self) -> Any:
        """The mixing weights pi in the current tile, averaged over channels: a (K, H, W) array."""
        step = self._steps[-1][1]
        return step.pi.mean((1, 2)).expand(-1, *step.mean.shape[2:]).numpy(force=True)

    @property
    def terms(self) -> dict[str, float]:
        """L1 to L5 in the current tile, in nats per value. L2 lacks an unknown constant."""
        step = self._steps[-1][1]
        return {name: float(term) / step.mean.numel() for name, term in step.terms.items()}

    @property
    def objective(self) -> float:
        """The sum of `terms`. Each sweep of the fast optimiser lowers it."""
        return sum(self.terms.values())

    def _scaled(self, name: str) -> Tensor:
        return (
            self._joined(name, torch.zeros_like(self._job.observation.y)) * self._job.canvas.scale
        )

    def _joined(self, name: str, batch: Tensor) -> Tensor:
        for tile, step in self._steps:
            tile.write(batch, getattr(step, name))
        return batch


class Stepwise(Optimiser):
    def iterate(
        self,
        image: ArrayLike | Tensor,
        *,
        noise: NoiseModel | None = None,
        prior: PriorLike = None,
        channel_axis: ChannelAxis = "auto",
        seed: int = 0,
        device: str | torch.device | None = None,
    ) -> Iterator[State]:
        """The state after each step. The options are those of `denoise`. Stop when you like."""
        options: Any = {"noise": noise, "prior": prior, "channel_axis": channel_axis, "seed": seed}
        return _states(Job(image, method=self, device=device, **options))


class ScoreDVI(Stepwise, CoordinateAscent):
    """The fast optimiser, `method="scoredvi"`. It infers the noise, so nothing needs setting."""


class PaperScoreDVI(Stepwise, GradientDescent):
    """The published optimiser, `method="scoredvi-paper"`. Settings are for a 0..1 image."""


@torch.inference_mode(False)
@torch.no_grad()
def _states(job: Job) -> Iterator[State]:
    done: tuple[tuple[Tile, Step], ...] = ()
    for number, tile in enumerate(job.tiles, 1):
        for count, step in enumerate(tile.estimates(), 1):
            steps = (*done, (tile, cast(Step, step)))
            yield State(count, number, len(job.tiles), job, steps)
        done = steps
