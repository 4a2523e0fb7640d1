"""What both optimisers share: their options, and the steps that they yield."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor

from scoreprior.noise.observation import Observation
from scoreprior.priors.base import Prior
from scoreprior.priors.loading import PriorLike, as_prior
from scoreprior.priors.method import Estimate, Method


@dataclass(frozen=True, eq=False, kw_only=True)
class Step(Estimate):
    """An estimate, with the rest of q and the negative ELBO."""

    noise_std: Tensor
    power: Tensor
    pi: Tensor
    terms: dict[str, Tensor]


@dataclass(frozen=True, kw_only=True)
class Optimiser(Method):
    """A way to optimise the ELBO, with its settings."""

    priors: Sequence[PriorLike] | None = None
    """The priors to fuse, each anything that `denoise` takes. None means views of its `prior`."""
    fusion: Literal["pixel", "image"] = "pixel"
    """Whether each pixel has mixing weights of its own, or a tile shares them (S14-S16)."""

    steps: int

    def __post_init__(self) -> None:
        if not (isinstance(self.steps, int) and self.steps > 0):
            raise ValueError(f"steps must be a whole number above 0, not {self.steps!r}")
        if self.fusion not in ("pixel", "image"):
            raise ValueError(f"fusion must be 'pixel' or 'image', not {self.fusion!r}")
        if self.priors is not None and not (isinstance(self.priors, list | tuple) and self.priors):
            raise ValueError(f"priors must be a list of at least one prior, not {self.priors!r}")

    def prepared(self, observation: Observation, prior: Any) -> Observation:
        _checked(prior)
        return observation

    def listed(self) -> list[Prior]:
        return [_checked(as_prior(prior)) for prior in self.priors or []]


def _checked(prior: Any) -> Prior:
    if not isinstance(prior, Prior):
        raise ValueError("a learned score knows one noise only, so it is no prior for ScoreDVI")
    return prior
