"""Noisy and clean scenes made from clean photos: everything that the bundled prior has seen."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scoreprior import noise
from scoreprior.images.filters import blur, convolve
from scoreprior.training.randomness import Random
from scoreprior.training.simulation import corruptions, fields, worlds
from scoreprior.training.simulation.cameras import jpeg, luma, quantise, raw_camera
from scoreprior.training.simulation.finishing import finished_camera
from scoreprior.training.simulation.photos import SIZE, any_view, close_view, graphic, view
from scoreprior.training.simulation.textures import surface
from scoreprior.training.simulation.worlds import Photos


class Scene(NamedTuple):
    """Images of one or three channels and, if the noise is known, its std."""

    noisy: Tensor
    clean: Tensor
    sigma: Tensor | None = None
    drift: Tensor | float = 0.0  # how a second exposure would differ from `clean`


def simulate(photos: Photos, rng: Random) -> Scene:
    """One scene from (3, H, W) uint8 photos, under a kind of noise drawn at random."""
    scene = rng.choices(list(SHARES), list(SHARES.values()))[0](photos, rng)
    if scene.sigma is None and rng.chance(0.05):
        return Scene(*corruptions.framed(scene.noisy, scene.clean, rng))
    if len(scene.noisy) == 3 and rng.chance(0.015):  # a channel or two hold nothing
        used = torch.tensor(rng.sample([1, 0, rng.randrange(2)], 3)).view(3, 1, 1)
        sigma = None if scene.sigma is None else scene.sigma * used.clamp(min=rng.randrange(2))
        return Scene(scene.noisy * used, scene.clean * used, sigma)
    return scene


def noiseless(photos: Photos, rng: Random) -> Scene:
    photo = rng.choice(photos)
    if rng.chance(0.45):
        world = rng.choice(
            [worlds.texture] * 4 + [worlds.printed] * 2 + [worlds.code] * 4 + [worlds.lattice]
        )
        x = world(photos, rng).clamp(0, 1)
        return Scene(quantise(x), quantise(x))
    if rng.chance(0.2):
        x = graphic(rng)
        x = luma(x) if rng.chance(0.15) else x
    elif rng.chance(0.3):  # thumbnails have no flat part, and edited photos clip
        x = (view(photo, rng, rng.uniform(0.33, 0.6)) - 0.5) * rng.uniform(1, 2) + 0.5
        x = x.clamp(0, 1)
    else:
        x = any_view(photo, rng)
    if rng.chance(0.4):
        x = (x * (1 + surface(x, rng) * rng.uniform(1, 3))).clamp(0, 1)
    if len(x) == 3 and rng.chance(0.2):
        x = jpeg(x, rng, rng.randint(80, 98))
    x = x.mean(0, keepdim=True) if rng.chance(0.15) else x
    x = quantise(x) if rng.chance(0.85) else x
    return Scene(x, x)


def random_kernel(rng: Random) -> np.ndarray:
    """An invertible 3x3 blur."""
    a, b = rng.uniform(0.03, 0.14), rng.uniform(0, 0.8)
    kernel = np.array([[a * b, a, a * b], [a, 0.4, a], [a * b, a, a * b]])
    kernel[1, 1] = max(0.4, 4 * a * (1 - b) + 0.15, 4 * a * b + 0.15)
    return kernel / kernel.sum()


def random_model(rng: Random) -> noise.NoiseModel:
    level = (rng.uniform(10, 45) if rng.chance(0.6) else rng.log_uniform(1.5, 90)) / 255
    family = rng.choices(["white", "ramp", "gamma", "poisson", "rayleigh"], [10, 3, 2, 2, 2])[0]
    if family in ("white", "ramp"):
        slope = level * rng.uniform(0, 1.5) * (family == "ramp")
        return noise.Gaussian(level, slope, random_kernel(rng) if rng.chance(0.22) else None)
    model: noise.NoiseModel = {
        "gamma": noise.Gamma(1 + (0.45 / level) ** 2 * rng.choice([1, 1, 1, 0.1])),
        "poisson": noise.Poisson(0.45 / level**2),
        "rayleigh": noise.Rayleigh(3.5 * level),
    }[family]
    if rng.chance(0.5):
        model = noise.Filtered(model, random_kernel(rng)) if rng.chance(0.6) else model
        model = noise.PlusGaussian(model, rng.uniform(2, 15) / 255)
    return model


def modelled(photos: Photos, rng: Random) -> Scene:
    """The package's own noise models, known half the time, and often saved to 8 bits."""
    x, model = any_view(rng.choice(photos), rng).clamp(min=0), random_model(rng)
    x = x.mean(0, keepdim=True) if rng.chance(0.08) else x
    if rng.chance(0.42):
        y = model.unbias(model.sample(x, rng.generator))
        return Scene(corruptions.stored(y, rng) if rng.chance(0.45) else y, x)
    if fine := rng.chance(0.22):
        x, model = grainy(x, rng), noise.Gaussian(rng.log_uniform(0.05, 6) / 255)
    elif fine := rng.chance(0.08):  # where annealing starts
        model = noise.Gaussian(rng.log_uniform(0.15, 1.5))
    y = model.unbias(model.sample(x, rng.generator))
    sigma = model.describe(blur(y, 1.0))[0]
    return Scene(quantise(y) if not fine and rng.chance(0.25) else y, x, sigma)


