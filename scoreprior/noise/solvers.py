"""Root finders for the equations that have no closed form."""

from collections.abc import Callable

import torch
from torch import Tensor

Function = Callable[[Tensor], Tensor]
MAX_STEPS = 200
MAX_HALVINGS = 30


def settled(new: Tensor, old: Tensor) -> bool:
    return bool((new - old).abs().max() <= 16 * torch.finfo(new.dtype).eps * new.abs().max())


def fixed_point(update: Function, x: Tensor) -> Tensor:
    """Repeat x = update(x) until it stops moving."""
    for _ in range(MAX_STEPS):
        x, old = update(x), x
        if settled(x, old):
            break
    return x


def newton(residual: Function, x: Tensor, coupled: bool = False) -> Tensor:
    """Solve residual(x) = 0 from a start in its domain, outside which it must give NaN.

    Each pixel is an equation of its own, unless `coupled`: then the Jacobian must be symmetric and
    positive definite. A step is halved until it stays in the domain and lowers the residual.
    """

    def size(r: Tensor) -> Tensor:
        return r.norm() if coupled else r.abs()

    for _ in range(MAX_STEPS):
        r, jacobian = torch.func.vjp(residual, x)[:2]
        if coupled:
            step = conjugate_gradients(lambda v, times=jacobian: times(v)[0], r)  # type: ignore[misc]
        else:
            step = r / jacobian(torch.ones_like(r))[0]
        step = step.nan_to_num(0, 0, 0)
        for _ in range(MAX_HALVINGS):
            good = (size(residual(x - step)) <= size(r)) | (step == 0)
            if good.all():
                break
            step = step.where(good, step / 2)
        x, old = x - step * good, x
        if settled(x, old):
            break
    return x


def conjugate_gradients(times: Function, b: Tensor) -> Tensor:
    """Solve times(x) = b, for a symmetric, positive definite map."""
    x, r, direction = torch.zeros_like(b), b, b
    for _ in range(MAX_STEPS):
        energy = r.square().sum()
        if energy <= 1e-6 * b.square().sum():
            break
        product = times(direction)
        length = energy / (direction * product).sum()
        x, r = x + length * direction, r - length * product
        direction = r + r.square().sum() / energy * direction
    return x
