"""Denoising with a learned score s: solve s(y) = f(x, y) for x, as Xie et al. (2023) do."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Generator, Tensor

from scoreprior.images.ranges import inlier_bounds, peak
from scoreprior.images.tiles import Span
from scoreprior.noise import NoiseModel, PlusGaussian, kernels
from scoreprior.noise.base import normal_like, seeded
from scoreprior.noise.observation import Observation
from scoreprior.priors.bundled.score import Score
from scoreprior.priors.method import Estimate, Method, Tile
from scoreprior.scores.losses import AR_DAE, NOISIER2NOISE

NOISIER_DRAWS = 50
MIN_PHOTONS = 3


class Inversion(Method):
    """One tile, since a kernel and the checks on the units reach over the whole batch."""

    def prepared(self, observation: Observation, prior: Score) -> Observation:
        if observation.excess > 1:
            raise ValueError("a learned score knows one noise only, so strength cannot exceed 1")
        return replace(observation, noise=observation.noise or prior.noise)

    def tiles(self, observation: Observation, prior: Score, seed: int) -> Iterator[Tile]:
        def estimates() -> list[Estimate]:
            y = observation.in_units(observation.y)
            x, values = solve(prior, y, observation.noise, seeded("score", seed, y.device))
            return [Estimate(observation.normalised(x), score=values)]

        down, across = (Span(*[slice(0, side)] * 3) for side in observation.y.shape[2:])
        yield Tile((slice(None), slice(None)), down, across, estimates)

    def finished(
        self, observation: Observation, mean: Tensor, std: Tensor
    ) -> tuple[Tensor, Tensor]:
        return mean, std


def solve(
    score: Score, y: Tensor, noise: NoiseModel | None, generator: Generator
) -> tuple[Tensor, Tensor]:
    """The clean image's estimate, and the score's values that gave it.

    `y` is a (B, C, H, W) batch in the image's own units. A `noise` of None is the score's own.
    """
    inliers, is_inlier = without_outliers(y)
    noise = _checked(score, inliers, noise)
    if score.added:
        inliers = inliers + score.added * normal_like(y, generator)
        noise = PlusGaussian(noise, score.added)
    values = score(inliers)
    if score.loss == AR_DAE:
        estimate = noise.invert(inliers, values)
    else:
        estimate = noise.from_mean(noise.unbias(_baseline(score, inliers, generator)))
    return estimate.where(is_inlier, y), values * is_inlier


def _baseline(score: Score, y: Tensor, generator: Generator) -> Tensor:
    """The baselines learn E[y | x] itself, and invert nothing."""
    net, w = score.net, score.net.whiten(y)
    if score.loss == NOISIER2NOISE:
        std, step = net.std_near(w), torch.zeros_like(w)
        for _ in range(NOISIER_DRAWS // 2):  # in opposite pairs, whose own noise cancels
            extra_noise = std * normal_like(w, generator)
            step += (score.step(w + extra_noise) + score.step(w - extra_noise)) / NOISIER_DRAWS
    else:
        step = score.step(w)
    return kernels.apply(net.whitening, (w + step) * net.unit, inverse=True)


def _checked(score: Score, y: Tensor, noise: NoiseModel | None) -> NoiseModel:
    """A score belongs to one noise in one set of units, and gives nonsense for any other."""
    model = noise or score.noise
    fitted_peak, image_peak = score.training["peak"], peak(y.numpy(force=True))
    if model is None:
        raise ValueError("this score was fitted to a noise model of your own; pass it as noise")
    if score.noise is not None:
        ramp = torch.linspace(0, fitted_peak, 256).view(16, 16)
        draws = [m.evened().sample(ramp, Generator().manual_seed(0)) for m in (model, score.noise)]
        if not torch.allclose(draws[0], draws[1], atol=1e-3 * score.net.unit):
            raise ValueError(
                f"this score was fitted to {score.noise}, not {model}; fit one to that noise, "
                "or use the bundled prior"
            )
    if not fitted_peak / 32 <= image_peak <= fitted_peak * 8:
        raise ValueError(
            f"this score was fitted to values up to about {fitted_peak:.3g}, and the image's reach "
            f"{image_peak:.3g}; bring it to the same units"
        )
    if score.loss == AR_DAE:
        check_photons(model, float(y.mean()))
    return model


def without_outliers(y: Tensor) -> tuple[Tensor, Tensor]:
    """Hot pixels and no-data marks replaced by the mean, and where the values are as they were."""
    is_inlier = y == y.clamp(*inlier_bounds(y.numpy(force=True)))
    return y.where(is_inlier, y[is_inlier].mean()), is_inlier


def check_photons(noise: NoiseModel, level: float) -> None:
    """Near a count of zero the density has an edge, where the rule for added noise (1.13) fails."""
    if noise.quantum and level < MIN_PHOTONS * noise.quantum:
        raise ValueError(
            f"inverting a score needs {MIN_PHOTONS} photons a pixel on average, and there are "
            f"{level / noise.quantum:.2g}; give this noise to the bundled prior instead"
        )