def grainy(x: Tensor, rng: Random) -> Tensor:
    """With grain that belongs to the scene: of a known noise, no more may be removed."""
    if rng.chance(0.2):
        return x
    grain = fields.grain(len(x), rng) if rng.chance(0.7) else rng.normal(*x.shape)
    return x + grain * rng.log_uniform(1, 15) / 255


def general(photos: Photos, rng: Random) -> Scene:
    """Noise of any spectrum, tail and dependence on the signal, perhaps resampled and coded."""
    x = any_view(rng.choice(photos), rng).clamp(min=0)
    if rng.chance(0.1):
        x = worlds.any_world(photos, rng)
        x = x / (x.max() + 1e-6)
    elif rng.chance(0.15):
        x = x.mean(0, keepdim=True)
    strength = (rng.log_uniform(7, 30) if rng.chance(0.75) else rng.log_uniform(2, 60)) / 255
    sigma, white = strength * corruptions.noise_level(x, rng), rng.normal(*x.shape)
    kinds = {"field": 54, "grain": 15, "speckle": 12, "impulses": 10, "coded": 6, "enlarged": 5}
    match rng.choices(list(kinds), list(kinds.values()))[0]:
        case "field":
            y = x + sigma * fields.unit_noise(len(x), rng)
            if rng.chance(0.22):
                return Scene(y, x, sigma)
        case "grain":
            x = blur(x, rng.log_uniform(0.2, 1.2))
            y = x + sigma * rng.log_uniform(0.2, 1.1) * fields.grain(len(x), rng)
            if rng.chance(0.35):
                y, x = corruptions.graded(x.lerp(y, 0.6), x, rng)
            if rng.chance(0.45):
                y = x.lerp(y, corruptions.midtones(x, rng))
        case "speckle":
            if rng.chance(0.3):
                x = worlds.glints(photos, rng) * rng.log_uniform(0.05, 0.5)
            y = corruptions.speckle(x, rng)
            if rng.chance(0.25):
                level = blur(y, rng.uniform(1, 3)) * (y - x).norm() / (x.norm() + 1e-6)
                return Scene(y, x, level)
            return Scene(quantise(y) if rng.chance(0.25) else y, x)
        case "impulses":
            y = x + sigma * white * rng.uniform(0, 0.7)
            return Scene(quantise(corruptions.impulses(y, rng)), x)
        case "coded":
            y = jpeg((x + sigma * white).expand(3, -1, -1), rng, rng.randint(25, 80))
            return Scene(y[: len(x)], x)
        case _:
            y, x = corruptions.enlarged(x + sigma * white, x, rng)
    if rng.chance(0.7):
        y = corruptions.stored(y, rng) if rng.chance(0.5) else quantise(y)
    return Scene(y, x)


def instrument(photos: Photos, rng: Random) -> Scene:
    """A linear detector that looks at any world, with any range between signal and noise."""
    x = worlds.any_world(photos, rng)
    y, sigma = corruptions.detected(x, rng)
    if rng.chance(0.3):
        field = rng.choice([fields.reconstructed] * 2 + [fields.grain, fields.unit_noise])
        x, sigma = blur(x, rng.uniform(0.3, 1.2)), blur(sigma, 2.0)
        y = x + sigma * field(len(x), rng)
    elif rng.chance(0.3):
        return Scene(y, x, sigma)
    elif rng.chance(0.15):
        y = x + fields.trailing(y - x, rng)
    if rng.chance(0.3):
        step = sigma.median() / rng.log_uniform(1.5, 20)
        y = (y / step).round() * step
    return Scene(y, x)


