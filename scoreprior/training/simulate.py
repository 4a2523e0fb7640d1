"""Noisy and clean scenes made from clean photos: everything that the bundled prior has seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scoreprior import noise
from scoreprior.filters import blur, convolve
from scoreprior.training.cameras import jpeg, luma, quantise, raw_camera
from scoreprior.training.dice import Dice
from scoreprior.training.finishing import finished_camera
from scoreprior.training.textures import surface
from scoreprior.training.views import SIZE, any_view, close_view, graphic, view


class Scene(NamedTuple):
    """Images of one or three channels and, if the net is told the noise, what it is told."""

    noisy: Tensor
    clean: Tensor
    sigma: Tensor | None = None
    neighbours: Tensor | float = 0.0
    channels: float = 0.0
    drift: Tensor | float = 0.0  # how a second exposure would differ from `clean`


def simulate(photos: Sequence[Tensor], dice: Dice) -> Scene:
    """One scene from (3, H, W) uint8 photos, under a kind of noise drawn at random."""
    kinds = {modelled: 42, structured: 3, phone: 18, camera: 25, microscope: 6, noiseless: 6}
    return dice.choices(list(kinds), list(kinds.values()))[0](dice.choice(photos), dice)


def noiseless(photo: Tensor, dice: Dice) -> Scene:
    if dice.chance(0.3):
        x = graphic(dice)
        x = luma(x) if dice.chance(0.15) else x
    elif dice.chance(0.15):  # thumbnails have no flat part, and edited photos clip
        x = (view(photo, dice, dice.uniform(0.33, 0.6)) - 0.5) * dice.uniform(1, 2) + 0.5
        x = x.clamp(0, 1)
    else:
        x = any_view(photo, dice)
    if dice.chance(0.4):
        x = (x * (1 + surface(x, dice) * dice.uniform(1, 3))).clamp(0, 1)
    if len(x) == 3 and dice.chance(0.2):
        x = jpeg(x, dice, dice.randint(80, 98))
    x = quantise(x) if dice.chance(0.85) else x
    return Scene(x, x)


def random_kernel(dice: Dice) -> np.ndarray:
    """An invertible 3x3 blur."""
    a, b = dice.uniform(0.03, 0.14), dice.uniform(0, 0.8)
    kernel = np.array([[a * b, a, a * b], [a, 0.4, a], [a * b, a, a * b]])
    kernel[1, 1] = max(0.4, 4 * a * (1 - b) + 0.15, 4 * a * b + 0.15)
    return kernel / kernel.sum()


def random_model(dice: Dice) -> noise.NoiseModel:
    level = (dice.uniform(10, 45) if dice.chance(0.6) else dice.scale(1.5, 90)) / 255
    family = dice.choices(["white", "ramp", "gamma", "poisson", "rayleigh"], [10, 3, 2, 2, 2])[0]
    if family in ("white", "ramp"):
        slope = level * dice.uniform(0, 1.5) * (family == "ramp")
        return noise.Gaussian(level, slope, random_kernel(dice) if dice.chance(0.22) else None)
    model: noise.NoiseModel = {
        "gamma": noise.Gamma(1 + (0.45 / level) ** 2 * dice.choice([1, 1, 1, 0.1])),
        "poisson": noise.Poisson(0.45 / level**2),
        "rayleigh": noise.Rayleigh(3.5 * level),
    }[family]
    if dice.chance(0.5):
        model = noise.Filtered(model, random_kernel(dice)) if dice.chance(0.6) else model
        model = noise.PlusGaussian(model, dice.uniform(2, 15) / 255)
    return model


def grainy(x: Tensor, dice: Dice) -> Tensor:
    """Now and then, grain that belongs to the scene: a net told the noise removes no more."""
    if dice.chance(0.04):
        grain = blur(
            dice.normal(dice.choice([1, len(x), len(x)]), SIZE, SIZE), dice.scale(0.1, 0.8)
        )
        x = (x + grain * dice.scale(4, 50) / 255).clamp(min=0)
    return x


def modelled(photo: Tensor, dice: Dice) -> Scene:
    """The package's own noise models, told half the time; otherwise often saved to 8 bits."""
    x, model = any_view(photo, dice).clamp(min=0), random_model(dice)
    told = dice.chance(0.52)
    x = grainy(x, dice) if told else x
    y = model.unbias(model.sample(x, dice.generator))
    if told:
        return Scene(y, x, *model.describe(blur(y, 1.0)))
    if dice.chance(0.45):
        y = quantise(y)
        if len(y) == 3 and dice.chance(0.25):
            y = jpeg(y, dice, dice.randint(70, 98))
    return Scene(y, x)


