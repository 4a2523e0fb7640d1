"""One pass of a prior: Tweedie's formula, E[x | y] = y + Sigma grad log p(y)."""

from torch import Tensor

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
    unbiased = noise.unbias(y * scale + offset)
    sigma, neighbours = noise.describe(unbiased)
    return prior.posterior((unbiased - offset) / scale, sigma / scale, neighbours=neighbours)
