"""Clean scenes from the training photos. Each is (1 or 3, SIZE, SIZE), in 0..1."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import blur
from scoreprior.training.randomness import Random
from scoreprior.training.simulation.cameras import luma
from scoreprior.training.simulation.drawings import drawing, page
from scoreprior.training.simulation.textures import dead_leaves, surface

SIZE = 192


def view(photo: Tensor, rng: Random, zoom: float) -> Tensor:
    """A random square of the photo, enlarged `zoom` times, turned and recoloured."""
    side = min(round(SIZE / zoom), *photo.shape[1:])
    x = rng.crop(photo, side).contiguous() / 255
    if side > SIZE and rng.chance(0.15):  # shrunk without smoothing
        x = functional.interpolate(x[None], (SIZE, SIZE))[0]
    elif side != SIZE:
        x = functional.interpolate(x[None], (SIZE, SIZE), mode="bicubic", antialias=side > SIZE)[0]
    if rng.chance(0.1):
        x = _tilted(x, rng)
    if rng.chance(0.04):
        x = dead_leaves(x, rng, round(rng.log_uniform(60, 900)))
    if rng.chance(0.2):
        x = x * (1 + surface(x, rng))
    return _recoloured(x, rng)


def any_view(photo: Tensor, rng: Random) -> Tensor:
    """A photo at about its own scale, or now and then a graphic. Some are grey."""
    if rng.chance(0.07):
        return graphic(rng)
    x = view(photo, rng, 1 if rng.chance(0.65) else rng.log_uniform(0.6, 2))
    if rng.chance(0.5):  # many pictures have softer colour than detail
        x = luma(x) + blur(x - luma(x), rng.uniform(0.5, 1.3)) * rng.uniform(0.6, 1)
    return luma(x) if rng.chance(0.13) else x


def close_view(photo: Tensor, rng: Random, max_zoom: float) -> Tensor:
    """The training photos were shrunk, so they are sharper than a sensor's own pixels."""
    if rng.chance(0.04):  # print and signs
        x = blur(graphic(rng), rng.uniform(0.6, 1.6)) * rng.uniform(0.3, 0.85)
        return x + rng.uniform(0.02, 0.15) * rng.gains(0.2)
    x = view(photo, rng, 1 if rng.chance(0.15) else rng.log_uniform(1, max_zoom))
    if rng.chance(0.2):
        x = x * (1 + surface(x, rng) * 1.5)
    return x + rng.uniform(0, 0.6) / 255 * blur(rng.normal(1, SIZE, SIZE), 0.5) * 2


def graphic(rng: Random) -> Tensor:
    return (page if rng.chance(0.65) else drawing)(SIZE, rng)


def _tilted(x: Tensor, rng: Random) -> Tensor:
    angle = rng.uniform(0, math.pi / 2)
    cos, sin = math.cos(angle), math.sin(angle)
    turn = torch.tensor([[[cos, -sin, 0], [sin, cos, 0]]])
    grid = functional.affine_grid(turn, [1, *x.shape], align_corners=False)
    return functional.grid_sample(x[None], grid, "bicubic", "reflection", align_corners=False)[0]


def _recoloured(x: Tensor, rng: Random) -> Tensor:
    if rng.chance(0.25):
        x = x[rng.sample(range(3), 3)]
    if rng.chance(0.3):
        x = luma(x).lerp(x, rng.uniform(0.4, 1.3))
    if rng.chance(0.4):
        x = x.clamp(min=0) ** rng.log_uniform(0.65, 1.5)
    if rng.chance(0.5):
        x = x * rng.gains(0.08) * rng.uniform(0.6, 1.15)
    return x.clamp(0, 1)
