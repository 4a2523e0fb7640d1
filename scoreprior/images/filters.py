"""Small linear filters on (..., H, W) tensors."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def mirrored(start: int, stop: int, size: int, device: torch.device) -> Tensor:
    """The indices start..stop on an axis of `size` samples that is mirrored at both ends."""
    index = torch.arange(start, stop, device=device) % (2 * size)
    return torch.minimum(index, 2 * size - 1 - index)


def extend(x: Tensor, rows: int, columns: int) -> Tensor:
    """Mirror `x` past its bottom and right edges, by any amount, to the given size."""
    for axis, size in ((-2, rows), (-1, columns)):
        if size > x.shape[axis]:
            x = torch.cat(
                [x, x.index_select(axis, mirrored(x.shape[axis], size, x.shape[axis], x.device))],
                axis,
            )
    return x


def extend_to_multiple(x: Tensor, stride: int) -> Tensor:
    """Mirror `x` until `stride` divides its sides."""
    return extend(x, *(math.ceil(side / stride) * stride for side in x.shape[-2:]))


def convolve(x: Tensor, kernel: Tensor) -> Tensor:
    """Correlate each plane with an odd-sized kernel, repeating the edge pixels."""
    rows, columns = (side // 2 for side in kernel.shape)
    planes = x.reshape(1, -1, *x.shape[-2:])
    planes = functional.pad(planes, (columns, columns, rows, rows), mode="replicate")
    # With so few taps and planes, shifted sums are several times faster than conv2d.
    total, (height, width) = x.new_zeros(1, planes.shape[1], *x.shape[-2:]), x.shape[-2:]
    for top, taps in enumerate(kernel.tolist()):
        for left, tap in enumerate(taps):
            total.add_(planes[..., top : top + height, left : left + width], alpha=tap)
    return total.view(x.shape)


def blur(x: Tensor, width: float) -> Tensor:
    """Gaussian blur whose std is `width` pixels."""
    radius = math.ceil(2.5 * width)
    taps = (-0.5 * (torch.arange(-radius, radius + 1) / width) ** 2).softmax(0)
    return convolve(convolve(x, taps[None]), taps[:, None])


def pooled(x: Tensor, factor: int) -> Tensor:
    """The mean of each square of this side, which must divide the sides of x."""
    if factor % 2:
        return x if factor == 1 else functional.avg_pool2d(x, factor)
    rows = x[..., ::2, :] + x[..., 1::2, :]  # many times faster than `avg_pool2d`
    return pooled((rows[..., ::2] + rows[..., 1::2]).mul_(0.25), factor // 2)


def wide_blur(x: Tensor, width: int) -> Tensor:
    """A cheap blur of a (B, C, H, W) batch by about `width` pixels, made at a lower resolution."""
    cells = blur(pooled(extend_to_multiple(x, width), width), 1.0)
    wide = functional.interpolate(cells, scale_factor=width, mode="bilinear")
    return wide[..., : x.shape[2], : x.shape[3]]


def binomial(x: Tensor) -> Tensor:
    """The smallest smooth blur: weights of 1, 2, 1 each way."""
    taps = torch.tensor([[0.25, 0.5, 0.25]])
    return convolve(convolve(x, taps), taps.T)


def local_mean(x: Tensor) -> Tensor:
    """A mean over about 12 pixels each way, for a (B, C, H, W) batch whose sides 4 divides."""
    coarse = pooled(x, 4)
    coarse = functional.avg_pool2d(functional.pad(coarse, (1, 1, 1, 1), mode="replicate"), 3, 1)
    return functional.interpolate(coarse, scale_factor=4, mode="bilinear")


def sample_blocks(y: Tensor, side: int, most: int) -> Tensor:
    """(B, C, H, W) -> (B, C, rows, columns, side, side): an even grid, at most `most` a side."""
    y = extend(y, side, side)
    for axis in (2, 3):
        length = y.shape[axis]
        count = min(most, length // side)
        middles = (2 * torch.arange(count, device=y.device) + 1) * length // (2 * count)
        starts = (middles - side // 2) // 8 * 8  # in step with JPEG's blocks
        y = y.index_select(axis, (starts[:, None] + torch.arange(side, device=y.device)).flatten())
    return y.unfold(2, side, side).unfold(3, side, side)
