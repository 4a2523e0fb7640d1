"""The fast optimiser's K components, and the posterior of the image under each.

In order: each blind prior at full size; the first of them from afar; each prior told the inferred
noise; and similar pixels. If the noise is known, the middle two are left out.
"""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from scoreprior.dvi import updates
from scoreprior.dvi.method import Tile
from scoreprior.dvi.similarity import similar_pixels
from scoreprior.images.filters import blur, wide_blur
from scoreprior.noise.estimation import CORRELATED
from scoreprior.priors.base import Prior
from scoreprior.priors.views import Turned, from_afar

NEAR, TOLD, SIMILAR = 0.3, 0.06, 0.25  # in proportion to the d of the weights' prior
REACH = 0.35  # how far the shrunken views may move a pixel, in units of the noise removed there
NEARBY = partial(wide_blur, width=4)  # pixels that share a beta
TINY = 1e-12


class Style(NamedTuple):
    """How much a kind of picture gains from shrunken views and from similar pixels."""

    zooms: tuple[float, ...]
    far: float  # the share of those views
    tolerance: float  # the squared gap, in posterior variances, within which patches are alike


COLOUR = Style((1, 0.55, 0.45, 0.4), 0.45, 0.7)
GREY = Style((0.45, 0.38, 0.32) * 2, 1.3, 2)


class Noise(NamedTuple):
    """A Gaussian with the moments of the noise: what a prior can be told."""

    mean: Tensor
    variance: Tensor
    neighbours: float
    channels: float

    @property
    def weight(self) -> float:
        """The noise-aware weight of the prior: correlated pixels say less than others."""
        return 1 / (1 - min(self.neighbours, 0.7))


def pooled_noise(y: Tensor, mean: Tensor, variance: Tensor, pool: updates.Pool) -> Noise:
    """The moments of y - x under q, among pixels that `pool` averages together."""
    bias = wide_blur(y - mean, 6) if y.shape[1] == 3 else torch.zeros_like(y)
    removed = y - mean - bias
    pooled = pool(removed.square() + variance)
    unit = removed * pooled.rsqrt()
    beside, across = (unit.roll(1, 2) + unit.roll(1, 3)) / 2, unit.roll(1, 1)
    energy = unit.square().mean() + TINY
    neighbours, channels = (float((unit * u).mean() / energy) for u in (beside, across))
    return Noise(bias, pooled, min(max(neighbours, 0), 0.9), min(max(channels, 0), 0.9))


class Components:
    """Holds the passes that do not depend on the inferred noise, and repeats those that do."""

    def __init__(self, tile: Tile, priors: list[Prior]) -> None:
        y, profile = self.tile = tile
        known = not profile.inferred
        self.fixed = [
            _mean_of([Turned(prior, turn).given(y, profile) for turn in _turns(prior)])
            for prior in priors
            if known or prior.structured
        ]
        self.first = mean, std = _mean_of(self.fixed)
        self.told = [] if known else [Turned(prior, 5) for prior in priors]
        doubt, grey = std.square() + TINY, y.shape[1] == 1
        if known:
            self.similar = similar_pixels(mean, doubt)
            self.shares = [*[1.0] * len(priors), SIMILAR / 2]
            return

        blind = next(prior for prior in priors if prior.structured)
        noise, smoothed = pooled_noise(y, mean, doubt, NEARBY), mean
        if not grey and noise.neighbours > CORRELATED:
            smoothed = _without_blotches(blind, mean, 0.6 * (noise.weight - 1) * std)
        style = GREY if grey else COLOUR
        # The std also allows for flicker and shake, so at bright edges it is no limit by itself.
        removed = blur((y - mean).square(), 2) + TINY
        self.similar = similar_pixels(smoothed, style.tolerance * doubt.minimum(0.3 * removed))
        afar = [
            from_afar(Turned(blind, turn), y, mean, zoom)
            for turn, zoom in enumerate(style.zooms, 4)
        ]
        told = [TOLD if prior.structured else NEAR for prior in priors]
        self.shares = [*[NEAR] * len(self.fixed), style.far, *told, SIMILAR * noise.weight]
        reach = REACH * removed.sqrt()
        self.fixed.append((torch.stack(afar).mean(0).clamp(mean - reach, mean + reach), std))

    def start(self) -> tuple[Tensor, Tensor]:
        """mu and sigma^2 before anything is known of the noise."""
        return _stacked(self.fixed + [self.first] * (len(self.told) + 1))

    def given(self, noise: Noise, shift: Tensor) -> tuple[Tensor, Tensor]:
        """mu and sigma^2 under this noise, with the first passes brightened by `shift`."""
        z, std = self.tile.y - noise.mean, self.first[1]
        weight = noise.weight
        sigma = (weight * noise.variance).sqrt()
        shape = {"neighbours": noise.neighbours, "channels": noise.channels}
        told = [prior.posterior(z, sigma, **shape) for prior in self.told]
        like, spread = self.similar
        mean, variance = updates.gaussian_image(z, weight**3 * noise.variance, like + shift, spread)
        # That prior was made from the first passes, so it cannot be surer than they are.
        similar = mean, torch.maximum(variance.sqrt(), std)
        return _stacked([*((mu + shift, s) for mu, s in self.fixed), *told, similar])


def _without_blotches(prior: Prior, mean: Tensor, size: Tensor) -> Tensor:
    """Camera noise leaves faint blotches in a first pass, and those of colour are the widest."""
    again = blur(prior(mean, size, neighbours=0.5, channels=0.6), 0.42)
    light = again.mean(1, keepdim=True)
    return again.lerp(light + blur(again - light, 1.5), 0.8)


def _turns(prior: Prior) -> range:
    return range(4 if prior.quick else 1)


def _mean_of(posteriors: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    mean, variance = _stacked(posteriors)
    return mean.mean(0), variance.mean(0).sqrt()


def _stacked(posteriors: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    mean, std = map(torch.stack, zip(*posteriors, strict=True))
    return mean, std.square() + TINY
