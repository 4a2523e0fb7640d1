"""ScoreDVI by coordinate ascent: each sweep sets the noise, then the image, then the weights.

Given the noise, the best q(x) is the posterior under it, which Tweedie's formula gives. So nothing
is sampled, no net is fitted, and the bias of S6 does not arise.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from scoreprior.dvi import elbo, updates
from scoreprior.dvi.elbo import Hyperprior, Q
from scoreprior.dvi.noise_model import Moments, Noise
from scoreprior.dvi.optimiser import Optimiser, Step
from scoreprior.images.filters import wide_blur
from scoreprior.noise import power
from scoreprior.noise.base import require
from scoreprior.noise.observation import Observation, Picture
from scoreprior.noise.profile import NoiseProfile
from scoreprior.priors.base import Prior
from scoreprior.priors.method import HALO, TILE, Tile, cut
from scoreprior.tweedie import annealed

FALL = 4  # of the power in an annealing step: smaller steps cost more, and gain little
REGION = 32  # pixels over which a risk is averaged, since one pixel's is mostly chance
EVIDENCE = 8  # a prior whose risk is higher by an eighth of the noise has 1 / e the weight


@dataclass(frozen=True, kw_only=True)
class CoordinateAscent(Optimiser):
    """The fast optimiser."""

    steps: int = 8
    """The most steps: the start, and then sweeps."""
    tolerance: float = 0.001
    """It stops when a sweep would move less than this share of the noise's variance."""
    alpha: float = 1.0
    """The shape of a pixel's Gamma prior, if the noise has heavy tails: 2 alpha degrees of t."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require("alpha", self.alpha)
        require("tolerance", self.tolerance, or_zero=True)

    def tiles(self, observation: Observation, prior: Prior, seed: int) -> Iterator[Tile]:
        steps = partial(self._steps, self.listed() or prior.views(), observation.infer)
        for picture in observation.pictures():
            yield from cut(picture, TILE, HALO, steps)

    def _steps(
        self, priors: Sequence[Prior], infer: Callable[[Tensor], NoiseProfile], window: Picture
    ) -> Iterator[Step]:
        _, y, profile = window
        noise = first = Noise.of_profile(profile)
        q = self._image(priors, y, None, noise, profile)
        x = noise.moments(*elbo.fuse(q))
        objective, first_std = noise.cost(y, x), error_of_mean(q)
        yield _step(y, q, x, first_std, noise, profile, objective)

        for sweep in range(1, self.steps if profile.inferred else 0):
            new_noise = noise.updated(y, x, first, self.alpha)
            if noise.distance(new_noise) < self.tolerance:
                return
            cost = noise.cost(y, x)
            if sweep == 1:
                # The profile took the outliers for more noise everywhere. The pass then smoothed
                # texture, so the residual would confirm that, and the profile is inferred again.
                calmed = profile.still_clipped(y, new_noise.without_outliers(y, x.mean))
                again = Noise.of_profile(infer(calmed))
                refitted = noise.updated(y, x, again, self.alpha)
                if refitted.cost(y, x) < cost:
                    first, new_noise = again, refitted
            q = self._image(priors, y, x.mean, new_noise, profile)
            new_x = new_noise.moments(*elbo.fuse(q))
            # E log p(x) has no value. But q(x) is optimal for each noise, so the whole objective
            # changes only through the noise's own terms, which the trapezoid rule integrates.
            before = new_noise.cost(y, x) - cost
            change = (before + new_noise.cost(y, new_x) - noise.cost(y, new_x)) / 2
            if not change < 0:
                return
            noise, x, objective = new_noise, new_x, objective + change
            # These passes were shown their own earlier errors, which they cannot see.
            std = error_of_mean(q).maximum(first_std)
            yield _step(y, q, x, std, noise, profile, objective)

    def _image(
        self,
        priors: Sequence[Prior],
        y: Tensor,
        mean: Tensor | None,
        noise: Noise,
        profile: NoiseProfile,
    ) -> Q:
        """X under each prior, then Z and Omega."""
        posteriors = [posterior(prior, y, mean, noise, profile) for prior in priors]
        mu, std = map(torch.stack, zip(*posteriors, strict=True))
        variance = std.square() + 1e-24
        # By Stein's lemma, the squared error is the variance plus whatever was removed beyond the
        # noise. Removing less than the noise is as much a misfit.
        pool = partial(wide_blur, width=REGION) if self.fusion == "pixel" else _overall
        spread, r = (
            pool((part / noise.pixels.variance).clamp(max=EVIDENCE).mean(2))
            for part in (variance, elbo.squared_error(y, mu, variance))
        )
        risk = spread + (r - power.overall(noise.frequencies.variance)).abs()
        pi = (-EVIDENCE * risk[:, :, None]).softmax(0)
        q = Q(mu, variance, noise.pixels.q.alpha, noise.pixels.q.beta, pi, pi)
        return updates.weights(q, _flat(q))


def posterior(
    prior: Prior, y: Tensor, mean: Tensor | None, noise: Noise, profile: NoiseProfile
) -> tuple[Tensor, Tensor]:
    """The mean and std under this noise, from a prior that may know only a simpler one.

    Where the noise is stronger than the prior can be told, at a pixel or at a frequency, y is moved
    towards the last `mean` until it is not. The frequencies come down in steps, a pass for each.
    """
    level, old = noise.pixels.typical.sqrt(), noise.frequencies.variance
    target = old.minimum(prior.bearable(old))
    peak, lowest = float(old.max()), float((target / old.max()).where(target < old, 1).min())
    steps = math.ceil(-math.log(lowest, FALL) - 0.05)
    schedule = [old.clamp(max=peak / FALL**step).maximum(target) for step in range(steps)]
    schedule.append(target)
    if mean is None and not steps:
        return prior.given(y, profile)
    if mean is None:
        z = mean = y
    else:
        z = noise.without_impulses(y, mean)
        schedule = schedule[1:] or schedule
    for step, new in enumerate(schedule):
        reduced = profile._replace(level=level).with_power(new)
        z, old = reduced.still_clipped(y, annealed(z, mean, level, old, new)), new
        if step == len(schedule) // 4:  # the first would count too much noise, the last too little
            mean, std = prior.given(z, reduced)
        else:
            mean = prior.mean_given(z, reduced)
    return mean, std


def error_of_mean(q: Q) -> Tensor:
    """The std of the mixture's mean about the truth, if each prior knows its own error.

    The squared error of an average is that of its members, less their spread about it. Where
    they disagree by more than they admit, that spread is the better guide.
    """
    own = (q.pi * q.variance).sum(0)
    spread = elbo.fuse(q)[1] - own
    return (own - spread).maximum(spread).sqrt()


def _overall(x: Tensor) -> Tensor:
    return x.mean((2, 3), keepdim=True)


def _flat(q: Q) -> Hyperprior:
    return Hyperprior(q.alpha, q.beta, torch.ones_like(q.pi))


def _step(
    y: Tensor, q: Q, x: Moments, std: Tensor, noise: Noise, profile: NoiseProfile, objective: Tensor
) -> Step:
    terms = noise.terms(y, x) | {"L4": elbo.assignment_term(q), "L5": elbo.weight_term(q, _flat(q))}
    terms["L2"] = objective - sum(terms.values())
    spectrum = noise.frequencies.observed
    return Step(
        x.mean,
        std,
        profile._replace(level=noise.pixels.typical.sqrt()).with_power(spectrum),
        noise_std=(noise.pixels.variance * power.overall(spectrum)).sqrt(),
        power=spectrum,
        pi=q.pi,
        terms=dict(sorted(terms.items())),
    )
