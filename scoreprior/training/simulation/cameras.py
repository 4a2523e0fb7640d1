"""Simulated cameras. Each takes a (3, H, W) sRGB scene in 0..1, with even sides."""

import io
import math
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import blur, convolve
from scoreprior.training.randomness import Random

Curve = Callable[[Tensor], Tensor]
BILINEAR = torch.tensor([[1.0, 2, 1], [2, 4, 2], [1, 2, 1]]) / 4
CURVATURE = torch.tensor([[-1.0, 0, 2, 0, -1]])


def luma(x: Tensor) -> Tensor:
    return 0.299 * x[0:1] + 0.587 * x[1:2] + 0.114 * x[2:3]


def quantise(x: Tensor) -> Tensor:
    return (x.clamp(0, 1) * 255).round() / 255


def from_pillow(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.atleast_3d(np.array(image))).permute(2, 0, 1).contiguous() / 255


def jpeg(x: Tensor, rng: Random, quality: int) -> Tensor:
    """A trip through JPEG, half the time with its block grid shifted, as after cropping."""
    top, left = (rng.randrange(16), rng.randrange(16)) if rng.chance(0.5) else (0, 0)
    padded = functional.pad(x, (left, 0, top, 0), mode="replicate")
    pixels = (padded.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).numpy()
    file = io.BytesIO()
    Image.fromarray(pixels).save(
        file, "JPEG", quality=quality, subsampling=rng.choice([0, 1, 2, 2])
    )
    return from_pillow(Image.open(file))[:, top:, left:].contiguous()


def tone_curves(rng: Random) -> tuple[Curve, Curve]:
    """A curve from linear light to display values, and its inverse: sRGB, with more contrast."""
    linear = torch.linspace(0, 1, 1024) ** 2
    lifted = linear
    if rng.chance(0.5):
        toe, shoulder = 1 + 0.35 * rng.random() ** 2, rng.uniform(1, 4)
        lifted = shoulder * linear**toe / (1 + (shoulder - 1) * linear**toe)
    shown = torch.where(lifted < 0.0031308, 12.92 * lifted, 1.055 * lifted ** (1 / 2.4) - 0.055)
    back = torch.from_numpy(np.interp(np.linspace(0, 1, 4096), shown, linear)).float()

    def look_up(table: Tensor, position: Tensor) -> Tensor:
        return table.take((position * (len(table) - 1) + 0.5).long())

    return lambda x: look_up(shown, x.clamp(0, 1).sqrt()), lambda x: look_up(back, x.clamp(0, 1))


def colour_matrix(rng: Random) -> Tensor:
    """From sensor colours to sRGB primaries. Its rows sum to 1, so grey stays grey."""
    leak = torch.tensor([[0, 0.6, 0.1], [0.22, 0, 0.28], [0.03, 0.6, 0]])
    leak = leak * rng.log_uniform(0.08, 1.2) * (0.3 * rng.normal(3, 3)).exp()
    return torch.diag(1 + leak.sum(1)) - leak


def bayer_masks(x: Tensor, rng: Random) -> Tensor:
    masks, row, column = torch.zeros_like(x), rng.randrange(2), rng.randrange(2)
    masks[0, row::2, column::2] = masks[2, 1 - row :: 2, 1 - column :: 2] = 1
    masks[1] = 1 - masks[0] - masks[2]
    return masks


def demosaic(mosaic: Tensor, masks: Tensor, rng: Random) -> Tensor:
    """Bilinear, gradient-corrected or edge-directed interpolation of an (H, W) mosaic."""
    padded = functional.pad(mosaic[None], (2, 2, 2, 2), mode="reflect")[0]
    across = [padded[2:-2, i : i + mosaic.shape[1]] for i in range(5)]
    down = [padded[i : i + mosaic.shape[0], 2:-2] for i in range(5)]
    method = rng.choices(["bilinear", "corrected", "malvar", "directed"], [1, 1, 4, 4])[0]
    strength = 1 if rng.chance(0.6) else rng.uniform(0.4, 1.3)
    guesses, slopes = [], []
    for far_before, before, _, after, far_after in (across, down):
        curvature = 2 * mosaic - far_before - far_after
        guesses.append((before + after) / 2 + strength * (method != "bilinear") * curvature / 4)
        slopes.append((before - after).abs() + curvature.abs())
    green = (guesses[0] + guesses[1]) / 2
    if method == "directed":
        votes = slopes[0] - slopes[1]
        votes = convolve(votes, BILINEAR) if rng.chance(0.6) else votes
        green = torch.where(votes < 0, guesses[0], guesses[1])
    green = torch.lerp(green, mosaic, masks[1])
    guide = green * (method in ("corrected", "directed"))
    sparse = functional.pad((mosaic - guide) * masks[::2], (1, 1, 1, 1), mode="reflect")
    red, blue = convolve(sparse, BILINEAR)[:, 1:-1, 1:-1] + guide
    picture = torch.stack([red, green, blue])
    if method == "malvar":
        picture[::2] += strength * (1 - masks[::2]) * _malvar_corrections(mosaic, masks)
    return picture


