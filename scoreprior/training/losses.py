"""What the bundled prior is trained to minimise. Errors are in units of the noise."""

from torch import Tensor

FLOOR = 0.1  # errors below this hardly show, and should not take the net's capacity
ROUNDING_FLOOR = 3  # nor should those below about one grey level
OUTLIER_RATIO = 10  # variances: a crop whose error is larger still counts as one of this size
STD_WEIGHT = 0.15


def posterior_loss(
    mean: Tensor, std: Tensor, clean: Tensor, drift: Tensor | float, rounding: Tensor | float
) -> Tensor:
    """Each crop's MSE over its predicted variance, plus the Gaussian likelihood of its errors.

    The division gives easy and hard crops the same say. The divisor depends on the noisy image
    alone, bar surprises, so the minimiser is still the posterior mean, as Tweedie's formula needs.
    Each term holds the other's output constant, so the mean cannot hide its errors behind the std.
    `drift` is an error that cannot be seen in the image, and only the std is asked to cover it.
    """

    def per_crop(x: Tensor) -> Tensor:
        return x.flatten(1).mean(1)

    floor = FLOOR**2 + (ROUNDING_FLOOR * rounding) ** 2
    error = per_crop((mean - clean).square())
    expected = per_crop(std.square() + floor).maximum(error / OUTLIER_RATIO).detach()
    variance = std.square() + floor / 25
    misfit = ((mean.detach() - clean - drift).square() + floor / 25) / variance
    # Likewise, one value far outside its error bar pulls as one at OUTLIER_RATIO stds does.
    misfit = misfit * (OUTLIER_RATIO**2 / misfit.detach()).clamp(max=1)
    return (error / expected).mean() + STD_WEIGHT * (misfit + variance.log()).mean()
