"""denoise(): the one entry point behind the command line, the demo and the notebooks."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from scoreprior.denoising.job import Job, Strength
from scoreprior.denoising.result import Result
from scoreprior.images.arrays import ChannelAxis
from scoreprior.noise import NoiseModel
from scoreprior.priors.loading import PriorLike
from scoreprior.priors.method import Method

__all__ = ["Job", "denoise", "estimate_noise"]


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
        method: "tweedie", one pass; "scoredvi", slower, and better on strange noise; or
            "scoredvi-paper". A `ScoreDVI` or `PaperScoreDVI` gives those two with your settings.
        strength: From 0, which returns the input, to 1, the posterior mean. Above 1, up to 2, the
            noise is taken to be that many times stronger. A pair is for brightness and colour.
        channel_axis: Where the channels are, as in scikit-image. None makes (Z, H, W) a stack.
        seed: Of the noise that a learned score or ScoreDVI draws.
        device: None picks CUDA, MPS or the CPU.

    Raises:
        ValueError: The image or an option is unusable. The message names the cause.
    """
    job = Job(
        image,
        noise=noise,
        prior=prior,
        method=method,
        channel_axis=channel_axis,
        seed=seed,
        device=device,
    )
    return job.result(strength)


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
