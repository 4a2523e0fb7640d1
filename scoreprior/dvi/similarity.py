"""A prior that needs no training: a pixel is like those nearby whose surroundings are like its."""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import blur

REACH = 7


def similar_pixels(mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance of a Gaussian prior for each pixel, from a first posterior.

    Patches of 3 x 3 count as alike when they differ by no more than that posterior's doubt.
    """
    height, width = mean.shape[2:]
    padded = functional.pad(mean, (REACH + 1,) * 4, mode="replicate")
    centre = padded[..., REACH : REACH + height + 2, REACH : REACH + width + 2]
    sharpness = -1 / (9 * mean.shape[1] * blur(variance.mean(1, keepdim=True), 2.0))
    total, first, second = torch.zeros_like(sharpness), *torch.zeros(2, *mean.shape).to(mean)
    for top, left in product(range(2 * REACH + 1), repeat=2):
        if (top + left) % 2:  # a pixel next to one that is used has little to add
            continue
        gap = padded[..., top : top + height + 2, left : left + width + 2] - centre
        distance = (squared := gap.square()).sum(1, keepdim=True)
        distance = distance[..., :-2] + distance[..., 1:-1] + distance[..., 2:]
        distance = distance[..., :-2, :] + distance[..., 1:-1, :] + distance[..., 2:, :]
        weight = distance.mul_(sharpness).clamp_(min=-30).exp_()
        total += weight
        first.addcmul_(weight, gap[..., 1:-1, 1:-1])
        second.addcmul_(weight, squared[..., 1:-1, 1:-1])
    return mean + first / total, (second / total - (first / total).square()).clamp(min=0)
