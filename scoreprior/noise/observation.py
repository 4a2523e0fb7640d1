"""A noisy image with what is known of its noise: the input of every method."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from torch import Tensor

from scoreprior.images.arrays import FARTHEST
from scoreprior.images.filters import blur, wide_blur
from scoreprior.images.pictures import Place, pictures
from scoreprior.noise import NoiseModel, power
from scoreprior.noise.light import keep_light
from scoreprior.noise.profile import NoiseProfile
from scoreprior.noise.survey import survey

TOGETHER = 2**18  # pixels of small pages that are worked on at once
SAME_POWER = 0.05  # relative: spectra that differ by less need no profiles of their own


class Picture(NamedTuple):
    """Grey or colour pictures from a batch: y = x + noise of mean zero with this profile."""

    place: Place
    y: Tensor
    noise: NoiseProfile


@dataclass(frozen=True, eq=False)
class Observation:
    """`y` is a (B, C, H, W) batch near 0..1. The noise acts on y * scale + offset."""

    y: Tensor
    noise: NoiseModel | None
    infer: Callable[[Tensor], NoiseProfile]  # used if there is no model
    offset: float
    scale: float
    white: float | None  # the value of white, if the type says what that is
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

    def pictures(self, pixels: int = 0) -> Iterator[Picture]:
        """Pages go together, up to this many pixels, unless a given noise's spectrum differs."""
        level = None if self.noise is None else self._given_level(self.noise)
        if level is not None and len(level) > 1:
            darkest, brightest = map(self._given_power, self.unbiased.mean((2, 3)).aminmax())
            pixels = pixels if darkest.allclose(brightest, rtol=SAME_POWER) else 0
        for read, written in pictures(self.unbiased, pixels):
            y = self.unbiased[read]
            noise = self.infer(y) if level is None else self._given_profile(y, level[read])
            yield Picture(written, y, noise if self.excess == 1 else noise.stronger(self.excess))

    def finished(self, mean: Tensor, std: Tensor) -> tuple[Tensor, Tensor]:
        """From a method's posterior of the mean of `unbiased`, which is changed, to that of x."""
        z = self.unbiased
        for read, written in pictures(z, TOGETHER):
            # A grey image is often a measurement, whose noise has a mean of zero, as a model's has.
            if self.noise is not None or z[read].shape[1] == 1:
                mean[written] = keep_light(mean[read], z[read])
        if self.noise is not None and not self.noise.linear:
            low, middle, high = (self.normalised(self.as_clean(mean + s * std)) for s in (-1, 0, 1))
            mean[:], std[:] = middle, (high - low) / 2
        return mean, std

    def as_clean(self, mean: Tensor) -> Tensor:
        """The x, in the image's units, for which `unbiased` has this mean."""
        mean = self.in_units(mean)
        if self.noise is None:
            return mean
        x = self.noise.from_mean(mean)
        return x if self.noise.signed else x.clamp(min=0)

    def _given_level(self, noise: NoiseModel) -> Tensor:
        sigma = noise.describe(_rough_guess(self.in_units(self.unbiased), noise))[0]
        return (sigma / self.scale).clamp(max=FARTHEST).to(self.y).expand_as(self.y)

    def _given_power(self, brightness: Tensor) -> Tensor:
        """The model's own spectrum, on a flat picture of this brightness."""
        assert self.noise is not None
        mean = self.in_units(brightness).abs().float().cpu()
        return self.noise.evened().power(mean, self.y.shape[2:]).to(self.y).expand(2, -1, -1)

    def _given_profile(self, y: Tensor, level: Tensor) -> NoiseProfile:
        known = self._given_power(y.mean())
        spectrum = power.to_bands(known, y.shape[1]).expand(len(y), -1, -1)
        return NoiseProfile(level, spectrum, survey(y), False, known)


def _rough_guess(unbiased: Tensor, noise: NoiseModel) -> Tensor:
    """A blur to stand in for x: wider where photons are scarce, so that none is its own peak."""
    near, wide = blur(unbiased, 1.0), wide_blur(unbiased, 4)
    variance = noise.describe(wide)[0].square()
    scarce = (variance / (variance + 0.5 * wide.square())).nan_to_num(1).square()
    return near.lerp(wide, scarce)
