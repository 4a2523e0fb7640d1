"""Circular convolution with a small kernel: the papers' matrix A."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

Kernel = tuple[tuple[float, ...], ...]
PAPER = ((0.05, 0.1, 0.05), (0.1, 0.4, 0.1), (0.05, 0.1, 0.05))
MIN_RESPONSE = 0.01  # of the largest: below this, undoing the kernel drowns the image
MIN_IN_NOISE = 0.001  # for a kernel that filters only the noise, and so is seldom undone
GRID = 240  # frequencies a side, at which that is checked


def as_kernel(kernel: ArrayLike, smallest: float = MIN_RESPONSE) -> Kernel:
    """Check a kernel, and freeze it so that models can be compared and hashed."""
    taps = np.asarray(kernel, float)
    if taps.ndim != 2 or not taps.size or not np.isfinite(taps).all():
        raise ValueError(f"a kernel must be a 2-D array of finite numbers, not {kernel!r}")
    response = np.abs(np.fft.rfft2(taps, [max(GRID, side) for side in taps.shape]))
    if response.min() <= smallest * response.max():
        raise ValueError(
            "the kernel cannot be inverted: it all but removes some frequency; "
            "give its centre more weight"
        )
    return tuple(map(tuple, taps.tolist()))


def apply(
    kernel: ArrayLike | None, x: Tensor, inverse: bool = False, transpose: bool = False
) -> Tensor:
    """A x, or the same with the inverse or transpose of A. No kernel means the identity."""
    if kernel is None:
        return x
    size = x.shape[-2:]
    response = torch.fft.rfft2(wrapped(kernel, x.new_zeros(size)))
    response = response.conj() if transpose else response
    spectrum = torch.fft.rfft2(x.contiguous())  # torch 2.8's FFT fails on expanded tensors
    return torch.fft.irfft2(spectrum * (1 / response if inverse else response), size)


def wrapped(kernel: ArrayLike, plane: Tensor) -> Tensor:
    """The kernel added into a plane, with its centre at the origin and wrapped round the edges."""
    taps = torch.tensor(np.asarray(kernel), dtype=plane.dtype, device=plane.device)
    rows, columns = (
        (torch.arange(count, device=plane.device) - count // 2) % side
        for count, side in zip(taps.shape, plane.shape, strict=True)
    )
    return plane.index_put_((rows[:, None], columns), taps, accumulate=True)


def impulse() -> Tensor:
    """One bright pixel, with room around it for a filter's response."""
    pixel = torch.zeros(64, 64)
    pixel[32, 32] = 1
    return pixel


def autocovariance(response: Tensor) -> tuple[float, float]:
    """The variance and neighbour covariance of unit white noise after this impulse response."""
    shifted = (response.roll(1, -1) + response.roll(1, -2)) / 2
    return float(response.square().sum()), float((response * shifted).sum())
