"""The bundled prior's network: a small U-Net that returns a posterior mean and std.

It has no biases, and each input plane is a difference of pixel values or scales like one. So
net(a y + b) = a net(y) + b for a > 0, exactly, and bit depth, units and black level cannot matter.
"""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from scoreprior.priors.survey import Survey
from scoreprior.priors.unet import UNet

PLANES = 36
TINY = 1e-12


class Placeable(nn.Module):
    """A net that can be built again from its `settings`."""

    settings: dict[str, Any]

    def placed(self, device: torch.device, dtype: torch.dtype) -> Self:
        """This net, moved, and laid out as convolutions run fastest."""
        return self.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


class Denoiser(Placeable):
    """The U-Net at half resolution, between the input planes and the two outputs."""

    def __init__(
        self, widths: Sequence[int], depths: Sequence[int], gated: Sequence[int] = ()
    ) -> None:
        super().__init__()
        self.settings = {"widths": list(widths), "depths": list(depths), "gated": list(gated)}
        self.stride = max(8, 2 ** len(widths))
        self.unet = UNet(PLANES, 24, widths, depths, gated)

    def forward(self, y: Tensor, whole: Survey, told: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior mean and std of a (B, 3, H, W) window whose sides `stride` divides.

        `whole` surveys the image that the window is from. `told` is from `describe_noise`, or
        zero where the noise is unknown.
        """
        span = whole.high - whole.low
        # Hot pixels and stars are cut down for the net, and pass through its correction whole.
        seen = y.clamp(whole.low - span, whole.high + span) - whole.low
        planes, contrast = _input_planes(seen, span, whole, told)
        unit = 0.25 * contrast.mean(1, keepdim=True) + 0.002 * whole.extent + TINY
        out = self.unet.run(planes)
        std = unit * (functional.softplus(out[:, 12:] / unit) + 0.02)
        return y + functional.pixel_shuffle(out[:, :12], 2), functional.pixel_shuffle(std, 2)


def describe_noise(sigma: Tensor, neighbours: Tensor | float, channels: Tensor | float) -> Tensor:
    """The five half-resolution planes that tell the net its noise.

    `sigma` is the (B, 3, H, W) std. `neighbours` and `channels` are the noise's correlation between
    adjacent pixels and between colour channels: numbers or maps.
    """
    shared = [(sigma * rho).mean(1, keepdim=True) for rho in (neighbours, channels)]
    return functional.avg_pool2d(torch.cat([sigma, *shared], 1), 2)


def _input_planes(y: Tensor, span: Tensor, whole: Survey, told: Tensor) -> tuple[Tensor, Tensor]:
    """The net's input and the local contrast, for a window with `whole.low` already taken off."""
    quads = functional.pixel_unshuffle(y, 2).unflatten(1, (3, 4))
    half = quads.mean(2)
    spread = (quads - half[:, :, None]).abs().mean(2)
    level, contrast = local_mean(torch.cat([half, spread], 1)).chunk(2, 1)

    # A tone curve and clipping shift the mean of noise by about contrast^2 / distance to the end.
    shifts = [4 * contrast**2 / (gap.abs() + 2 * contrast + TINY) for gap in (level, span - level)]
    at_ends = (quads >= span[..., None]).to(y.dtype) - (quads <= 0).to(y.dtype)
    blind = told[:, :3].amax(1, keepdim=True) == 0
    overall = contrast.mean(1, keepdim=True)
    levels = 8 * whole.step / (4 * whole.step + overall + TINY)
    planes = [
        (quads - level[:, :, None]).flatten(1, 2),
        *shifts,
        2 * contrast * at_ends.mean(2),
        overall * whole.clipped,
        torch.cat([whole.bands, 0.02 * whole.extent], 1) * blind,
        told,
        # Contrast in grey levels: cameras' noise spans a few, and texture many.
        torch.cat([4 * whole.step * torch.ones_like(overall), overall * levels], 1) * blind,
    ]
    return torch.cat(planes, 1), contrast


def local_mean(x: Tensor) -> Tensor:
    coarse = functional.avg_pool2d(x, 4)
    coarse = functional.avg_pool2d(functional.pad(coarse, (1, 1, 1, 1), mode="replicate"), 3, 1)
    return functional.interpolate(coarse, scale_factor=4, mode="bilinear")
