"""One pass of a prior: Tweedie's formula, E[x | y] = y + Sigma grad log p(y)."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from scoreprior.images.ranges import inlier_bounds, sampled_range
from scoreprior.noise.stabilising import Stabiliser
from scoreprior.observation import Observation
from scoreprior.priors.base import Map, Prior
from scoreprior.priors.loading import load_prior


def informed(seen: Observation, prior: Prior) -> Observation:
    """With the bundled prior's estimate of the noise, if this prior cannot work blind."""
    if seen.noise is not None or prior.structured:
        return seen
    bundled = load_prior()
    assert isinstance(bundled, Prior)
    return seen.explained(posterior(replace(seen, excess=1.0), bundled)[0])


def posterior(seen: Observation, prior: Prior) -> tuple[Tensor, Tensor]:
    """The posterior mean and std of each picture, under the profile of its noise."""
    prior = adapted(seen, prior)
    mean, std = torch.empty_like(seen.y), torch.empty_like(seen.y)
    for place, y, noise in seen.pictures():
        if y.shape == seen.y.shape:  # the only picture, which may be too large to copy
            return prior.given(y, noise)
        mean[place], std[place] = prior.given(y, noise)
    return mean, std


def adapted(seen: Observation, prior: Prior) -> Prior:
    """A prior that can follow this noise, even if its std changes with the signal."""
    return prior if prior.structured or seen.noise is None else _Stabilised(seen, prior)


@dataclass(frozen=True)
class _Stabilised(Prior):
    """Denoises on a scale where the known noise has one std, and comes back. Outliers pass."""

    seen: Observation
    prior: Prior
    structured = quick = False

    def posterior(
        self, y: Tensor, sigma: Map | None = None, *, neighbours: Map = 0.0, channels: Map = 0.0
    ) -> tuple[Tensor, Tensor]:
        seen = self.seen
        assert seen.noise is not None
        held = y.clamp(*inlier_bounds(y.numpy(force=True)))
        transform = Stabiliser(seen.noise, seen.in_units(held))
        t = transform.forward(seen.in_units(held)).to(y)
        low, high = sampled_range(t.numpy(force=True))
        span = max(high - low, 4.0)
        mean, std = self.prior.posterior(
            (t - low) / span, seen.excess / span, neighbours=neighbours
        )

        def back(x: Tensor) -> Tensor:
            return seen.normalised(transform.inverse((x * span + low).cpu().double()))

        return back(mean) + (y - held), (back(mean + std) - back(mean - std)) / 2
