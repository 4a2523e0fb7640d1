"""One pass of a prior: Tweedie's formula, E[x | y] = y + Sigma grad log p(y)."""

from torch import Tensor

from scoreprior.filters import blur, keep_light, wide_blur
from scoreprior.noise import NoiseModel
from scoreprior.priors.prior import Prior


def posterior(
    y: Tensor, prior: Prior, noise: NoiseModel | None, offset: float, scale: float
) -> tuple[Tensor, Tensor]:
    """The posterior mean and std. The noise model acts on y * scale + offset, the image's units.

    A known noise is first made additive with mean zero, and the prior is told its covariance.
    """
    if noise is None:
        return prior.posterior(y)
    # float32 cannot hold small changes on a large offset, and MPS has no float64.
    precise = y.cpu().double() if abs(offset) > 1e3 * scale else y
    unbiased = noise.unbias(precise * scale + offset)
    sigma, neighbours = noise.describe(_rough_guess(unbiased, noise))
    if not sigma.max() < 1e9 * scale:
        raise ValueError(f"{noise} dwarfs this image; its parameters are in the image's own units")
    z, sigma, neighbours = (
        x.to(y) for x in ((unbiased - offset) / scale, sigma / scale, neighbours)
    )
    mean, std = prior.posterior(z, sigma, neighbours=neighbours)
    return keep_light(mean, z), std


def _rough_guess(unbiased: Tensor, noise: NoiseModel) -> Tensor:
    """A blur to stand in for x: wider where photons are scarce, so that none is its own peak."""
    near, wide = blur(unbiased, 1.0), wide_blur(unbiased, 4)
    variance = noise.covariance(wide)[0]
    scarce = (variance / (variance + 0.5 * wide.square())).nan_to_num(1).square()
    return near.lerp(wide, scarce)
