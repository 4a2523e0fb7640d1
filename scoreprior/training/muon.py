"""The Muon optimiser, for convolutions. Torch's own is absent from 2.8 and takes only matrices."""

from collections.abc import Sequence

import torch
from torch import Tensor

MOMENTUM = 0.95
DECAY = 0.02
LARGEST = 10  # a gradient is cut to this many velocities; pure noise makes it about 6


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push every singular value of a batch of matrices towards 1, by five Newton-Schulz steps."""
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


@torch.no_grad()
def muon_step(
    weights: Sequence[Tensor],
    gradients: Sequence[Tensor],
    velocities: Sequence[Tensor],
    rate: Tensor,
) -> None:
    """Update the weights and velocities in place, working in the gradients' precision."""
    alike: dict[torch.Size, list[tuple[Tensor, Tensor]]] = {}
    for weight, gradient, velocity in zip(weights, gradients, velocities, strict=True):
        room = LARGEST * velocity.norm() / gradient.norm()
        gradient = gradient * room.where(room > 0, 1).clamp(max=1)
        velocity.lerp_(gradient.to(velocity), 1 - MOMENTUM)
        ahead = gradient.lerp(velocity.to(gradient), MOMENTUM)
        alike.setdefault(weight.shape, []).append((weight, ahead.movedim(1, -1)))
    kept = 1 - rate * DECAY
    for group in alike.values():
        stack = torch.stack([ahead for _, ahead in group])
        updates = orthogonalise(stack.flatten(2)).view(stack.shape).movedim(-1, 2)
        for (weight, _), update in zip(group, updates.float() * rate, strict=True):
            weight.mul_(kept).sub_(update)
