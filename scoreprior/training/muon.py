"""The Muon optimiser, for convolutions. Torch's own is absent from 2.8 and takes only matrices."""

import torch
from torch import Tensor

MOMENTUM = 0.95
DECAY = 0.02


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1, by five Newton-Schulz steps."""
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


@torch.no_grad()
def muon_step(weight: Tensor, gradient: Tensor, velocity: Tensor, rate: float) -> None:
    """Update `weight` and `velocity` in place, working in the gradient's precision."""
    velocity.lerp_(gradient.to(velocity), 1 - MOMENTUM)
    ahead = gradient.lerp(velocity.to(gradient), MOMENTUM).permute(0, 2, 3, 1)
    update = orthogonalise(ahead.flatten(1)).view(ahead.shape).permute(0, 3, 1, 2)
    weight.mul_(1 - rate * DECAY).add_(update, alpha=-rate)
