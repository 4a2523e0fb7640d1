"""The interface of all methods: each cuts an observation into tiles, and estimates those."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor

from scoreprior.images.pictures import Place
from scoreprior.images.tiles import Span, tiles
from scoreprior.noise.observation import Observation, Picture
from scoreprior.noise.profile import NoiseProfile
from scoreprior.priors.base import Prior

TILE, HALO = 512, 48
ASPECT = 2  # wide tiles spend less on halos, and still fit the allocator's pool
GPU_TILE = 2048  # with smaller tiles, a GPU waits for its next instruction
STRIDE = 16  # windows start on its multiples, so that a net meets the same grid in each


@dataclass(frozen=True, eq=False)
class Estimate:
    """The posterior in a tile's window. A learned score gives a score, and no std or noise."""

    mean: Tensor
    std: Tensor | None = None
    noise: NoiseProfile | None = None
    score: Tensor | None = None


@dataclass(frozen=True, eq=False)
class Tile:
    """A part of the work. Nothing is computed until its ever better `estimates` are asked for."""

    place: Place
    down: Span
    across: Span
    estimates: Callable[[], Iterable[Estimate]]

    @property
    def rows(self) -> slice:
        return self.down.core

    @property
    def columns(self) -> slice:
        return self.across.core

    def write(self, batch: Tensor, window: Any) -> None:
        """Put the core of a window into its place in the batch."""
        batch[*self.place, self.rows, self.columns] = window[
            ..., self.down.inner, self.across.inner
        ]


class Method(ABC):
    def prepared(self, observation: Observation, prior: Any) -> Observation:
        """The observation as this method takes it. One that it cannot take is refused here."""
        return observation

    @abstractmethod
    def tiles(self, observation: Observation, prior: Any, seed: int) -> Iterator[Tile]: ...

    def finished(
        self, observation: Observation, mean: Tensor, std: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The posterior of x, from the joined tiles."""
        return observation.finished(mean, std)


def cut(
    picture: Picture,
    size: int,
    halo: int,
    estimates: Callable[[Picture], Iterable[Estimate]],
    aspect: int = 1,
) -> list[Tile]:
    """The tiles of a picture. `estimates` is called with each one's window."""
    place, y, noise = picture
    found = []
    for down, across in tiles(y.shape[2], y.shape[3], size, halo, STRIDE, aspect):
        window = down.window, across.window
        part = Picture(place, y[..., *window], noise.window(*window))
        found.append(Tile(place, down, across, partial(estimates, part)))
    return found


def one_pass(prior: Prior, picture: Picture) -> list[Tile]:
    def estimates(window: Picture) -> list[Estimate]:
        return [Estimate(*prior.given(window.y, window.noise), window.noise)]

    return cut(picture, GPU_TILE if picture.y.is_cuda else TILE, HALO, estimates, ASPECT)
