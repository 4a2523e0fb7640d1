"""What both optimisers share: their options, the cutting into tiles, and the states they yield."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor

from scoreprior.images.arrays import Canvas, ChannelAxis
from scoreprior.images.ranges import inlier_bounds
from scoreprior.images.tiles import Span, tiles
from scoreprior.noise import NoiseModel
from scoreprior.noise.base import seeded
from scoreprior.noise.profile import NoiseProfile
from scoreprior.observation import Observation, observe
from scoreprior.priors.base import Prior
from scoreprior.priors.loading import PriorLike, as_prior
from scoreprior.priors.sources import DEFAULT


class Tile(NamedTuple):
    """A (1, C, H, W) window of one grey or colour picture."""

    y: Tensor
    noise: NoiseProfile  # as given, or as inferred from the whole picture


class Estimate(NamedTuple):
    """An optimiser's step on a tile. The maps are shaped like it, and `pi` is that of q."""

    mean: Tensor
    variance: Tensor
    noise: Tensor
    pi: Tensor
    terms: Callable[[], dict[str, Tensor]]


class Piece(NamedTuple):
    place: tuple[slice, slice, slice, slice]
    maps: dict[str, Tensor]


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
    _canvas: Canvas
    _seen: Observation
    _pieces: tuple[Piece, ...]
    _latest: Estimate

    @cached_property
    def mean(self) -> Any:
        """The mixture's mean: the denoised image."""
        mean = self._seen.in_units(self.joined("mean"))
        return self._canvas.floats(self._seen.noise.from_mean(mean) if self._seen.noise else mean)

    @cached_property
    def variance(self) -> Any:
        """The mixture's own variance, with no factor applied."""
        return self._canvas.floats(self.joined("variance") * self._canvas.scale**2)

    @cached_property
    def noise(self) -> Any:
        """The inferred std of the noise."""
        return self._canvas.floats(self.joined("noise") * self._canvas.scale)

    @cached_property
    def weights(self) -> Any:
        """The mixing weights pi in the current tile, averaged over channels: a (K, H, W) array."""
        pi, size = self._latest.pi, self._latest.mean.shape[2:]
        return pi.mean((1, 2)).expand(-1, *size).numpy(force=True)

    @cached_property
    def terms(self) -> dict[str, float]:
        """L1 to L5 in the current tile, in nats per value. L2 lacks the unknown E log p(x)."""
        count = self._latest.mean.numel()
        return {name: float(term) / count for name, term in self._latest.terms().items()}

    def joined(self, name: str) -> Tensor:
        """A map of all tiles so far, as a (B, C, H, W) batch on the scale of 0..1."""
        batch = self._canvas.batch
        whole = batch.clone() if name == "mean" else torch.zeros_like(batch)
        for piece in self._pieces:
            whole[piece.place] = piece.maps[name].to(whole.device)
        return whole


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A way to optimise the ELBO, with its settings."""

    priors: Sequence[PriorLike] | None = None
    """The priors to fuse, each anything that `denoise` takes. None means views of its `prior`."""
    fusion: Literal["pixel", "image"] = "pixel"
    """Whether each pixel has mixing weights of its own, or a tile shares them (S14-S16)."""

    steps: int

    TILE: ClassVar[int]
    HALO: ClassVar[int]
    PRIOR: ClassVar[str] = DEFAULT  # for a caller who names none

    def __post_init__(self) -> None:
        if not (isinstance(self.steps, int) and self.steps > 0):
            raise ValueError(f"steps must be a whole number above 0, not {self.steps!r}")
        if self.fusion not in ("pixel", "image"):
            raise ValueError(f"fusion must be 'pixel' or 'image', not {self.fusion!r}")
        if self.priors is not None and not (isinstance(self.priors, list | tuple) and self.priors):
            raise ValueError(f"priors must be a list of at least one prior, not {self.priors!r}")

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
        return self.states(*observe(image, channel_axis, noise, device), prior, seed)

    @torch.inference_mode(False)
    def states(
        self, canvas: Canvas, seen: Observation, prior: PriorLike, seed: int
    ) -> Iterator[State]:
        priors = [_posterior_prior(self.PRIOR if p is None else p) for p in self.priors or [prior]]
        seen, priors = self._prepared(seen, priors)
        jobs = [
            (picture, bounds, rows, columns)
            for picture in seen.pictures()
            for bounds in [inlier_bounds(picture.y.numpy(force=True))]
            for rows, columns in tiles(seen.y.shape[2], seen.y.shape[3], self.TILE, self.HALO, 16)
        ]
        done: tuple[Piece, ...] = ()
        generator = seeded("draws", seed, seen.y.device)
        for number, ((place, y, noise), bounds, rows, columns) in enumerate(jobs, 1):
            given, noise = (
                y[..., rows.window, columns.window],
                noise.window(rows.window, columns.window),
            )
            # Outliers would swamp every average, so they pass through.
            level = noise.level.clamp(max=bounds[1] - bounds[0])
            tile = Tile(given.clamp(*bounds), noise._replace(level=level))
            for step, estimate in enumerate(self._optimise(tile, priors, canvas, generator), 1):
                estimate = estimate._replace(mean=estimate.mean + (given - tile.y))
                piece = Piece((*place, rows.core, columns.core), _cut(estimate, rows, columns))
                yield State(step, number, len(jobs), canvas, seen, (*done, piece), estimate)
            done += (piece,)

    def _prepared(self, seen: Observation, priors: list[Prior]) -> tuple[Observation, list[Prior]]:
        return seen, priors

    @abstractmethod
    def _optimise(
        self, tile: Tile, priors: list[Prior], canvas: Canvas, generator: Generator
    ) -> Iterator[Estimate]: ...


def _cut(estimate: Estimate, rows: Span, columns: Span) -> dict[str, Tensor]:
    names = ("mean", "variance", "noise")
    return {n: getattr(estimate, n)[..., rows.inner, columns.inner].clone() for n in names}


def _posterior_prior(prior: PriorLike) -> Prior:
    found = as_prior(prior)
    if not isinstance(found, Prior):
        raise ValueError("a learned score knows one noise only, so it is no prior for ScoreDVI")
    return found
