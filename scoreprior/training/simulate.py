"""Noisy and clean scenes made from clean photos: everything that the bundled prior has seen."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scoreprior import noise
from scoreprior.filters import blur, convolve
from scoreprior.training import corruptions, fields, worlds
from scoreprior.training.cameras import jpeg, luma, quantise, raw_camera
from scoreprior.training.dice import Dice
from scoreprior.training.finishing import finished_camera
from scoreprior.training.textures import surface
from scoreprior.training.views import SIZE, any_view, close_view, graphic, view
from scoreprior.training.worlds import Photos


class Scene(NamedTuple):
    """Images of one or three channels and, if the net is told the noise, its std."""

    noisy: Tensor
    clean: Tensor
    sigma: Tensor | None = None
    drift: Tensor | float = 0.0  # how a second exposure would differ from `clean`


def simulate(photos: Photos, dice: Dice) -> Scene:
    """One scene from (3, H, W) uint8 photos, under a kind of noise drawn at random."""
    scene = dice.choices(list(SHARES), list(SHARES.values()))[0](photos, dice)
    if scene.sigma is None and dice.chance(0.05):
        return Scene(*corruptions.framed(scene.noisy, scene.clean, dice))
    return scene


def noiseless(photos: Photos, dice: Dice) -> Scene:
    photo = dice.choice(photos)
    if dice.chance(0.45):
        world = dice.choice(
            [worlds.texture] * 4 + [worlds.printed, worlds.code] * 2 + [worlds.lattice]
        )
        x = world(photos, dice).clamp(0, 1)
        return Scene(quantise(x), quantise(x))
    if dice.chance(0.2):
        x = graphic(dice)
        x = luma(x) if dice.chance(0.15) else x
    elif dice.chance(0.3):  # thumbnails have no flat part, and edited photos clip
        x = (view(photo, dice, dice.uniform(0.33, 0.6)) - 0.5) * dice.uniform(1, 2) + 0.5
        x = x.clamp(0, 1)
    else:
        x = any_view(photo, dice)
    if dice.chance(0.4):
        x = (x * (1 + surface(x, dice) * dice.uniform(1, 3))).clamp(0, 1)
    if len(x) == 3 and dice.chance(0.2):
        x = jpeg(x, dice, dice.randint(80, 98))
    x = x.mean(0, keepdim=True) if dice.chance(0.15) else x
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


def modelled(photos: Photos, dice: Dice) -> Scene:
    """The package's own noise models, told half the time, and often saved to 8 bits."""
    x, model = any_view(dice.choice(photos), dice).clamp(min=0), random_model(dice)
    x = x.mean(0, keepdim=True) if dice.chance(0.08) else x
    if dice.chance(0.5):
        y = model.unbias(model.sample(x, dice.generator))
        return Scene(corruptions.stored(y, dice) if dice.chance(0.45) else y, x)
    if fine := dice.chance(0.22):
        x, model = grainy(x, dice), noise.Gaussian(dice.scale(0.05, 6) / 255)
    y = model.unbias(model.sample(x, dice.generator))
    sigma = model.describe(blur(y, 1.0))[0]
    return Scene(quantise(y) if not fine and dice.chance(0.25) else y, x, sigma)


def grainy(x: Tensor, dice: Dice) -> Tensor:
    """With grain that belongs to the scene: a net told the noise removes no more than that."""
    if dice.chance(0.2):
        return x
    grain = fields.grain(len(x), dice) if dice.chance(0.7) else dice.normal(*x.shape)
    return x + grain * dice.scale(1, 15) / 255


def general(photos: Photos, dice: Dice) -> Scene:
    """Noise of any spectrum, tail and dependence on the signal, perhaps resampled and coded."""
    x = any_view(dice.choice(photos), dice).clamp(min=0)
    if dice.chance(0.1):
        x = worlds.any_world(photos, dice)
        x = x / (x.max() + 1e-6)
    elif dice.chance(0.15):
        x = x.mean(0, keepdim=True)
    strength = (dice.scale(7, 30) if dice.chance(0.75) else dice.scale(2, 60)) / 255
    sigma, white = strength * corruptions.noise_level(x, dice), dice.normal(*x.shape)
    kinds = {"field": 54, "grain": 15, "speckle": 10, "impulses": 10, "coded": 6, "enlarged": 5}
    match dice.choices(list(kinds), list(kinds.values()))[0]:
        case "field":
            y = x + sigma * fields.unit_noise(len(x), dice)
            if dice.chance(0.15):
                return Scene(y, x, sigma)
        case "grain":
            x = blur(x, dice.scale(0.2, 1.2))
            y = x + sigma * dice.scale(0.2, 1.1) * fields.grain(len(x), dice)
            if dice.chance(0.35):
                y, x = corruptions.graded(x.lerp(y, 0.6), x, dice)
            if dice.chance(0.45):
                y = x.lerp(y, corruptions.midtones(x, dice))
        case "speckle":
            y = corruptions.speckle(x, dice)
            if dice.chance(0.2):
                return Scene(y, x, blur(y, 2.0) * (y - x).norm() / (x.norm() + 1e-6))
            return Scene(quantise(y) if dice.chance(0.25) else y, x)
        case "impulses":
            y = x + sigma * white * dice.uniform(0, 0.7)
            return Scene(quantise(corruptions.impulses(y, dice)), x)
        case "coded":
            y = jpeg((x + sigma * white).expand(3, -1, -1), dice, dice.randint(25, 80))
            return Scene(y[: len(x)], x)
        case _:
            y, x = corruptions.enlarged(x + sigma * white, x, dice)
    if dice.chance(0.7):
        y = corruptions.stored(y, dice) if dice.chance(0.5) else quantise(y)
    return Scene(y, x)