def phone(photos: Photos, rng: Random) -> Scene:
    """A small sensor in poor light, with no noise reduction."""
    x = close_view(rng.choice(photos), rng, 5)
    if rng.chance(0.6):
        x = x * rng.log_uniform(0.2, 1) * rng.gains(0.12) + rng.uniform(0, 0.08)
    y, x = raw_camera(x.clamp(0, 1), rng, rng.log_uniform(0.012, 0.2))
    y = quantise(y)
    if rng.chance(0.1):
        y = jpeg(y, rng, rng.randint(80, 98))
    return Scene(y, x)


def camera(photos: Photos, rng: Random) -> Scene:
    """What a camera saves, sometimes resized or turned grey afterwards."""
    x = close_view(rng.choice(photos), rng, 4.5).clamp(0, 1)
    y, x = finished_camera(x * rng.uniform(0.4, 1) if rng.chance(0.3) else x, rng)
    if rng.chance(0.08):
        pair = functional.interpolate(
            torch.stack([y, x]), scale_factor=rng.uniform(1.1, 1.8), mode="bicubic"
        )
        y, x = quantise(pair[..., :SIZE, :SIZE])
    if rng.chance(0.05):
        y, x = corruptions.graded(y, x, rng)
        y = quantise(y)
    elif rng.chance(0.06):
        y = quantise(x.lerp(y, corruptions.midtones(x, rng)))
    if rng.chance(0.07):
        y, x = quantise(luma(y)), luma(x)
    return Scene(y, x, drift=drift(x, rng))


def drift(x: Tensor, rng: Random) -> Tensor:
    """Lamps flicker and cameras shake. No net can undo that, but its std should allow for it."""
    down, across = (0.12 * rng.normal(2)).tolist()
    shift = torch.tensor([[0, -down, 0], [-across, 2, across], [0, down, 0]]) / 2
    x = x.mean(0, keepdim=True)
    return (convolve(x, shift) * (1 + rng.gauss(0, 0.018)) - x) * rng.chance(0.65)


def microscope(photos: Photos, rng: Random) -> Scene:
    """Photon counts from a dim, grey specimen, through a detector with gain and read noise."""
    x = luma(view(rng.choice(photos), rng, rng.log_uniform(0.7, 2.5)))
    if rng.chance(0.6):  # a photo's ridges pass for filaments and spots
        ridges = ((x - blur(x, rng.uniform(1.5, 5))) * rng.choice([-1, 1])).clamp(min=0)
        x = ridges / (ridges.max() + 1e-3) + rng.uniform(0, 0.5) * blur(x, 3) ** 2
    else:
        x = (1 - x if rng.chance(0.4) else x) ** rng.uniform(1, 3)
    x = blur(x, rng.uniform(0.5, 1.8)) * rng.uniform(0.3, 1) + rng.log_uniform(0.001, 0.1)
    if rng.chance(0.12):  # a few things far brighter than the rest
        x = x + rng.log_uniform(2, 60) * blur((x > x.quantile(rng.uniform(0.8, 0.995))) * x, 1.5)
    photons = rng.log_uniform(8, 400) if rng.chance(0.68) else rng.log_uniform(0.7, 8)
    if photons < 8 and rng.chance(0.5):  # faint cells, in a glow
        x = blur(x, rng.uniform(1, 3)) + x.mean() * rng.log_uniform(0.3, 3)
    counts = torch.poisson(x * photons, rng.generator)
    spread = (counts * rng.uniform(0, 0.5) + rng.log_uniform(0.05, 1.5) ** 2).sqrt()
    spread *= rng.chance(0.85)  # or the detector counts photons
    error = (counts + spread * rng.normal(*x.shape)) / photons - x
    if photons < 30 and rng.chance(0.45):  # a photomultiplier's pulses vary in height
        error += counts.sqrt() * rng.uniform(0.3, 0.9) * fields.skewed(1, rng) / photons
    if rng.chance(0.3):  # interpolated pixels
        error = blur(error, rng.uniform(0.45, 0.9)) * 1.6
    elif rng.chance(0.55 if photons > 8 else 0.8):
        error = fields.trailing(error, rng)
    y = ((x + error) * 255).round() / 255 if rng.chance(0.65) else x + error
    return Scene(y, x, drift=drift(x, rng))


SHARES = {
    modelled: 23,
    general: 21,
    instrument: 9,
    phone: 23,
    camera: 15,
    microscope: 5,
    noiseless: 4,
}
