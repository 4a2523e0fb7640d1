"""What the bundled prior is trained to minimise."""

from torch import Tensor

FLOOR = (1.5 / 255) ** 2  # errors below this hardly show, and should not take the net's capacity
STD_WEIGHT = 0.15


def posterior_loss(mean: Tensor, std: Tensor, clean: Tensor, drift: Tensor | float = 0) -> Tensor:
    """Each crop's MSE over its predicted variance, plus the Gaussian likelihood of its errors.

    The division gives weak and strong noise the same say. The divisor depends on the noisy image
    alone, so the minimiser is still the posterior mean, as Tweedie's formula needs. Each term
    holds the other's output constant, so the mean cannot hide its errors behind the std.
    `drift` is an error that cannot be seen in the image, and only the std is asked to cover it.
    """
    squared, variance = (mean - clean).square(), std.square() + FLOOR / 25
    relative = squared.mean((1, 2, 3)) / (variance.detach().mean((1, 2, 3)) + FLOOR)
    likelihood = ((mean.detach() - clean - drift).square() + FLOOR / 25) / variance + variance.log()
    return relative.mean() + STD_WEIGHT * likelihood.mean()