def instrument(photos: Photos, dice: Dice) -> Scene:
    """A linear detector that looks at any world, with any range between signal and noise."""
    x = worlds.any_world(photos, dice)
    y, sigma = corruptions.detected(x, dice)
    if dice.chance(0.27):
        field = dice.choice([fields.reconstructed] * 3 + [fields.grain, fields.unit_noise])
        x = blur(x, dice.uniform(0.3, 1.2))
        y = x + blur(sigma, 2.0) * field(len(x), dice)
    elif dice.chance(0.3):
        return Scene(y, x, sigma)
    if dice.chance(0.3):
        step = sigma.median() / dice.scale(1.5, 20)
        y = (y / step).round() * step
    return Scene(y, x)


def phone(photos: Photos, dice: Dice) -> Scene:
    """A small sensor in poor light, with no noise reduction."""
    x = close_view(dice.choice(photos), dice, 5)
    if dice.chance(0.6):
        x = x * dice.scale(0.2, 1) * dice.gains(0.12) + dice.uniform(0, 0.08)
    y, x = raw_camera(x.clamp(0, 1), dice, dice.scale(0.012, 0.2))
    y = quantise(y)
    if dice.chance(0.1):
        y = jpeg(y, dice, dice.randint(80, 98))
    return Scene(y, x)


def camera(photos: Photos, dice: Dice) -> Scene:
    """What a camera saves, sometimes resized or turned grey afterwards."""
    x = close_view(dice.choice(photos), dice, 4.5).clamp(0, 1)
    y, x = finished_camera(x * dice.uniform(0.4, 1) if dice.chance(0.3) else x, dice)
    if dice.chance(0.08):
        pair = functional.interpolate(
            torch.stack([y, x]), scale_factor=dice.uniform(1.1, 1.8), mode="bicubic"
        )
        y, x = quantise(pair[..., :SIZE, :SIZE])
    if dice.chance(0.05):
        y, x = corruptions.graded(y, x, dice)
        y = quantise(y)
    elif dice.chance(0.06):
        y = quantise(x.lerp(y, corruptions.midtones(x, dice)))
    if dice.chance(0.07):
        y, x = quantise(luma(y)), luma(x)
    return Scene(y, x, drift=drift(x, dice))


def drift(x: Tensor, dice: Dice) -> Tensor:
    """Lamps flicker and cameras shake. No net can undo that, but its std should allow for it."""
    down, across = (0.12 * dice.normal(2)).tolist()
    shift = torch.tensor([[0, -down, 0], [-across, 2, across], [0, down, 0]]) / 2
    x = x.mean(0, keepdim=True)
    return (convolve(x, shift) * (1 + dice.gauss(0, 0.018)) - x) * dice.chance(0.65)


def microscope(photos: Photos, dice: Dice) -> Scene:
    """Photon counts from a dim, grey specimen, through a detector with gain and read noise."""
    x = luma(view(dice.choice(photos), dice, dice.scale(0.7, 2.5)))
    if dice.chance(0.6):  # a photo's ridges pass for filaments and spots
        ridges = ((x - blur(x, dice.uniform(1.5, 5))) * dice.choice([-1, 1])).clamp(min=0)
        x = ridges / (ridges.max() + 1e-3) + dice.uniform(0, 0.5) * blur(x, 3) ** 2
    else:
        x = (1 - x if dice.chance(0.4) else x) ** dice.uniform(1, 3)
    x = blur(x, dice.uniform(0.5, 1.8)) * dice.uniform(0.3, 1) + dice.scale(0.001, 0.1)
    if dice.chance(0.12):  # a few things far brighter than the rest
        x = x + dice.scale(2, 60) * blur((x > x.quantile(dice.uniform(0.8, 0.995))) * x, 1.5)
    photons = dice.scale(8, 400) if dice.chance(0.75) else dice.scale(0.7, 8)
    counts = torch.poisson(x * photons, dice.generator)
    spread = (counts * dice.uniform(0, 0.5) + dice.scale(0.05, 1.5) ** 2).sqrt()
    spread *= dice.chance(0.85)  # or the detector counts photons
    error = (counts + spread * dice.normal(*x.shape)) / photons - x
    if photons < 30 and dice.chance(0.3):  # a photomultiplier's pulses vary in height
        error += counts.sqrt() * dice.uniform(0.3, 0.9) * fields.skewed(1, dice) / photons
    if dice.chance(0.3):  # interpolated pixels
        error = blur(error, dice.uniform(0.45, 0.9)) * 1.6
    elif dice.chance(0.5):  # a slow amplifier smears along the scan line
        error = convolve(error, torch.tensor([[dice.scale(0.03, 0.8), 1, 0]]))
    y = ((x + error) * 255).round() / 255 if dice.chance(0.65) else x + error
    return Scene(y, x, drift=drift(x, dice))


SHARES = {
    modelled: 23,
    general: 26,
    instrument: 8,
    phone: 22,
    camera: 13,
    microscope: 5,
    noiseless: 3,
}
