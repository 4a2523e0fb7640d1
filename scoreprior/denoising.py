"""denoise(): the one entry point behind the command line and the demo."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from scoreprior import tweedie
from scoreprior.hardware import choose_device
from scoreprior.images.arrays import Canvas, ChannelAxis
from scoreprior.noise import NoiseModel
from scoreprior.priors.prior import Prior
from scoreprior.priors.storage import DEFAULT, load_prior


@dataclass(frozen=True, eq=False)
class Result:
    """Arrays for an array, and tensors on the same device for a tensor."""

    image: Any
    """The denoised image, with the shape, type and units of the input."""
    std: Any
    """The posterior std of each value, with the same shape and units, in float32."""


def denoise(
    image: ArrayLike | Tensor,
    *,
    noise: NoiseModel | None = None,
    prior: Prior | str | Path | None = None,
    strength: float = 1.0,
    channel_axis: ChannelAxis = "auto",
    device: str | torch.device | None = None,
) -> Result:
    """Estimate the clean image, and how far off each of its values may be.

    Args:
        image: An array, (H, W) or (H, W, C), or a tensor, (C, H, W) or (B, C, H, W), of any
            integer or float type and any range. Three channels are colour; any other number are
            separate grey images.
        noise: The noise model, with parameters in the image's own units. None means unknown.
        prior: A prior, or what `load_prior` takes. None is the bundled one.
        strength: From 0, which returns the input, to 1, the posterior mean.
        channel_axis: Where the channels are, as in scikit-image. None makes (Z, H, W) a stack.
        device: None picks CUDA, MPS or the CPU.

    Raises:
        ValueError: The image or an option is unusable. The message names the cause.
    """
    if not 0 <= strength <= 1:
        raise ValueError(f"strength must be from 0 to 1, not {strength}")
    if not isinstance(noise, NoiseModel | None):
        raise ValueError(f"noise must be a noise model, such as Gaussian(25), not {noise!r}")
    if isinstance(prior, str | Path | None):
        prior = load_prior(DEFAULT if prior is None else prior)
    elif not isinstance(prior, Prior):
        raise ValueError(f"prior must be a folder or come from load_prior, not {prior!r}")
    canvas = Canvas(image, channel_axis)
    y = canvas.batch.to(choose_device(device))
    mean, std = tweedie.posterior(y, prior, noise, canvas.offset, canvas.scale)
    return Result(canvas.image(mean, strength, bounded=noise is None), canvas.std(std))
