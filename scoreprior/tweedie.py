"""One pass of a prior: Tweedie's formula, E[x | y] = y + Sigma grad log p(y)."""

from dataclasses import dataclass

from torch import Tensor

from scoreprior.filters import keep_light
from scoreprior.noise.stabilising import Stabiliser
from scoreprior.observation import Observation
from scoreprior.priors.base import Map, Prior
from scoreprior.priors.loading import load_prior
from scoreprior.ranges import sampled_range


def informed(seen: Observation, prior: Prior) -> Observation:
    """With the bundled prior's estimate of the noise, if this prior cannot work blind."""
    if seen.noise is not None or prior.structured:
        return seen
    bundled = load_prior()
    assert isinstance(bundled, Prior)
    return seen.explained(*bundled.posterior(seen.y))


def posterior(seen: Observation, prior: Prior) -> tuple[Tensor, Tensor]:
    """The posterior mean and std, on the scale of `seen.y`.

    A known noise is first made additive with mean zero, and the prior is told its covariance.
    """
    if seen.noise is None:
        return prior.posterior(seen.y)
    z, sigma, neighbours = seen.additive()
    mean, std = adapted(seen, prior).posterior(z, sigma, neighbours=neighbours)
    return keep_light(mean, z), std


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
        low, high = sampled_range(y.numpy(force=True))
        held = y.clamp(2 * low - high, 2 * high - low)
        transform = Stabiliser(seen.noise, seen.in_units(held))
        t = transform.forward(seen.in_units(held)).to(y)
        low, high = sampled_range(t.numpy(force=True))
        span = max(high - low, 4.0)
        mean, std = self.prior.posterior((t - low) / span, 1 / span, neighbours=neighbours)

        def back(x: Tensor) -> Tensor:
            return seen.normalised(transform.inverse((x * span + low).cpu().double()))

        return back(mean) + (y - held), (back(mean + std) - back(mean - std)) / 2
