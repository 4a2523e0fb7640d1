"""denoise(): the one entry point behind the command line, the demo and the notebooks."""

from collections import deque
from dataclasses import replace
from functools import cache
from numbers import Real

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from scoreprior import tweedie
from scoreprior.dvi.fast import ScoreDVI
from scoreprior.dvi.method import Method
from scoreprior.dvi.paper import PaperScoreDVI
from scoreprior.images.arrays import Bounds, Canvas, ChannelAxis
from scoreprior.noise import NoiseModel
from scoreprior.noise.base import seeded
from scoreprior.observation import Observation, observe
from scoreprior.priors.bundled.score import Score
from scoreprior.priors.loading import PriorLike, as_prior
from scoreprior.result import Posterior, Result
from scoreprior.scores.solving import solve

Strength = float | tuple[float, float]
METHODS = {"tweedie": None, "scoredvi": ScoreDVI(), "scoredvi-paper": PaperScoreDVI()}


def denoise(
    image: ArrayLike | Tensor,
    *,
    noise: NoiseModel | None = None,
    prior: PriorLike = None,
    method: str | Method = "tweedie",
    strength: Strength = 1.0,
    channel_axis: ChannelAxis = "auto",
    seed: int = 0,
    device: str | torch.device | None = None,
) -> Result:
    """Estimate the clean image, and how far off each of its values may be.

    Args:
        image: An array, (H, W) or (H, W, C), or a tensor, (C, H, W) or (B, C, H, W), of any
            integer or float type and any range. Three channels are colour; any other number are
            separate grey images. NaN, masked values and no-data marks come back unchanged.
        noise: The noise model, with parameters in the image's own units. None means unknown.
        prior: A prior, a learned score, what `load_prior` takes, or any `denoiser(x, sigma)`.
            None is the bundled prior.
        method: "tweedie", one pass; "scoredvi", slower and better on real photos; or
            "scoredvi-paper". A `ScoreDVI` or `PaperScoreDVI` gives those two with your settings.
        strength: From 0, which returns the input, to 1, the posterior mean. Above 1, up to 2, the
            noise is taken to be that many times stronger. A pair is for brightness and colour.
        channel_axis: Where the channels are, as in scikit-image. None makes (Z, H, W) a stack.
        seed: Of the noise that a learned score or the published ScoreDVI draws.
        device: None picks CUDA, MPS or the CPU.

    Raises:
        ValueError: The image or an option is unusable. The message names the cause.
    """
    brightness, colour = _checked_strength(strength)
    if not (isinstance(method, Method) or (isinstance(method, str) and method in METHODS)):
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    optimiser = METHODS[method] if isinstance(method, str) else method
    canvas, seen = observe(image, channel_axis, noise, device)
    colour = colour if seen.y.shape[1] == 3 else brightness

    @cache
    def solved(excess: float) -> Posterior:
        return _solve(canvas, replace(seen, excess=excess), prior, optimiser, seed)

    main, other = (solved(max(value, 1.0)) for value in (brightness, colour))
    shown, share = main.mean, min(brightness, 1.0)
    if colour != brightness:
        light, tint = share * (main.mean - seen.y), min(colour, 1.0) * (other.mean - seen.y)
        shown, share = seen.y + tint + (light - tint).mean(1, keepdim=True), 1.0
    known = noise if main.score is None else main.seen.noise  # a learned score brings its own
    bounds: Bounds = "range" if known is None else "type" if known.signed else "positive"
    return Result(canvas, main, noise, canvas.image(shown, share, bounds))


def _solve(
    canvas: Canvas, seen: Observation, prior: PriorLike, optimiser: Method | None, seed: int
) -> Posterior:
    if optimiser is not None:
        (last,) = deque(optimiser.states(canvas, seen, prior, seed), maxlen=1)
        mean, std = last.joined("mean"), last.joined("variance").sqrt_()
    elif isinstance(prior := as_prior(prior), Score):
        if seen.excess > 1:
            raise ValueError("a learned score knows one noise only, so strength cannot exceed 1")
        y = seen.in_units(seen.y)
        estimate, score = solve(prior, y, seen.noise, seeded("score", seed, y.device))
        seen = replace(seen, noise=seen.noise or prior.noise)
        return Posterior(seen, seen.normalised(estimate), None, score)
    else:
        seen = tweedie.informed(seen, prior)
        mean, std = tweedie.posterior(seen, prior)
    return Posterior(seen, *seen.finished(mean, std))


def _checked_strength(strength: Strength) -> tuple[float, float]:
    values = list(strength) if isinstance(strength, tuple | list) else [strength] * 2
    if len(values) != 2 or not all(isinstance(v, Real) and 0 <= v <= 2 for v in values):
        raise ValueError(
            f"strength must be from 0 to 2, or a pair for brightness and colour, not {strength}"
        )
    return values[0], values[1]


def estimate_noise(
    image: ArrayLike | Tensor,
    *,
    channel_axis: ChannelAxis = "auto",
    device: str | torch.device | None = None,
) -> NoiseModel:
    """The noise's family and level, from one image and in its own units.

    Returns a Gaussian, Gamma, Poisson or Rayleigh model, or Poisson plus Gaussian. Any other noise
    comes back as a Gaussian: with a `kernel` if it is correlated, a `curve` for its dependence on
    brightness, and a map as `sigma` if it differs much from place to place.
    """
    return denoise(image, channel_axis=channel_axis, device=device).noise
