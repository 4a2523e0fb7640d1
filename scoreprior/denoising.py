"""denoise(): the one entry point behind the command line, the demo and the notebooks."""

from collections import deque
from dataclasses import replace

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from scoreprior import tweedie
from scoreprior.dvi.fast import ScoreDVI
from scoreprior.dvi.method import Method
from scoreprior.dvi.paper import PaperScoreDVI
from scoreprior.images.arrays import ChannelAxis
from scoreprior.noise import NoiseModel
from scoreprior.noise.base import seeded
from scoreprior.observation import observe
from scoreprior.priors.loading import PriorLike, as_prior
from scoreprior.priors.score import Score
from scoreprior.result import Result

METHODS = {"tweedie": None, "scoredvi": ScoreDVI(), "scoredvi-paper": PaperScoreDVI()}


def denoise(
    image: ArrayLike | Tensor,
    *,
    noise: NoiseModel | None = None,
    prior: PriorLike = None,
    method: str | Method = "tweedie",
    strength: float = 1.0,
    channel_axis: ChannelAxis = "auto",
    seed: int = 0,
    device: str | torch.device | None = None,
) -> Result:
    """Estimate the clean image, and how far off each of its values may be.

    Args:
        image: An array, (H, W) or (H, W, C), or a tensor, (C, H, W) or (B, C, H, W), of any
            integer or float type and any range. Three channels are colour; any other number are
            separate grey images.
        noise: The noise model, with parameters in the image's own units. None means unknown.
        prior: A prior, a learned score, what `load_prior` takes, or any `denoiser(x, sigma)`.
            None is the bundled prior.
        method: "tweedie", one pass; "scoredvi", slower and better on real photos; or
            "scoredvi-paper". A `ScoreDVI` or `PaperScoreDVI` gives those two with your settings.
        strength: From 0, which returns the input, to 1, the posterior mean.
        channel_axis: Where the channels are, as in scikit-image. None makes (Z, H, W) a stack.
        seed: Of the noise that a learned score or the published ScoreDVI draws.
        device: None picks CUDA, MPS or the CPU.

    Raises:
        ValueError: The image or an option is unusable. The message names the cause.
    """
    if not 0 <= strength <= 1:
        raise ValueError(f"strength must be from 0 to 1, not {strength}")
    if not (isinstance(method, Method) or (isinstance(method, str) and method in METHODS)):
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    optimiser = METHODS[method] if isinstance(method, str) else method
    canvas, seen = observe(image, channel_axis, noise, device)
    if optimiser is not None:
        (last,) = deque(optimiser.states(canvas, seen, prior, seed), maxlen=1)
        return Result(
            canvas, seen, last.joined("mean"), last.joined("variance").sqrt_(), strength, not noise
        )
    prior = as_prior(prior)
    if isinstance(prior, Score):
        y = seen.in_units(seen.y)
        estimate, score = prior.solve(y, noise, seeded("score", seed, y.device))
        seen = replace(seen, noise=noise or prior.noise)
        return Result(canvas, seen, seen.normalised(estimate), None, strength, False, score)
    seen = tweedie.informed(seen, prior)
    mean, std = tweedie.posterior(seen, prior)
    return Result(canvas, seen, mean, std, strength, bounded=noise is None)


def estimate_noise(
    image: ArrayLike | Tensor,
    *,
    channel_axis: ChannelAxis = "auto",
    device: str | torch.device | None = None,
) -> NoiseModel:
    """The noise's family and level, from one image and in its own units.

    Returns a Gaussian, Gamma, Poisson or Rayleigh model, or Poisson plus Gaussian. Noise that is
    correlated between pixels comes back as a Gaussian with a kernel, whose `sigma` is its std.
    """
    return denoise(image, channel_axis=channel_axis, device=device).noise
