"""Convolutions in eight-bit integers, and the same rounding in floats, for training."""

import torch
from torch import Tensor
from torch.nn import functional

ZERO = 128  # the byte b stands for (b - ZERO) * step
TYPICAL = 40  # steps: the largest rms of one pixel's features
WEIGHT_STEPS = 63  # each way: with more, a CPU without VNNI would saturate its 16-bit sums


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


def as_bytes(x: Tensor, step: Tensor) -> Tensor:
    """Values within 2^15 steps. Clamping is several times faster in integers than in bfloat16."""
    return (x * step.reciprocal()).round_().short().add_(ZERO).clamp_(0, 255).byte()


class IntegerConvolution:
    """A 3 x 3 convolution of `as_bytes`, by oneDNN."""

    def __init__(self, weight: Tensor, step: float) -> None:
        steps = weight_steps(weight)
        codes = (weight / steps).round().to(torch.int8).contiguous()
        shape = [1, 1], [1, 1], [1, 1], 1  # stride, padding, dilation and groups
        packed = torch.ops.onednn.qconv_prepack(codes, steps.flatten(), step, ZERO, *shape)
        zeros = torch.zeros(len(steps), dtype=torch.long)
        self.arguments = step, ZERO, packed, steps.flatten(), zeros, None, *shape

    def __call__(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        return torch.ops.onednn.qconv_pointwise(x, *self.arguments, 1.0, 0, dtype, "none", [], "")
