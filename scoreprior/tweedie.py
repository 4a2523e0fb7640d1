"""Tweedie's formula, E[x | y] = y + Sigma grad log p(y), and the posterior draws that it gives."""

from collections.abc import Iterator

import torch
from torch import Generator, Tensor

from scoreprior.images.filters import binomial
from scoreprior.noise import power
from scoreprior.noise.observation import TOGETHER, Observation
from scoreprior.noise.profile import NoiseProfile
from scoreprior.priors.base import Prior
from scoreprior.priors.method import Method, Tile, one_pass

DRAW_STEPS = 8
SPREADING = 50  # blurs that carry the mean smoothly into holes, which start as flat squares
FAINTEST = 0.3  # of the noise's std: where a draw's annealing ends


class Tweedie(Method):
    """One pass of the prior, under the profile of the noise."""

    def tiles(self, observation: Observation, prior: Prior, seed: int) -> Iterator[Tile]:
        for picture in observation.pictures(TOGETHER):
            yield from one_pass(prior, picture)


def annealed(y: Tensor, x: Tensor, level: Tensor, old: Tensor, new: Tensor) -> Tensor:
    """From y = x + noise of power `old`, the mean of x + noise of the weaker power `new`.

    The old noise is the new one plus an independent part. So, given the old, the new has a mean of
    new / old times it, and a power of new (1 - new / old).
    """
    if torch.equal(old, new):
        return y
    return y - level * power.filtered(power.in_stds(y - x, level), 1 - new / old)


def draw(
    prior: Prior,
    y: Tensor,
    noise: NoiseProfile,
    posterior: tuple[Tensor, Tensor],
    missing: Tensor | None,
    generator: Generator,
) -> Tensor:
    """One draw from the posterior, by ancestral sampling from its mean and std.

    Each step guesses x from the Gaussian with that mean and std, takes a share of the noise off y,
    and asks the prior again.
    """
    mean, std = posterior
    if missing is not None:
        for _ in range(SPREADING):
            mean = binomial(mean).where(missing, mean)
    old, level = noise.power().clamp(min=1e-6), noise.level + 1e-12
    peak = float(old.max())
    colours = power.periodogram(mean - binomial(mean)).mean((1, 2), keepdim=True) + 1e-30

    def guess() -> Tensor:
        """The error has the noise's spectrum, and is as colourful as the picture's detail."""
        spread = old / old.mean((1, 2), keepdim=True) * colours
        return mean + std * power.field(y, spread / power.overall(spread), generator)

    for step in range(1, DRAW_STEPS + 1):
        x = guess()
        if missing is not None:
            y = y.where(~missing, x + level * power.field(y, old, generator))
        new = old.clamp(max=peak * (FAINTEST**2 / peak) ** (step / DRAW_STEPS))
        fresh = level * power.field(y, new * (1 - new / old), generator)
        y, old = annealed(y, x, level, old, new) + fresh, new
        mean, std = prior.given(y, noise._replace(inferred=False).with_power(new))
    return guess()
