"""General families of noise, and what may happen to a picture after it has been taken."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import blur
from scoreprior.training.randomness import Random
from scoreprior.training.simulation.cameras import jpeg, quantise
from scoreprior.training.simulation.fields import bell, filtered, region, slow_field, smooth, unit
from scoreprior.training.simulation.photos import SIZE


def noise_level(x: Tensor, rng: Random) -> Tensor:
    """A std with an rms of 1, which may follow the brightness, the place, or both."""
    level, light = torch.ones_like(x), x.clamp(min=0) / (x.mean() + 1e-6)
    if rng.chance(0.3):
        level = (light + rng.log_uniform(0.02, 0.5)) ** rng.uniform(0.2, 1)
    elif rng.chance(0.12):  # any smooth curve, as after a tone curve or on film
        level = (rng.uniform(0.2, 0.8) * (rng.uniform(2, 7) * x + 9 * rng.random()).sin()).exp()
    if rng.chance(0.12):
        level = level * (rng.uniform(0.1, 0.7) * slow_field(1, rng)).exp()
    return unit(level * midtones(x, rng) if rng.chance(0.06) else level)


def midtones(x: Tensor, rng: Random) -> Tensor:
    """A share of the noise that fades in the shadows and the highlights, as after a tone curve."""
    light = x.mean(0, keepdim=True)
    dark, bright = light.flatten()[::7].quantile(
        light.new_tensor([0.4 * rng.random(), 1 - 0.4 * rng.random()])
    )
    width = light.std() * rng.log_uniform(0.05, 0.4) + 1e-6
    shadows, highlights = (((dark - light) / width).sigmoid(), ((light - bright) / width).sigmoid())
    return (1 - rng.uniform(0.6, 1) * shadows) * (1 - rng.uniform(0.4, 1) * highlights)


def speckle(x: Tensor, rng: Random) -> Tensor:
    """Coherent imaging: the intensity or the amplitude of a few looks, correlated by the optics."""
    looks, channels = rng.choice([1, 1, 1, 2, 4]), rng.choice([1, 1, len(x)])
    count = 2 * looks * channels
    if rng.chance(0.2):
        field = smooth(count, rng)
    else:
        field = filtered(rng.normal(count, SIZE, SIZE), bell(rng.uniform(0.2, 1.4)))
    gain = field.square().view(-1, channels, SIZE, SIZE).mean(0) ** rng.choice([0.5, 0.5, 1])
    return x * gain / gain.mean()


def impulses(y: Tensor, rng: Random) -> Tensor:
    """Some values of a picture in 0..1 are lost, and replaced by black, white or anything."""
    shape = (rng.choice([1, 1, len(y)]), SIZE, SIZE)
    values = rng.rand(*shape)
    values = rng.choice([values.round()] * 4 + [values, values, values.ceil(), values.floor()])
    return values.where(rng.rand(*shape) < rng.log_uniform(0.004, 0.25), y)


def stored(y: Tensor, rng: Random) -> Tensor:
    """Saved in eight bits, and now and then as a JPEG of any quality."""
    if rng.chance(0.75):
        return quantise(y)
    coded = jpeg(y.expand(3, -1, -1), rng, rng.randint(25, 95))
    return coded[: len(y)]


def enlarged(y: Tensor, x: Tensor, rng: Random) -> tuple[Tensor, Tensor]:
    """A part of the noisy and the clean picture, resampled alike."""
    zoom = rng.log_uniform(1.15, 4.5)
    mode = rng.choice(["bicubic", "bicubic", "bilinear", "nearest"])
    side = math.ceil(SIZE / zoom)
    y, x = functional.interpolate(torch.stack([y, x])[..., :side, :side], SIZE, mode=mode)
    return y, x


def graded(y: Tensor, x: Tensor, rng: Random) -> tuple[Tensor, Tensor]:
    """More contrast, from a curve that flattens the shadows and highlights, and their noise too."""
    middle, steep = x.mean() + rng.gauss(0, 0.1), rng.log_uniform(4, 14)
    black, white = rng.uniform(-0.06, 0.08), rng.uniform(0.9, 1.06)
    y, x = (black + (white - black) * (steep * (z - middle)).sigmoid() for z in (y, x))
    return y.clamp(0, 1), x.clamp(0, 1)


def framed(y: Tensor, x: Tensor, rng: Random) -> tuple[Tensor, Tensor]:
    """With a margin, a caption's ground or a mask, whose noise is far weaker or absent."""
    margin = region(rng)
    margin = ~margin if rng.chance(0.4) and margin.float().mean() > 0.25 else margin
    tone = y.min().lerp(y.max(), rng.choice([0, 1, rng.random(), rng.random()]))
    grain = (y - x).std() * rng.choice([0, rng.log_uniform(0.02, 0.3)]) * rng.normal(*y.shape)
    return (tone + grain).where(margin, y), tone.where(margin, x)


def detected(x: Tensor, rng: Random) -> tuple[Tensor, Tensor]:
    """A linear detector's reading of a scene, at any signal-to-noise ratio, and its std."""
    typical = float(x.median().maximum(x.mean() / 100)) + 1e-3
    ratio = rng.log_uniform(2, 60) if rng.chance(0.68) else rng.log_uniform(60, 3e4)
    std = torch.full_like(x, typical / ratio)
    if rng.chance(0.6 if ratio < 300 else 0.2):
        photons = min(ratio, 300) ** 2 / typical
        read = rng.choice([0, 0, rng.log_uniform(0.1, 2)]) * math.sqrt(typical / photons)
        counts = torch.poisson(x * photons, rng.generator)
        y = counts / photons + read * rng.normal(*x.shape)
        return y, (blur(counts, 1.0) / photons**2 + read**2 + 0.1 / photons**2).sqrt()
    return x + std * rng.normal(*x.shape), std
