"""ScoreDVI by coordinate ascent: the factors of q are set in turn, and no net is fitted.

Given the noise, the best q(x) is the posterior under that noise, and Tweedie's formula gives its
mean in one pass of the prior. So nothing is sampled, and the bias of S6 does not arise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Generator, Tensor

from scoreprior import tweedie
from scoreprior.dvi import elbo, updates
from scoreprior.dvi.components import NEARBY, TINY, Components, Noise, pooled_noise
from scoreprior.dvi.elbo import Hyperprior, Q
from scoreprior.dvi.method import Estimate, Method, Tile
from scoreprior.images.arrays import Canvas
from scoreprior.images.filters import wide_blur
from scoreprior.noise import bands
from scoreprior.noise.base import require
from scoreprior.noise.estimation import CORRELATED
from scoreprior.observation import Observation
from scoreprior.priors.base import Prior

CONCENTRATION = 32  # the sum of the Dirichlet prior's d
WIDELY = partial(wide_blur, width=64)  # pixels that share a shift of brightness
STIFFNESS = 0.8


@dataclass(frozen=True, kw_only=True)
class ScoreDVI(Method):
    """The fast optimiser, `method="scoredvi"`. It infers beta, so nothing needs setting."""

    steps: int = 12
    """The most sweeps over the factors."""
    tolerance: float = 0.02
    """It stops when a sweep moves the mean by less than this many posterior stds, as an rms."""
    alpha: float = 0.5
    """The shape of the precision's Gamma prior. The noise is Student-t, of 2 alpha degrees."""

    TILE, HALO = 512, 48

    def __post_init__(self) -> None:
        super().__post_init__()
        require("alpha", self.alpha)
        require("tolerance", self.tolerance, or_zero=True)

    def _prepared(self, seen: Observation, priors: list[Prior]) -> tuple[Observation, list[Prior]]:
        if not any(prior.structured for prior in priors):
            seen = tweedie.informed(seen, priors[0])
        return seen, [tweedie.adapted(seen, prior) for prior in priors]

    def _optimise(
        self, tile: Tile, priors: list[Prior], canvas: Canvas, generator: Generator
    ) -> Iterator[Estimate]:
        ascent = Ascent(tile, priors, self.alpha, self.fusion == "pixel")
        before = elbo.fuse(ascent.q)[0]
        for _ in range(self.steps):
            estimate = ascent.sweep()
            yield estimate
            moved = (estimate.mean - before).square().mean() / estimate.variance.mean()
            if moved < self.tolerance**2:
                return
            before = estimate.mean


class Ascent:
    """The factors of q on one tile, starting from the priors' first passes."""

    def __init__(self, tile: Tile, priors: list[Prior], alpha: float, pixelwise: bool) -> None:
        self.tile, y = tile, tile.y
        self.components = Components(tile, priors)
        mu, variance = self.components.start()
        shares = y.new_tensor(self.components.shares).view(-1, 1, 1, 1, 1)
        shares /= shares.sum()
        pi = shares.expand(-1, *y.shape) if pixelwise else shares
        self.q = Q(mu, variance, y.new_tensor(alpha), variance, pi, CONCENTRATION * shares + pi)
        noise = self._noise()
        self.p = Hyperprior(self.q.alpha, alpha * noise.variance / 2, CONCENTRATION * shares)
        self.q = updates.precision(elbo.squared_error(y, mu, variance), self.q, self.p)

        # A camera's demosaicing correlates its noise, and its tone curve and clipping skew it.
        # Any other noise is taken to have a mean of zero, which measurements rely on.
        self.developed = tile.noise.inferred and y.shape[1] == 3 and noise.neighbours > CORRELATED
        self.shift, self.stiffness, self.entropy = torch.zeros_like(y), 0 * y, y.new_zeros(())
        if self.developed:
            black, white = tile.noise.survey[:2]
            side = (y >= white).to(y) - (y <= black).to(y)
            self.clipped, self.side = side != 0, side[side != 0]
            # A curve shifts the mean of noise by about its variance over the distance to black.
            std = WIDELY(noise.variance).sqrt()
            self.stiffness = STIFFNESS * ((std + WIDELY(mu[0] - black).abs()) / std**2).square()

    def sweep(self) -> Estimate:
        """X, then Phi with its beta, then Z and Omega."""
        noise = self._noise()
        mu, variance = self.components.given(noise, self.shift)
        self.q = self.q._replace(mu=mu, variance=variance)
        for _ in range(3):
            residual, r = self._residuals()
            self.q = updates.precision(r, self.q, self.p)
            self.p = updates.rate(self.q, self.p, NEARBY)
            if self.developed:
                step = updates.shift(residual, self.q, WIDELY, self.shift, self.stiffness)
                self.q, self.shift = self.q._replace(mu=self.q.mu + step), self.shift + step
        r = self._residuals()[1]
        self.q = updates.precision(r, self.q, self.p)
        self.q = updates.weights(updates.assignment(self.q, 1.0), self.p)

        mean, variance = elbo.fuse(self.q)
        q, p = self.q, self.p
        # The clipped values and the shift are unknowns of the likelihood, so L1 pays for them.
        extra = (self.stiffness * self.shift.square()).sum() / 2 - self.entropy

        def terms() -> dict[str, Tensor]:
            parts = elbo.terms(r, q, p)
            return parts | {"L1": parts["L1"] + extra}

        return Estimate(mean, variance, noise.variance.sqrt(), q.pi, terms)

    def _residuals(self) -> tuple[Tensor, Tensor]:
        """E[y - x] and E[(y - x)^2], where y is what a clipped pixel would have been."""
        q = self.q
        residual = self.tile.y - q.mu
        r = residual.square() + q.variance
        if self.developed:
            at = slice(None), self.clipped
            tau = q.alpha / q.beta[at]
            mean, spread, entropy = updates.unclipped(residual[at], tau, self.side)
            self.entropy = (q.pi.expand_as(r)[at] * entropy).sum()
            residual[at], r[at] = mean, mean.square() + spread + q.variance[at]
        return residual, r

    def _noise(self) -> Noise:
        y, profile = self.tile
        if not profile.inferred:
            neighbours = float(bands.correlations(profile.spectrum)[0])
            return Noise(0 * y, profile.level.square() + TINY, neighbours, 0.0)
        return pooled_noise(y, *elbo.fuse(self.q), NEARBY)
