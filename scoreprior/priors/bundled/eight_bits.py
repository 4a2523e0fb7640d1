"""Convolutions in eight-bit integers, and the same rounding in floats, for training."""

import torch
from torch import Tensor
from torch.nn import functional

ZERO = 128  # the byte b stands for (b - ZERO) * step
TYPICAL = 40  # steps: the largest rms of one pixel's features
WEIGHT_STEPS = 63  # each way: with more, a CPU without VNNI would saturate its 16-bit sums
STRIP = 2**19  # values


def bounded(x: Tensor, step: float, rounded: bool) -> Tensor:
    """Within the range of a byte. Rounding keeps the gradient: the straight-through estimator."""
    x = functional.hardtanh(x, -ZERO * step, (255 - ZERO) * step)
    if rounded:
        x.detach().div_(step).round_().mul_(step)
    return x


def weight_steps(weight: Tensor) -> Tensor:
    """One for each output channel."""
    return weight.detach().abs().amax((1, 2, 3), keepdim=True) / WEIGHT_STEPS + 1e-12


def rounded_weight(weight: Tensor) -> Tensor:
    steps = weight_steps(weight)
    return (weight.detach() / steps).round() * steps + (weight - weight.detach())


def has_integers(device: torch.device) -> bool:
    """Whether integers are faster here: on an x86 CPU with AVX2 or later."""
    vectors = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return device.type == "cpu" and vectors and torch.backends.mkldnn.is_available()


def strips(x: Tensor) -> list[slice]:
    """The rows of a batch, a few at a time, so that the same memory serves again and again."""
    rows = max(1, STRIP // x[:, :, 0].numel())
    return [slice(top, top + rows) for top in range(0, x.shape[2], rows)]


def padded_bytes(x: Tensor, step: Tensor) -> Tensor:
    """A batch in bytes, with a border of zeros. Its values must lie within 2^15 steps."""
    count, channels, height, width = x.shape
    codes = torch.full((count, height + 2, width + 2, channels), ZERO, dtype=torch.uint8)
    codes, scale = codes.permute(0, 3, 1, 2), step.reciprocal()
    for rows in strips(x):
        whole_steps = (x[:, :, rows] * scale[:, :, rows]).round_().short()
        codes[:, :, 1:-1, 1:-1][:, :, rows] = whole_steps.add_(ZERO).clamp_(0, 255)
    return codes


class IntegerConvolution:
    """A 3 x 3 convolution of `padded_bytes`, by oneDNN.

    A bias takes `ZERO` off, since oneDNN's own zero point is a tenth slower without VNNI.
    """

    def __init__(self, weight: Tensor, step: float) -> None:
        steps = weight_steps(weight).flatten()
        codes = (weight / steps.view(-1, 1, 1, 1)).round().to(torch.int8).contiguous()
        bias = -ZERO * step * steps * codes.sum((1, 2, 3))
        shape = [1, 1], [0, 0], [1, 1], 1  # stride, padding, dilation and groups
        packed = torch.ops.onednn.qconv_prepack(codes, steps, step, 0, *shape)
        zeros = torch.zeros(len(steps), dtype=torch.long)
        self.arguments = step, 0, packed, steps, zeros, bias, *shape

    def __call__(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        return torch.ops.onednn.qconv_pointwise(x, *self.arguments, 1.0, 0, dtype, "none", [], "")
