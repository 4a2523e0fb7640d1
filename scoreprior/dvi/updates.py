"""The least of the negative ELBO over one factor of q at a time, in closed form."""

from collections.abc import Callable

import torch
from torch import Tensor

from scoreprior.dvi.elbo import LOG_2_PI, Hyperprior, Q

Pool = Callable[[Tensor], Tensor]


def precision(r: Tensor, q: Q, p: Hyperprior) -> Q:
    """Phi: the Gamma prior is conjugate, and has seen one residual."""
    return q._replace(alpha=p.alpha + 0.5, beta=p.beta + r / 2)


def assignment(q: Q, prior_weight: float) -> Q:
    """Z, with q(phi) at its optimum, where L1 + L3 is a Student-t kernel in the residual.

    As in the paper, E log p(x) has no value and takes no part.
    """
    fit = prior_weight / 2 * q.variance.log() - q.alpha * q.beta.log()
    return q._replace(pi=(q.d.digamma() + fit.sum_to_size(q.d.shape)).softmax(0))


def weights(q: Q, p: Hyperprior) -> Q:
    """Omega: the Dirichlet prior has seen the soft count pi."""
    return q._replace(d=p.d + q.pi)


def rate(q: Q, p: Hyperprior, pool: Pool) -> Hyperprior:
    """The beta that is least for L3, among pixels that `pool` averages together."""
    return p._replace(beta=p.alpha / pool((q.pi * q.alpha / q.beta).sum(0)))


def shift(residual: Tensor, q: Q, pool: Pool, so_far: Tensor, stiffness: Tensor) -> Tensor:
    """The further change of brightness that is best among pixels that `pool` averages together.

    A prior does not mind how bright an image is, so only L1 changes. The total change has a
    Gaussian prior of mean zero, whose precision is `stiffness` for each pixel.
    """
    tau = q.pi * q.alpha / q.beta
    pull = pool((tau * residual).sum(0)) - stiffness * so_far
    return pull / (pool(tau.sum(0)) + stiffness)


def unclipped(residual: Tensor, tau: Tensor, side: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, variance and entropy of a residual clipped from below (side -1) or above (+1).

    Its q is the likelihood N(0, 1 / tau), cut off at the value seen.
    """
    std = tau.rsqrt()
    cut = (side * residual / std).clamp(-10, 10)  # beyond this, float32 loses the tail
    log_mass = ((cut / 2**0.5).erfc() / 2).log()
    hazard = (-(cut.square() + LOG_2_PI) / 2 - log_mass).exp()
    entropy = std.log() + log_mass + (LOG_2_PI + 1 + cut * hazard) / 2
    mean = side * torch.maximum(std * hazard, side * residual)
    return mean, (1 - hazard * (hazard - cut)).clamp(0, 1) / tau, entropy


def gaussian_image(y: Tensor, noise: Tensor, mean: Tensor, variance: Tensor) -> tuple[Tensor, ...]:
    """X, for the prior N(mean, variance) and noise of this variance."""
    gain = variance / (variance + noise)
    return mean.lerp(y, gain), gain * noise
