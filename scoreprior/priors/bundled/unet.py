"""A U-Net without biases, unless it is given conditions: a vector for each image."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from scoreprior.priors.bundled.eight_bits import (
    TYPICAL,
    IntegerConvolution,
    bounded,
    padded_bytes,
    rounded_weight,
    strips,
)


class Configured(nn.Module):
    """A net that can be built again from its `settings`."""

    settings: dict[str, Any]

    def upgraded(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Weights that an earlier format stored, as this net takes them."""
        return weights


def conv(inputs: int, outputs: int, size: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width), conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)


class Gated(nn.Module):
    """One filter decides how much of another passes, as shrinkage does with a coefficient."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.value, self.gate, self.mix = (conv(width, width, size) for size in (3, 3, 1))
        nn.init.zeros_(self.mix.weight)
        self.step = 0.0  # between the 256 values that the two filters read; 0 if there is no limit
        self.integers: list[IntegerConvolution] = []

    def forward(self, x: Tensor) -> Tensor:
        size = torch.linalg.vector_norm(x, dim=1, keepdim=True) / x.shape[1] ** 0.5 + 1e-9
        # A pixel whose features would overflow a byte is turned down, and its result up again.
        excess = (size / (TYPICAL * self.step or math.inf)).clamp(min=1)
        # Measured against the features' own size, a gate ignores units and never turns into a step.
        slope = excess / size
        if not self.integers:
            return x.addcmul(self._mixed(*self._in_floats(x / excess), slope), excess)
        codes = padded_bytes(x, excess * self.step)
        for rows in strips(x):  # in place, since no gradient passes through integers
            window = codes[:, :, rows.start : rows.stop + 2]
            value, gate = (convolution(window, x.dtype) for convolution in self.integers)
            x[:, :, rows].addcmul_(self._mixed(value, gate, slope[:, :, rows]), excess[:, :, rows])
        return x

    def use_integers(self) -> None:
        filters = (self.value, self.gate) if self.step else ()
        self.integers = [IntegerConvolution(f.weight.detach(), self.step) for f in filters]

    def _mixed(self, value: Tensor, gate: Tensor, slope: Tensor) -> Tensor:
        return self.mix(value.mul_(gate.mul_(slope).sigmoid_()))

    def _in_floats(self, x: Tensor) -> tuple[Tensor, Tensor]:
        weights = [self.value.weight, self.gate.weight]
        if self.step:  # training rounds as the integers will, so that the net learns to bear it
            x = bounded(x, self.step, rounded=self.training)
            weights = [rounded_weight(w) for w in weights] if self.training else weights
        value, gate = (functional.conv2d(x, weight, padding=1) for weight in weights)
        return value, gate


class UNet(nn.Module):
    """Level i has `widths[i]` channels and, each way, `depths[i]` plain blocks, then `gated[i]`."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        widths: Sequence[int],
        depths: Sequence[int],
        gated: Sequence[int] = (),
        conditions: int = 0,
    ) -> None:
        super().__init__()
        levels = list(zip(widths, depths, gated or [0] * len(widths), strict=True))

        def stages(count: int) -> nn.ModuleList:
            return nn.ModuleList(
                nn.Sequential(*(block(width) for block in [Residual] * plain + [Gated] * gates))
                for width, plain, gates in levels[:count]
            )

        self.head, self.tail = conv(inputs, widths[0]), conv(widths[0], outputs)
        self.encoders, self.decoders = stages(len(widths)), stages(len(widths) - 1)
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2, bias=False) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(
            nn.ConvTranspose2d(b, a, 2, 2, bias=False) for a, b in pairwise(widths)
        )
        self.conditions = nn.ModuleList(
            nn.Linear(conditions, width, bias=False) for width in widths if conditions
        )
        for weight in (self.tail.weight, *self.conditions.parameters()):
            nn.init.zeros_(weight)

    def forward(self, x: Tensor, conditions: Tensor | None = None) -> Tensor:
        skips = []
        for level, entry in enumerate([self.head, *self.downs]):
            x = entry(x)
            if conditions is not None:
                x = x.add_(self.conditions[level](conditions.to(x))[..., None, None])
            x = self.encoders[level](x)
            skips.append(x)
        x = skips.pop()
        for level in reversed(range(len(skips))):
            x = self.decoders[level](self.ups[level](x).add_(skips.pop()))
        return self.tail(x)

    def run(self, planes: Tensor, conditions: Tensor | None = None) -> Tensor:
        """`forward`, in the net's own precision and layout, and back to float32 or wider."""
        x = planes.to(dtype=self.head.weight.dtype, memory_format=torch.channels_last)
        dtype = torch.promote_types(planes.dtype, torch.float32)
        return self(x, conditions).to(dtype=dtype, memory_format=torch.contiguous_format)
