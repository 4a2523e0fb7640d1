"""The Muon optimiser, for convolutions. Torch's own is absent from 2.8 and takes only matrices."""

import torch
from torch import Tensor
from torch.nn.utils import get_total_norm

MOMENTUM = 0.95
WEIGHT_DECAY = 0.02


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push every singular value of a batch of matrices towards 1, by five Newton-Schulz steps."""
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


@torch.no_grad()
def muon_step(
    weights: list[Tensor], gradients: tuple[Tensor, ...], velocities: list[Tensor], rate: float
) -> None:
    """Update the weights and velocities in place, orthogonalising in the gradients' precision.

    The `_foreach` calls work on all tensors at once, which a GPU needs to stay busy.
    """
    nesterov = [torch.empty_like(velocity) for velocity in velocities]
    torch._foreach_copy_(nesterov, gradients)
    torch._foreach_div_(nesterov, get_total_norm(nesterov) + 1e-30)  # so that no batch dominates
    torch._foreach_lerp_(velocities, nesterov, 1 - MOMENTUM)
    torch._foreach_lerp_(nesterov, velocities, MOMENTUM)
    torch._foreach_mul_(weights, 1 - rate * WEIGHT_DECAY)
    by_shape: dict[torch.Size, list[int]] = {}
    for index, weight in enumerate(weights):
        by_shape.setdefault(weight.shape, []).append(index)
    for group in by_shape.values():
        stack = torch.stack([nesterov[index].movedim(1, -1) for index in group])
        updates = orthogonalise(stack.flatten(2).to(gradients[0])).view(stack.shape).float() * rate
        torch._foreach_sub_([weights[index] for index in group], updates.movedim(-1, 2).unbind())
