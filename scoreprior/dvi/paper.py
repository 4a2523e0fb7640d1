"""ScoreDVI as published: four nets are fitted to the one image, by Adam on the negative ELBO."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Generator, Tensor
from torch.nn import functional

from scoreprior.dvi import elbo
from scoreprior.dvi.elbo import Hyperprior, Q
from scoreprior.dvi.nets import Nets
from scoreprior.dvi.optimiser import Optimiser, Step
from scoreprior.images.filters import extend_to_multiple
from scoreprior.images.ranges import inlier_bounds
from scoreprior.noise.base import normal_like, require, seeded
from scoreprior.noise.observation import Observation, Picture
from scoreprior.priors.base import Prior
from scoreprior.priors.method import Tile, cut
from scoreprior.priors.views import Turned

TILE, HALO = 256, 16
STUCK = 0.05  # a fit that ends with a larger mean sigma has failed


@dataclass(frozen=True, kw_only=True)
class GradientDescent(Optimiser):
    """The published optimiser. Settings are for a 0..1 image."""

    beta: float = 0.02
    """The rate of the precision's Gamma prior: 0.02 for SIDD, 0.01 for CC, 0.005 for PolyU."""
    alpha: float = 1.0
    """Its shape."""
    dirichlet: float = 1.0
    """The concentration of the weights' prior."""
    components: int = 3
    """K: how many views of the prior to fuse, unless `priors` lists them."""
    samples: int = 5
    """M: the draws that estimate the prior's gradient at each step."""
    steps: int = 400
    """Of Adam."""
    rate: float = 1e-3
    """Adam's learning rate."""
    decay: float = 0.9
    """Of the running average that is returned."""
    prior_weight: float | None = None
    """lambda. None is 0.5, 1 or 2, as the noise is weak, middling or strong."""
    restarts: int = 1
    """How often a fit that ends with a mean sigma above 0.05 is run again."""
    width: int = 64
    """The X net's first width. The other nets have half of it."""
    depth: int = 4
    """The X net's levels."""
    white: float | None = None
    """The value that counts as 1. None is 255 for uint8; other images are scaled by their range."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in vars(self).items():
            if type(value) in (int, float):
                require(name, value, or_zero=name in ("decay", "restarts"))
        for name in ("components", "samples", "restarts", "width", "depth"):
            if not isinstance(getattr(self, name), int):
                raise ValueError(f"{name} must be a whole number, not {getattr(self, name)!r}")
        if self.decay >= 1:
            raise ValueError(f"decay must be below 1, not {self.decay}")

    def prepared(self, observation: Observation, prior: Any) -> Observation:
        if observation.excess > 1:
            raise ValueError("the published optimiser takes no strength above 1; raise its beta")
        return super().prepared(observation, prior)

    def tiles(self, observation: Observation, prior: Prior, seed: int) -> Iterator[Tile]:
        priors = self.listed() or [Turned(prior, turn) for turn in range(self.components)]
        white = self.white or observation.white
        units = (observation.scale / white, observation.offset / white) if white else (1.0, 0.0)
        for picture in observation.pictures():
            bounds = inlier_bounds(picture.y.numpy(force=True))
            steps = partial(self._steps, priors, units, bounds, seed)
            yield from cut(picture, TILE, HALO, steps)

    @torch.inference_mode(False)
    def _steps(
        self,
        priors: list[Prior],
        units: tuple[float, float],
        bounds: tuple[float, float],
        seed: int,
        window: Picture,
    ) -> Iterator[Step]:
        """Outliers would swamp the loss, so they pass through."""
        (gain, black), held = units, window.y.clamp(*bounds)
        generator = seeded("draws", seed, held.device)
        for _ in range(1 + self.restarts):
            for fit in self._fit(held * gain + black, priors, generator):
                assert fit.std is not None
                mean, std = (fit.mean - black) / gain + (window.y - held), fit.std / gain
                yield replace(
                    fit, mean=mean, std=std, noise=window.noise, noise_std=fit.noise_std / gain
                )
            if gain * std.mean() <= STUCK:
                return

    def _fit(self, y: Tensor, priors: list[Prior], generator: Generator) -> Iterator[Step]:
        with torch.random.fork_rng([]):
            seed = torch.randint(2**31, (), generator=generator, device=y.device)
            torch.default_generator.manual_seed(int(seed))
            nets = Nets(y.shape[1], len(priors), self.width, self.depth, self.fusion == "pixel")
        nets.to(y.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        adam = torch.optim.Adam(nets.parameters(), self.rate, fused=True)
        d = y.new_full((len(priors), 1, 1, 1, 1), self.dirichlet)
        p = Hyperprior(y.new_tensor(self.alpha), y.new_tensor(self.beta), d)
        weight = self.prior_weight or elbo.noise_aware_weight(noise_std(y))
        average = None
        for _ in range(self.steps):
            with torch.enable_grad():
                q = nets(y)
                parts = elbo.terms(elbo.squared_error(y, q.mu, q.variance), q, p)
                total = elbo.loss(parts, weight) + weight * self._prior_part(q, priors, generator)
                adam.zero_grad()
                (total / y.numel()).backward()
            adam.step()

            q = Q(*(part.detach() for part in q))
            mean, variance = elbo.fuse(q)
            average = mean if average is None else mean.lerp(average, self.decay)
            noise = (q.pi * q.beta / q.alpha).sum(0).sqrt()
            values = {name: term.detach() for name, term in parts.items()}
            white = y.new_ones(2, *y.shape[2:])
            yield Step(
                average, variance.sqrt(), noise_std=noise, power=white, pi=q.pi, terms=values
            )

    def _prior_part(self, q: Q, priors: list[Prior], generator: Generator) -> Tensor:
        """Not -E log p(x), but a sum with the same gradient. As in S2.1, none reaches pi."""
        total = q.mu.new_zeros(())
        for prior, mu, variance, pi in zip(priors, q.mu, q.variance, q.pi.detach(), strict=True):
            epsilon = normal_like(mu.detach().expand(self.samples, -1, -1, -1), generator)
            by_mu, by_variance = elbo.prior_gradients(
                prior, mu.detach(), variance.detach(), epsilon
            )
            total = total + (pi * (by_mu * mu + by_variance * variance)).sum()
        return total


def noise_std(y: Tensor) -> float:
    """From the finest detail of the 16 stride-4 sub-images, in which camera noise is white."""
    parts = functional.pixel_unshuffle(extend_to_multiple(y, 8), 4)
    a, b, c, d = (parts[..., i::2, j::2] for i in (0, 1) for j in (0, 1))
    return float((a - b - c + d).abs().median()) / (2 * 0.6745)
