"""A U-Net without biases: scaling its input and its unit scales its output alike."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv(inputs: int, outputs: int, size: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width), conv(width, width)

    def forward(self, x: Tensor, _: Tensor | None) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)


class Gated(nn.Module):
    """One filter decides how much of another passes, as shrinkage does with a coefficient."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.value, self.gate, self.mix = (conv(width, width, size) for size in (3, 3, 1))
        nn.init.zeros_(self.mix.weight)

    def forward(self, x: Tensor, sharpness: Tensor) -> Tensor:
        return self.mix(self.gate(x).mul_(sharpness).sigmoid_() * self.value(x)).add_(x)


class Stage(nn.ModuleList):
    def forward(self, x: Tensor, sharpness: Tensor | None) -> Tensor:
        for block in self:
            x = block(x, sharpness)
        return x


class UNet(nn.Module):
    """Level i has `widths[i]` channels and, each way, `depths[i]` plain blocks, then `gated[i]`."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        widths: Sequence[int],
        depths: Sequence[int],
        gated: Sequence[int] = (),
    ) -> None:
        super().__init__()
        levels = list(zip(widths, depths, gated or [0] * len(widths), strict=True))

        def stages(count: int) -> nn.ModuleList:
            return nn.ModuleList(
                Stage(block(width) for block in [Residual] * plain + [Gated] * gates)
                for width, plain, gates in levels[:count]
            )

        self.head, self.tail = conv(inputs, widths[0]), conv(widths[0], outputs)
        self.encoders, self.decoders = stages(len(widths)), stages(len(widths) - 1)
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2, bias=False) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(
            nn.ConvTranspose2d(b, a, 2, 2, bias=False) for a, b in pairwise(widths)
        )
        nn.init.zeros_(self.tail.weight)

    def forward(self, x: Tensor, unit: Tensor | None = None) -> Tensor:
        """`unit` is a map of the scale against which gates measure their input."""
        sharpness = [
            None if unit is None else (0.5 / functional.avg_pool2d(unit, 2**level)).to(x.dtype)
            for level in range(len(self.encoders))
        ]
        skips = [self.encoders[0](self.head(x), sharpness[0])]
        for level, down in enumerate(self.downs, 1):
            skips.append(self.encoders[level](down(skips[-1]), sharpness[level]))
        x = skips.pop()
        for level in reversed(range(len(skips))):
            x = self.decoders[level](self.ups[level](x).add_(skips.pop()), sharpness[level])
        return self.tail(x)

    def run(self, planes: Tensor, unit: Tensor | None = None) -> Tensor:
        """`forward`, in the net's own precision and layout, and back."""
        out = self(planes.to(dtype=self.head.weight.dtype, memory_format=torch.channels_last), unit)
        return out.to(dtype=planes.dtype, memory_format=torch.contiguous_format)
