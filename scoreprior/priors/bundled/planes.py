"""The net's input: a picture in units of its noise.

A net errs in proportion to the largest contrast that it sees. So contrast far above the noise is
turned down, in a fine and a coarse band apart, which leaves the noise beside a bright edge in view.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import binomial, local_mean, pooled
from scoreprior.noise import bands
from scoreprior.noise.profile import NoiseProfile
from scoreprior.priors.bundled.patterns import pattern

PLANES = 44
CONDITIONS = 2 * bands.BANDS + 5
LOUDEST = 30  # stds: the rms contrast that the net sees at most
NOISELESS = 3e4  # stds
LEEWAY, COLOUR_LEEWAY = 10, 2  # how many times the unit may differ from the level
EMPHASIS = 12  # on small inputs, whose weights would otherwise take too long to grow
FARTHEST = 1e9  # units: float32 must be able to square a value
TINY = 1e-12


class Inputs(NamedTuple):
    """For a (B, 3, H, W) window. All but `conditions` are at half its resolution."""

    planes: Tensor
    conditions: Tensor  # (B, CONDITIONS): the spectrum, whether it was inferred, and the likeness
    level: Tensor  # the noise's std, in the unit
    gain: Tensor  # by which the fine band was turned down
    scale: Tensor  # of the std that the net returns

    @property
    def detail(self) -> Tensor:
        """The picture less its wide mean, as `quads`."""
        return self.planes[:, :12].unflatten(1, (3, 4))


def in_noise_units(y: Tensor, noise: NoiseProfile) -> tuple[Inputs, Tensor]:
    """The input for a window whose sides 8 divides, and the unit, at half resolution."""
    sigma = pooled(noise.level, 2).expand(-1, 3, -1, -1) + TINY
    unit = _unit(sigma)

    near = binomial(pooled(y, 2))
    wide = local_mean(near)
    fine, coarse = (quads(y) - _doubled(near)) / unit[:, :, None], (near - wide) / unit
    fine, coarse = (band.clamp(-FARTHEST, FARTHEST) for band in (fine, coarse))
    level = sigma / unit
    gain = _gain(fine.square().mean(2), level)
    coarse = coarse * _gain(coarse.square(), level)
    # Within each quad, a gentle slope of the wide mean is left in view.
    slope = ((_doubled(wide) - wide[:, :, None]) / unit[:, :, None]).clamp(-1, 1)
    detail = fine * gain[:, :, None] + _doubled(coarse) + slope
    contrast = local_mean((detail - detail.mean(2, keepdim=True)).abs().mean(2))

    inferred = torch.as_tensor(noise.inferred).to(y).expand(len(y)).reshape(-1, 1, 1, 1)
    ends = _ends(y, wide, contrast, unit, noise)
    extent, described = _described(level, unit, contrast, inferred, noise)
    light = functional.pixel_shuffle(detail.mean(1), 2)
    planes = [
        detail.flatten(1, 2),
        *ends,
        *described,
        EMPHASIS * level.log() * inferred,
        EMPHASIS * functional.pixel_unshuffle(pattern(light), 2),
        EMPHASIS * (1 - gain.mean(1, keepdim=True)),
    ]
    flags = torch.cat([inferred, 1 - inferred], 1).flatten(1)
    unlike = 4 * (1 - noise.survey.likeness.flatten(1))
    conditions = torch.cat([(noise.spectrum.flatten(1) + 0.05).log() / 2, flags, unlike], 1)
    scale = 0.25 * contrast.mean(1, keepdim=True) + 0.002 * extent + 1e-3
    return Inputs(torch.cat(planes, 1), EMPHASIS * conditions, level, gain, scale), unit


def quads(x: Tensor) -> Tensor:
    """(B, C, H, W) -> (B, C, 4, H / 2, W / 2)."""
    return functional.pixel_unshuffle(x, 2).unflatten(1, (-1, 4))


def unquads(x: Tensor) -> Tensor:
    return functional.pixel_shuffle(x.flatten(1, 2), 2)


def _unit(sigma: Tensor) -> Tensor:
    """The level, made smooth and alike in all colours, since dividing by it bends the picture."""
    smooth = local_mean(sigma)
    first, second, third = smooth.split(1, 1)
    median = third.clamp(first.minimum(second), first.maximum(second))
    shared = median.clamp(smooth / COLOUR_LEEWAY, smooth * COLOUR_LEEWAY)
    return shared.clamp(sigma / LEEWAY, sigma * LEEWAY)


def _doubled(x: Tensor) -> Tensor:
    """The `quads` of x, enlarged twice by linear interpolation."""
    x = functional.pad(x, (1, 1, 1, 1), mode="replicate")
    rows = [x[..., 1:-1, :].lerp(beside, 0.25) for beside in (x[..., :-2, :], x[..., 2:, :])]
    pairs = [(row[..., 1:-1], beside) for row in rows for beside in (row[..., :-2], row[..., 2:])]
    return torch.stack([own.lerp(beside, 0.25) for own, beside in pairs], 2)


def _gain(energy: Tensor, level: Tensor) -> Tensor:
    """It holds the contrast at LOUDEST, and fades out what has practically no noise at all."""
    excess = binomial(energy) / (LOUDEST * level).square()
    return (1 + excess).rsqrt() * (1 + excess * (LOUDEST / NOISELESS) ** 2).rsqrt()


def _ends(
    y: Tensor, wide: Tensor, contrast: Tensor, unit: Tensor, noise: NoiseProfile
) -> list[Tensor]:
    """Tone curves and clipping shift the noise's mean by about contrast^2 / distance to an end."""
    low, high, clipped, *_ = noise.survey
    gaps = [(wide - end).abs() / unit for end in (low, high)]
    shifts = [4 * contrast**2 / (gap + 2 * contrast + TINY) for gap in gaps]
    at_ends = pooled((y >= high).to(y) - (y <= low).to(y), 2)
    return [*shifts, 2 * contrast * at_ends, contrast.mean(1, keepdim=True) * clipped]


def _described(
    level: Tensor, unit: Tensor, contrast: Tensor, inferred: Tensor, noise: NoiseProfile
) -> tuple[Tensor, list[Tensor]]:
    """The range that the noise is weak or strong against, and the profile as planes."""
    typical, unit, overall = (x.mean(1, keepdim=True) for x in (level, unit, contrast))
    by_scale = noise.spectrum[..., :9].unflatten(2, (3, 3))[..., :2].mean(3).sqrt().mT.flatten(1)
    sizes = typical * by_scale[..., None, None]
    step = (noise.survey.step / unit).clamp(max=2)
    span = (noise.survey.high - noise.survey.low) / unit
    extent = span.minimum((64 * sizes.amax(1, keepdim=True)).maximum(256 * step))
    # Contrast in grey levels: cameras' noise spans a few, and texture many.
    stored = [4 * step, overall * 8 * step / (4 * step + overall + TINY)]
    given = [level, *(typical * rho for rho in bands.correlations(noise.spectrum))]
    return extent, [
        torch.cat([sizes, 0.02 * extent], 1) * inferred,
        torch.cat(given, 1) * (1 - inferred),
        torch.cat(stored, 1) * inferred,
    ]
