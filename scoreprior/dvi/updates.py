"""The least of the negative ELBO over one factor of q at a time, in closed form."""

from collections.abc import Callable

from torch import Tensor

from scoreprior.dvi.elbo import Hyperprior, Q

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


def gaussian_image(y: Tensor, noise: Tensor, mean: Tensor, variance: Tensor) -> tuple[Tensor, ...]:
    """X, for the prior N(mean, variance) and noise of this variance."""
    gain = variance / (variance + noise)
    return mean.lerp(y, gain), gain * noise
