"""Stand-ins for missing values, so that filters and nets meet no hole."""

from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import binomial, extend_to_multiple


def filled(x: Tensor, missing: Tensor) -> Tensor:
    """A (B, C, H, W) batch with each missing value replaced by the mean of the nearest others.

    Wide gaps are filled with constant squares, which no estimate of the noise counts.
    """
    present = (~missing).to(x)
    x = x.masked_fill(missing, 0)
    total, mass = binomial(x), binomial(present)
    return x.where(~missing, (total / mass).where(mass >= 0.5, _squares(x, present)))


def _squares(total: Tensor, mass: Tensor) -> Tensor:
    """`total / mass`, in the smallest aligned square that has any mass."""
    height, width = total.shape[2:]
    if max(height, width) == 1 or mass.all():
        return (total / mass).where(mass > 0, 0)
    halves = (functional.avg_pool2d(extend_to_multiple(x, 2), 2) for x in (total, mass))
    wider = functional.interpolate(_squares(*halves), scale_factor=2)[..., :height, :width]
    return (total / mass).where(mass > 0, wider)
