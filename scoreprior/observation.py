"""A noisy image with what is known of its noise: the input of every method."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from scoreprior.images.arrays import FARTHEST, Canvas, ChannelAxis
from scoreprior.images.devices import choose_device
from scoreprior.images.filters import blur, wide_blur
from scoreprior.noise import NoiseModel, bands
from scoreprior.noise.base import seeded
from scoreprior.noise.composite import measured
from scoreprior.noise.estimation import estimate
from scoreprior.noise.light import keep_light
from scoreprior.noise.profile import NoiseProfile
from scoreprior.noise.survey import survey
from scoreprior.noise.units import check_units
from scoreprior.priors.base import Place, pictures
from scoreprior.priors.bundled.inference import infer_profile

SAMPLE_SIDE = 192  # of the noise that a given model draws, to show its spectrum


class Picture(NamedTuple):
    """One grey or colour picture of a batch: y = x + noise of mean zero with this profile."""

    place: Place
    y: Tensor
    noise: NoiseProfile


@dataclass(frozen=True, eq=False)
class Observation:
    """`y` is a (B, C, H, W) batch near 0..1. The noise acts on y * scale + offset."""

    y: Tensor
    noise: NoiseModel | None
    offset: float
    scale: float
    excess: float = 1.0  # how many times stronger than given or inferred the noise is taken to be

    def in_units(self, x: Tensor) -> Tensor:
        """From the scale of `y` to the image's own."""
        # float32 cannot hold small changes on a large offset, and MPS has no float64.
        precise = x.cpu().double() if abs(self.offset) > 1e3 * self.scale else x
        return precise * self.scale + self.offset

    def normalised(self, x: Tensor) -> Tensor:
        """From the image's own units to the scale of `y`."""
        return ((x - self.offset) / self.scale).to(self.y)

    @cached_property
    def unbiased(self) -> Tensor:
        """`y`, with a given noise's gain and blur undone."""
        if self.noise is None:
            return self.y
        y = self.in_units(self.y)
        z = self.noise.unbias(y)
        return self.y if z is y else self.normalised(z)

    def pictures(self) -> Iterator[Picture]:
        level = None if self.noise is None else self._given_level(self.noise)
        for read, written in pictures(self.unbiased):
            y = self.unbiased[read]
            if level is None:
                noise = infer_profile(y)
            else:
                noise = NoiseProfile(level[read], self._given_spectrum(y), survey(y), False)
            yield Picture(written, y, noise if self.excess == 1 else noise.stronger(self.excess))

    def finished(self, mean: Tensor, std: Tensor) -> tuple[Tensor, Tensor]:
        """From a method's posterior of the mean of `unbiased`, which is changed, to that of x."""
        z = self.unbiased
        for read, written in pictures(z):
            # A grey image is often a measurement, whose noise has a mean of zero, as a model's has.
            if self.noise is not None or z[read].shape[1] == 1:
                mean[written] = keep_light(mean[read], z[read])
        if self.noise is None:
            return mean, std
        if not self.noise.linear:
            low, mean, high = (self._from_mean(mean + side * std) for side in (-1, 0, 1))
            std = (high - low) / 2
        return mean, std

    def explained(self, mean: Tensor) -> "Observation":
        """With the inferred noise as a model, given the posterior mean under it."""
        std = torch.empty_like(self.y)
        for picture in replace(self, excess=1.0).pictures():
            std[picture.place] = picture.noise.level
        return replace(self, noise=estimate(self.y, mean.to(self.y), std, self.offset, self.scale))

    def score(self, mean: Tensor) -> Tensor:
        """f(E[x | y], y), in the image's units. It is grad log p(y) if f is linear in x."""
        assert self.noise is not None
        return self.noise.finite_score(self.in_units(mean.to(self.y)), self.in_units(self.y))

    def _from_mean(self, mean: Tensor) -> Tensor:
        assert self.noise is not None
        return self.normalised(self.noise.from_mean(self.in_units(mean)))

    def _given_level(self, noise: NoiseModel) -> Tensor:
        sigma = noise.describe(_rough_guess(self.in_units(self.unbiased), noise))[0]
        return (sigma / self.scale).clamp(max=FARTHEST).to(self.y).expand_as(self.y)

    def _given_spectrum(self, y: Tensor) -> Tensor:
        """That of a sample of the noise, at the picture's mean brightness."""
        assert self.noise is not None
        noise, colour = self.noise.evened(), y.shape[1] == 3
        brightness = self.in_units(y.mean()).abs().float().cpu()
        if not noise.describe(brightness.view(1, 1))[1].any():
            return bands.of_correlations(0.0, 0.0 if colour else 1.0).to(y)
        x = noise.from_mean(brightness).repeat(1, y.shape[1], SAMPLE_SIDE, SAMPLE_SIDE)
        drawn = noise.unbias(noise.sample(x, seeded("spectrum")))
        return bands.of_sample((drawn - drawn.mean()).expand(1, 3, -1, -1)).to(y)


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
    seen = Observation(canvas.batch.to(chosen), None, canvas.offset, canvas.scale)
    if noise is None:
        return canvas, seen
    y = seen.in_units(seen.y)
    fitted = measured(noise.with_maps(canvas.as_batch), float(y.max()))
    check_units(fitted.evened(), y, canvas.whole_numbers)
    return canvas, replace(seen, noise=fitted)


def _rough_guess(unbiased: Tensor, noise: NoiseModel) -> Tensor:
    """A blur to stand in for x: wider where photons are scarce, so that none is its own peak."""
    near, wide = blur(unbiased, 1.0), wide_blur(unbiased, 4)
    variance = noise.describe(wide)[0].square()
    scarce = (variance / (variance + 0.5 * wide.square())).nan_to_num(1).square()
    return near.lerp(wide, scarce)