def _malvar_corrections(mosaic: Tensor, masks: Tensor) -> Tensor:
    """What Malvar, He and Cutler (2004) add to bilinear red and blue: the mosaic's curvature."""
    across, down = (convolve(mosaic, kernel) for kernel in (CURVATURE, CURVATURE.T))
    diagonal = convolve(mosaic, torch.tensor([[-1.0, 0, -1], [0, 4, 0], [-1, 0, -1]]))
    in_its_row = masks[::2].amax(2, keepdim=True) > 0
    at_green = diagonal + torch.where(in_its_row, across - down / 2, down - across / 2)
    return torch.where(masks[1] > 0, at_green, 1.5 * (across + down)) / 8


def _retuned(noise: Tensor, rng: Random) -> Tensor:
    """Light and colour noise, each scaled and filtered at random.

    A net that is trained for long learns a fixed set of demosaicing methods by heart, and takes
    whatever departs from them for texture.
    """
    parts = []
    for part in (luma(noise), noise - luma(noise)):
        part = part.lerp(blur(part, rng.uniform(0.45, 1)), rng.uniform(-0.5, 0.8))
        parts.append(part * rng.log_uniform(0.75, 1.3))
    grain = blur(rng.normal(1, *noise.shape[1:]), rng.uniform(0.2, 0.7))
    return sum(parts, grain * blur(parts[0].abs(), 2) * rng.uniform(0, 1))


def raw_camera(x: Tensor, rng: Random, grain: float) -> tuple[Tensor, Tensor]:
    """Shot and read noise on a Bayer sensor, developed with no noise reduction.

    `grain` is the shot noise's std at full scale, in linear light. The second picture is developed
    from the mean of endless such frames, so it keeps the light that clipping at black adds.
    """
    develop, undevelop = tone_curves(rng)
    matrix, masks = colour_matrix(rng), bayer_masks(x, rng)
    balance = torch.tensor([rng.uniform(1.2, 2.5), 1, rng.uniform(1.3, 2.8)])[:, None, None]
    linear = undevelop(x)
    sensor = _mixed(matrix.inverse(), linear).clamp(min=0)
    read = (grain**2 * rng.log_uniform(0.1, 1.5) + grain * rng.log_uniform(0.005, 0.12)) * balance
    std = (grain**2 * balance * sensor + read**2).sqrt()
    unit = rng.normal(*x.shape[1:])
    if rng.chance(0.3):  # longer tails
        unit *= (rng.uniform(0, 0.25) * rng.normal(*unit.shape)).exp()
    noise = std * unit
    if rng.chance(0.35):  # each row is read out at once
        noise += read * rng.uniform(0, 0.2) * rng.normal(len(unit), 1)
    if rng.chance(0.4):
        noise = noise.minimum(1 - sensor)
    mean = linear
    if rng.chance(0.75):
        noise, mean = noise.maximum(-sensor), linear + _mixed(matrix, clipping_bias(sensor, std))
    # Only the noise is demosaiced: the scene has been through a camera already.
    late = balance ** rng.choice([0, 1, 1, rng.random()])  # the white balance that comes after
    noise = _mixed(matrix, late * demosaic((noise / late * masks).sum(0), masks, rng))
    noisy = mean + _retuned(linear + noise - mean, rng) if rng.chance(0.5) else linear + noise
    return develop(noisy), x + develop(mean) - develop(linear)


def clipping_bias(signal: Tensor, std: Tensor) -> Tensor:
    """E[max(signal + std n, 0)] - signal, for standard normal n."""
    z = (signal / (std + 1e-9)).clamp(max=8)
    return std * ((-z * z / 2).exp() / math.sqrt(2 * math.pi) - z * (z / 2**0.5).erfc() / 2)


def _mixed(matrix: Tensor, x: Tensor) -> Tensor:
    return (matrix @ x.flatten(1)).view(x.shape)
