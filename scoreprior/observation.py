"""A noisy image with what is known of its noise: the input of every method."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from scoreprior.filters import blur, wide_blur
from scoreprior.hardware import choose_device
from scoreprior.images.arrays import Canvas, ChannelAxis
from scoreprior.noise import NoiseModel
from scoreprior.noise.estimation import estimate
from scoreprior.priors.survey import sample_blocks


class Additive(NamedTuple):
    """z = x + noise of mean zero, with this std and this correlation between adjacent pixels."""

    z: Tensor
    sigma: Tensor
    neighbours: Tensor


@dataclass(frozen=True, eq=False)
class Observation:
    """`y` is a (B, C, H, W) batch near 0..1. The noise acts on y * scale + offset."""

    y: Tensor
    noise: NoiseModel | None
    offset: float
    scale: float

    def in_units(self, x: Tensor) -> Tensor:
        """From the scale of `y` to the image's own."""
        # float32 cannot hold small changes on a large offset, and MPS has no float64.
        precise = x.cpu().double() if abs(self.offset) > 1e3 * self.scale else x
        return precise * self.scale + self.offset

    def normalised(self, x: Tensor) -> Tensor:
        """From the image's own units to the scale of `y`."""
        return ((x - self.offset) / self.scale).to(self.y)

    def additive(self) -> Additive:
        """The known noise, with its gain and blur undone, on the scale of `y`."""
        noise = self.noise
        assert noise is not None
        unbiased = noise.unbias(self.in_units(self.y))
        sigma, neighbours = noise.describe(_rough_guess(unbiased, noise))
        if not sigma.max() < 1e9 * self.scale:
            raise ValueError(
                f"{noise} dwarfs this image; its parameters are in the image's own units"
            )
        sigma = (sigma / self.scale).to(self.y)
        return Additive(self.normalised(unbiased), sigma, neighbours.to(self.y))

    def explained(self, mean: Tensor, std: Tensor) -> "Observation":
        """With the noise model that best fits this posterior."""
        y, mean, std = (
            sample_blocks(x.to(self.y)).flatten(0, 2).cpu().double() * self.scale
            for x in (self.y, mean, std)
        )
        return replace(self, noise=estimate(y + self.offset, mean + self.offset, std))

    def score(self, mean: Tensor) -> Tensor:
        """f(E[x | y], y), in the image's units. It is grad log p(y) if f is linear in x."""
        assert self.noise is not None
        return self.noise.finite_score(self.in_units(mean.to(self.y)), self.in_units(self.y))


def observe(
    image: ArrayLike | Tensor,
    channel_axis: ChannelAxis,
    noise: NoiseModel | None,
    device: str | torch.device | None,
) -> tuple[Canvas, Observation]:
    """What a caller gave, checked and put on the device."""
    if not isinstance(noise, NoiseModel | None):
        raise ValueError(f"noise must be a noise model, such as Gaussian(25), not {noise!r}")
    chosen = choose_device(device)
    canvas = Canvas(image, channel_axis, chosen)
    return canvas, Observation(canvas.batch.to(chosen), noise, canvas.offset, canvas.scale)


def _rough_guess(unbiased: Tensor, noise: NoiseModel) -> Tensor:
    """A blur to stand in for x: wider where photons are scarce, so that none is its own peak."""
    near, wide = blur(unbiased, 1.0), wide_blur(unbiased, 4)
    variance = noise.covariance(wide)[0]
    scarce = (variance / (variance + 0.5 * wide.square())).nan_to_num(1).square()
    return near.lerp(wide, scarce)