def structured(photo: Tensor, dice: Dice) -> Scene:
    """Gaussian noise correlated in space and across channels, with a std that wanders."""
    x = any_view(photo, dice)
    parts = [dice.normal(*x.shape), dice.normal(1, SIZE, SIZE) * dice.choice([0, 0.5, 1, 3])]
    own, shared = (blur(part, dice.scale(0.2, 1.5)) for part in parts)
    unit = (own + shared) / (own + shared).std()
    cells = dice.choice([2, 4, 12, 48])
    wander = dice.normal(1, dice.choice([1, len(x)]), cells, cells) * dice.uniform(0, 0.6)
    sigma = functional.interpolate(wander, (SIZE, SIZE), mode="bilinear")[0].exp()
    sigma = sigma * dice.scale(2, 25) / 255
    if cells < 12 and wander.std() < 0.3:
        return Scene(quantise(x + sigma * unit) if dice.chance(0.5) else x + sigma * unit, x)
    x = grainy(x, dice)
    neighbours = float((unit[..., 1:] * unit[..., :-1]).mean())
    return Scene(x + sigma * unit, x, sigma, neighbours, float((unit[0] * unit[-1]).mean()))


def phone(photo: Tensor, dice: Dice) -> Scene:
    """A small sensor in poor light, with no noise reduction."""
    x = close_view(photo, dice, 5)
    if dice.chance(0.6):
        x = x * dice.scale(0.2, 1) * dice.gains(0.12) + dice.uniform(0, 0.08)
    y, x = raw_camera(x.clamp(0, 1), dice, dice.scale(0.012, 0.2))
    y = quantise(y)
    if dice.chance(0.1):
        y = jpeg(y, dice, dice.randint(80, 98))
    return Scene(y, x)


def camera(photo: Tensor, dice: Dice) -> Scene:
    """What a camera saves, sometimes resized or turned grey afterwards."""
    x = close_view(photo, dice, 4.5).clamp(0, 1)
    y, x = finished_camera(x * dice.uniform(0.4, 1) if dice.chance(0.3) else x, dice)
    if dice.chance(0.08):
        pair = functional.interpolate(
            torch.stack([y, x]), scale_factor=dice.uniform(1.1, 1.8), mode="bicubic"
        )
        y, x = quantise(pair[..., :SIZE, :SIZE])
    if dice.chance(0.07):
        y, x = quantise(luma(y)), luma(x)
    return Scene(y, x, drift=drift(x, dice))


def drift(x: Tensor, dice: Dice) -> Tensor:
    """Lamps flicker and cameras shake. No net can undo that, but its std should allow for it."""
    down, across = (0.12 * dice.normal(2)).tolist()
    shift = torch.tensor([[0, -down, 0], [-across, 2, across], [0, down, 0]]) / 2
    x = x.mean(0, keepdim=True)
    return (convolve(x, shift) * (1 + dice.gauss(0, 0.018)) - x) * dice.chance(0.65)


def microscope(photo: Tensor, dice: Dice) -> Scene:
    """Photon counts from a dim, grey specimen, through a detector with gain and read noise."""
    x = luma(view(photo, dice, dice.scale(0.7, 2.5)))
    if dice.chance(0.6):  # a photo's ridges pass for filaments and spots
        ridges = ((x - blur(x, dice.uniform(1.5, 5))) * dice.choice([-1, 1])).clamp(min=0)
        x = ridges / (ridges.max() + 1e-3) + dice.uniform(0, 0.5) * blur(x, 3) ** 2
    else:
        x = (1 - x if dice.chance(0.4) else x) ** dice.uniform(1, 3)
    x = blur(x, dice.uniform(0.5, 1.8)) * dice.uniform(0.3, 1) + dice.scale(0.001, 0.1)
    if dice.chance(0.12):  # a few things far brighter than the rest
        x = x + dice.scale(2, 60) * blur((x > x.quantile(dice.uniform(0.8, 0.995))) * x, 1.5)
    photons = dice.scale(8, 400) if dice.chance(0.85) else dice.scale(0.7, 8)
    counts = torch.poisson(x * photons, dice.generator)
    spread = (counts * dice.uniform(0, 0.5) + dice.scale(0.05, 1.5) ** 2).sqrt()
    spread *= dice.chance(0.85)  # or the detector counts photons
    error = (counts + spread * dice.normal(*x.shape)) / photons - x
    if dice.chance(0.3):  # interpolated pixels
        error = blur(error, dice.uniform(0.45, 0.9)) * 1.6
    elif dice.chance(0.5):  # a slow amplifier smears along the scan line
        error = convolve(error, torch.tensor([[dice.uniform(0, 0.25), 1, 0]]))
    y = ((x + error) * 255).round() / 255 if dice.chance(0.65) else x + error
    return Scene(y, x, drift=drift(x, dice))
