"""General families of noise, and what may happen to a picture after it has been taken."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.filters import blur
from scoreprior.training.cameras import jpeg, quantise
from scoreprior.training.dice import Dice
from scoreprior.training.fields import bell, filtered, region, slow_field, smooth, unit
from scoreprior.training.views import SIZE


def noise_level(x: Tensor, dice: Dice) -> Tensor:
    """A std with an rms of 1, which may follow the brightness, the place, or both."""
    level, light = torch.ones_like(x), x.clamp(min=0) / (x.mean() + 1e-6)
    if dice.chance(0.3):
        level = (light + dice.scale(0.02, 0.5)) ** dice.uniform(0.2, 1)
    elif dice.chance(0.12):  # any smooth curve, as after a tone curve or on film
        level = (dice.uniform(0.2, 0.8) * (dice.uniform(2, 7) * x + 9 * dice.random()).sin()).exp()
    if dice.chance(0.12):
        level = level * (dice.uniform(0.1, 0.7) * slow_field(1, dice)).exp()
    return unit(level * midtones(x, dice) if dice.chance(0.06) else level)


def midtones(x: Tensor, dice: Dice) -> Tensor:
    """A share of the noise that fades in the shadows and the highlights, as after a tone curve."""
    light = x.mean(0, keepdim=True)
    dark, bright = light.flatten()[::7].quantile(
        light.new_tensor([0.4 * dice.random(), 1 - 0.4 * dice.random()])
    )
    width = light.std() * dice.scale(0.05, 0.4) + 1e-6
    shadows, highlights = (((dark - light) / width).sigmoid(), ((light - bright) / width).sigmoid())
    return (1 - dice.uniform(0.6, 1) * shadows) * (1 - dice.uniform(0.4, 1) * highlights)


def speckle(x: Tensor, dice: Dice) -> Tensor:
    """Coherent imaging: the intensity or the amplitude of a few looks, correlated by the optics."""
    looks, channels = dice.choice([1, 1, 1, 2, 4]), dice.choice([1, 1, len(x)])
    count = 2 * looks * channels
    if dice.chance(0.2):
        field = smooth(count, dice)
    else:
        field = filtered(dice.normal(count, SIZE, SIZE), bell(dice.uniform(0.2, 1.4)))
    gain = field.square().view(-1, channels, SIZE, SIZE).mean(0) ** dice.choice([0.5, 0.5, 1])
    return x * gain / gain.mean()


def impulses(y: Tensor, dice: Dice) -> Tensor:
    """Some values of a picture in 0..1 are lost, and replaced by black, white or anything."""
    shape = (dice.choice([1, 1, len(y)]), SIZE, SIZE)
    values = dice.even(*shape)
    values = dice.choice([values.round()] * 4 + [values, values, values.ceil(), values.floor()])
    return values.where(dice.even(*shape) < dice.scale(0.004, 0.25), y)


def stored(y: Tensor, dice: Dice) -> Tensor:
    """Saved in eight bits, and now and then as a JPEG of any quality."""
    if dice.chance(0.75):
        return quantise(y)
    coded = jpeg(y.expand(3, -1, -1), dice, dice.randint(25, 95))
    return coded[: len(y)]


def enlarged(y: Tensor, x: Tensor, dice: Dice) -> tuple[Tensor, Tensor]:
    """A part of the noisy and the clean picture, resampled alike."""
    zoom, mode = dice.scale(1.15, 4.5), dice.choice(["bicubic", "bicubic", "bilinear", "nearest"])
    side = math.ceil(SIZE / zoom)
    y, x = functional.interpolate(torch.stack([y, x])[..., :side, :side], SIZE, mode=mode)
    return y, x


def graded(y: Tensor, x: Tensor, dice: Dice) -> tuple[Tensor, Tensor]:
    """More contrast, from a curve that flattens the shadows and highlights, and their noise too."""
    middle, steep = x.mean() + dice.gauss(0, 0.1), dice.scale(4, 14)
    black, white = dice.uniform(-0.06, 0.08), dice.uniform(0.9, 1.06)
    y, x = (black + (white - black) * (steep * (z - middle)).sigmoid() for z in (y, x))
    return y.clamp(0, 1), x.clamp(0, 1)


def framed(y: Tensor, x: Tensor, dice: Dice) -> tuple[Tensor, Tensor]:
    """With a margin, a caption's ground or a mask, whose noise is far weaker or absent."""
    margin = region(dice)
    margin = ~margin if dice.chance(0.4) and margin.float().mean() > 0.25 else margin
    tone = y.min().lerp(y.max(), dice.choice([0, 1, dice.random(), dice.random()]))
    grain = (y - x).std() * dice.choice([0, dice.scale(0.02, 0.3)]) * dice.normal(*y.shape)
    return (tone + grain).where(margin, y), tone.where(margin, x)


def detected(x: Tensor, dice: Dice) -> tuple[Tensor, Tensor]:
    """A linear detector's reading of a scene, at any signal-to-noise ratio, and its std."""
    typical = float(x.median().maximum(x.mean() / 100)) + 1e-3
    ratio = dice.scale(2, 60) if dice.chance(0.68) else dice.scale(60, 3e4)
    std = torch.full_like(x, typical / ratio)
    if dice.chance(0.6 if ratio < 300 else 0.2):
        photons = min(ratio, 300) ** 2 / typical
        read = dice.choice([0, 0, dice.scale(0.1, 2)]) * math.sqrt(typical / photons)
        counts = torch.poisson(x * photons, dice.generator)
        y = counts / photons + read * dice.normal(*x.shape)
        return y, (blur(counts, 1.0) / photons**2 + read**2 + 0.1 / photons**2).sqrt()
    return x + std * dice.normal(*x.shape), std
