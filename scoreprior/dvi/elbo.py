"""The negative ELBO, L1 + lambda L2 + L3 + L4 + L5, term by term (S8).

Each pixel picks one of K components: z ~ Categorical(omega), with omega ~ Dirichlet(d). Component k
has a clean value x_k from its own prior, a noise precision phi_k ~ Gamma(alpha, beta), and
y ~ N(x_k, 1 / phi_k). Tensors have the components first. Each term is a sum, in nats.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

LOG_2_PI = math.log(2 * math.pi)


class Q(NamedTuple):
    """The variational posterior. For image-wise fusion (S14-S16), all pixels share one pi and d."""

    mu: Tensor
    variance: Tensor
    alpha: Tensor
    beta: Tensor
    pi: Tensor
    d: Tensor


class Hyperprior(NamedTuple):
    """The Gamma prior of the noise's precision, and the Dirichlet prior of the weights."""

    alpha: Tensor
    beta: Tensor
    d: Tensor


def squared_error(y: Tensor, mu: Tensor, variance: Tensor) -> Tensor:
    """r = E[(y - x)^2]."""
    return (y - mu).square() + variance


def likelihood_term(r: Tensor, q: Q) -> Tensor:
    """L1 = -E log p(y | x, phi, z) (S13), given the squared error r."""
    log_precision = q.alpha.digamma() - q.beta.log()
    return (q.pi * (r * q.alpha / q.beta - log_precision + LOG_2_PI)).sum() / 2


def image_term(q: Q) -> Tensor:
    """The part of L2 = E KL(q(x), p(x)) that has a value: minus the entropy of q(x) (S3, S10).

    The rest is -E log p(x), of which only the gradient is known: see `prior_gradients`.
    """
    return -(q.pi * (q.variance.log() + LOG_2_PI + 1)).sum() / 2


def precision_term(q: Q, p: Hyperprior) -> Tensor:
    """L3 = E KL(q(phi), p(phi)) (S9)."""
    shapes = p.alpha.lgamma() - q.alpha.lgamma() + (q.alpha - p.alpha) * q.alpha.digamma()
    rates = p.alpha * (q.beta / p.beta).log() + (p.beta - q.beta) * q.alpha / q.beta
    return (q.pi * (shapes + rates)).sum()


def assignment_term(q: Q) -> Tensor:
    """L4 = E KL(q(z), p(z | omega)) (S11)."""
    return (q.pi * (q.pi.clamp(min=1e-30).log() - _log_weights(q.d))).sum()


def weight_term(q: Q, p: Hyperprior) -> Tensor:
    """L5 = KL(q(omega), p(omega)) (S12)."""

    def log_normaliser(d: Tensor) -> Tensor:
        return d.sum(0).lgamma() - d.lgamma().sum(0)

    normalisers = log_normaliser(q.d) - log_normaliser(p.d)
    return normalisers.sum() + ((q.d - p.d) * _log_weights(q.d)).sum()


def terms(r: Tensor, q: Q, p: Hyperprior) -> dict[str, Tensor]:
    """L1 to L5 by name (S8)."""
    return {
        "L1": likelihood_term(r, q),
        "L2": image_term(q),
        "L3": precision_term(q, p),
        "L4": assignment_term(q),
        "L5": weight_term(q, p),
    }


def loss(parts: dict[str, Tensor], prior_weight: float) -> Tensor:
    """L1 + lambda L2 + L3 + L4 + L5."""
    return torch.stack(list(parts.values())).sum() + (prior_weight - 1) * parts["L2"]


def prior_gradients(
    denoiser: Callable[[Tensor, Tensor], Tensor], mu: Tensor, variance: Tensor, epsilon: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradients of -E log p(x) in mu (S4) and sigma^2 (S5), from the M draws in `epsilon`.

    The paper's S5 lacks the 1 / (2 sigma). The score is that of the prior blurred by sigma (S6).
    """
    sigma = variance.sqrt()
    x = mu + sigma * epsilon
    score = (denoiser(x, sigma) - x) / variance
    return -score.mean(0), -(score * epsilon).mean(0) / (2 * sigma)


def noise_aware_weight(std: float) -> float:
    """The paper's lambda, for noise of this std on a 0..1 image."""
    return 0.5 if std <= 10 / 255 else 1.0 if std <= 25 / 255 else 2.0


def fuse(q: Q) -> tuple[Tensor, Tensor]:
    """The mean and variance of the mixture."""
    mean = (q.pi * q.mu).sum(0)
    return mean, (q.pi * squared_error(mean, q.mu, q.variance)).sum(0)


def _log_weights(d: Tensor) -> Tensor:
    """E log omega."""
    return d.digamma() - d.sum(0).digamma()
