"""What a camera does to a developed picture: smoothing, sharpening and compression."""

from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import blur
from scoreprior.training.randomness import Random
from scoreprior.training.simulation.cameras import clipping_bias, jpeg, luma, quantise, raw_camera


def finished_camera(x: Tensor, rng: Random) -> tuple[Tensor, Tensor]:
    """The picture that a camera saves of a (3, H, W) scene, with and without noise."""
    x = _softened(x, rng.uniform(0.3, 0.8), rng.uniform(0.9, 2.5))
    lifted = 0.06 + 0.9 * x  # clear of clipping, whose bias these cameras correct
    noise = raw_camera(lifted, rng, rng.log_uniform(0.005, 0.02))[0] - lifted
    noise -= noise.mean((1, 2), keepdim=True)
    level = (rng.log_uniform(1.2, 8) if rng.chance(0.93) else rng.log_uniform(6, 16)) / 255
    y, x = (_edge_aware if rng.chance(0.25) else _evenly)(x, noise, level, rng)
    if rng.chance(0.3):
        y, x = _vivid(y, x, rng)
    return _compressed(y, x, rng) if rng.chance(0.85) else (quantise(y), x)


def _evenly(x: Tensor, noise: Tensor, level: float, rng: Random) -> tuple[Tensor, Tensor]:
    """Noise reduction described by what it leaves: grain, blotches, specks and ragged edges."""
    if rng.chance(0.4):
        x = _sharpened(x, rng.uniform(0.2, 1), rng.uniform(0.8, 1.6))
    x, light = x.clamp(0, 1), luma(noise)
    smooth, coarse = blur(light, rng.uniform(0.4, 1.0)), blur(light, rng.uniform(1.2, 3))
    light = smooth + rng.uniform(0, 0.3) ** 2 * 4 * light + rng.uniform(-0.5, 0.9) * coarse
    if rng.chance(0.3):  # thresholding leaves specks
        light = light + rng.uniform(0, 2) * functional.softshrink(light, 1.5 * float(light.std()))
    colour = _colour_blotches(noise, rng)
    y = x + level * (_unit(light) + colour * rng.log_uniform(0.25, 1.1))
    if rng.chance(0.7):
        edges = blur((luma(x) - blur(luma(x), 1.5)).abs(), 1.2)
        ragged = _unit(blur(rng.normal(1, *x.shape[1:]), rng.uniform(0.3, 0.6))) + 0.4 * colour
        y = y + ragged * edges / (edges + 0.05) * rng.uniform(2, 12) / 255
    return y, x


def _edge_aware(x: Tensor, noise: Tensor, level: float, rng: Random) -> tuple[Tensor, Tensor]:
    """Lee's filter, which smooths where the picture is flat and spares edges, then sharpening."""
    light = 1.5 * level * _unit(blur(luma(noise), rng.uniform(0.2, 0.7)))
    colour = level * _colour_blotches(noise, rng) * rng.log_uniform(0.2, 1.1)
    width, window, least = rng.uniform(0.8, 2), rng.uniform(0.7, 2), rng.uniform(0.1, 0.7)
    smooth, blotches = blur(luma(x), width), blur(light, width)
    detail, grain = luma(x) - smooth, light - blotches
    threshold = grain.var() * rng.log_uniform(0.7, 8) + 1e-12

    def kept(variance: Tensor) -> Tensor:
        return least + (1 - least) * variance / (variance + threshold)

    noisy = kept(blur((detail + grain).square(), window)) * (detail + grain) + blotches
    clean = kept(blur(detail.square(), window) + grain.var()) * detail
    amount, radius = rng.uniform(0, 1.3), rng.uniform(0.6, 1.6)
    y, x = (_sharpened(x - detail + part, amount, radius) for part in (noisy + colour, clean))
    return y, x.clamp(0, 1)


def _vivid(y: Tensor, x: Tensor, rng: Random) -> tuple[Tensor, Tensor]:
    """Colours beyond sRGB: a channel sinks below black and loses its noise. The others do not."""
    tinted = x.clone()
    tinted[rng.choice([0, 1, 2, 2, 2])] *= rng.uniform(0.2, 1)
    sunk = rng.uniform(0.5, 3) * (tinted.mean(0) - tinted).clamp(min=0)
    vivid = tinted - blur(sunk, 1.2)
    std = blur((y - x).square(), 4).sqrt()
    return (y - x + vivid).clamp(0, 1), (vivid + clipping_bias(vivid, std)).clamp(0, 1)


def _compressed(y: Tensor, x: Tensor, rng: Random) -> tuple[Tensor, Tensor]:
    quality = rng.randint(88, 99) if rng.chance(0.5) else rng.randint(70, 87)
    if rng.chance(0.15):  # saved by the camera, and again by an editor
        y = jpeg(y, rng, rng.randint(90, 98))
    # The faint detail that JPEG drops is not noise, and the net should not make it up.
    lost = _softened(x, *((0.48, 1.2) if quality < 88 else (0.3, 0.8))) - x
    strong = functional.softshrink(luma(lost), 2 / 255)
    return jpeg(y, rng, quality), x + lost - strong


def _colour_blotches(noise: Tensor, rng: Random) -> Tensor:
    return _unit(blur(noise - luma(noise), rng.log_uniform(0.8, 4)))


def _softened(x: Tensor, light: float, colour: float) -> Tensor:
    return blur(luma(x), light) + blur(x - luma(x), colour)


def _sharpened(x: Tensor, amount: float, radius: float) -> Tensor:
    return x + amount * (luma(x) - blur(luma(x), radius))


def _unit(x: Tensor) -> Tensor:
    return x / (x.std() + 1e-8)
