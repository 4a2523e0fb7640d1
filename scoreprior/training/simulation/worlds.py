"""Clean scenes unlike ordinary photos. Each is (1 or 3, SIZE, SIZE), and not negative."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import blur
from scoreprior.training.randomness import Random
from scoreprior.training.simulation.cameras import luma
from scoreprior.training.simulation.drawings import drawing, page
from scoreprior.training.simulation.fields import (
    COLUMNS,
    RADIUS,
    ROWS,
    bell,
    filtered,
    region,
    slow_field,
)
from scoreprior.training.simulation.photos import SIZE, any_view, view
from scoreprior.training.simulation.textures import dead_leaves

Photos = Sequence[Tensor]


def any_world(photos: Photos, rng: Random) -> Tensor:
    kinds = {linear: 16, soft: 17, sparse: 14, phantom: 12, terrain: 4, stains: 11, printed: 9}
    kinds |= {code: 2, lattice: 9, texture: 6, glints: 3}
    return rng.choices(list(kinds), list(kinds.values()))[0](photos, rng).clamp(min=0)


def linear(photos: Photos, rng: Random) -> Tensor:
    """A photo in linear light, often with a window or a lamp that is far brighter."""
    x = texture(photos, rng) if rng.chance(0.25) else any_view(rng.choice(photos), rng)
    x = x.clamp(min=0) ** 2.2 + rng.log_uniform(0.001, 0.03)
    if rng.chance(0.7):
        lit = blur(region(rng).float(), rng.log_uniform(0.1, 1.5))
        x = x * (1 + rng.log_uniform(5, 5000) * lit)
    return x


def soft(photos: Photos, rng: Random) -> Tensor:
    """A photo through optics that are coarser than the pixels."""
    x = texture(photos, rng) if rng.chance(0.25) else view(rng.choice(photos), rng, 1)
    x = _often_grey(x, rng)
    return defocused(x, rng.log_uniform(0.8, 4)) ** rng.choice([1, 1, 2.2])


def defocused(x: Tensor, width: float) -> Tensor:
    """An exact Gaussian blur. A kernel that is cut short would leave a trace of fine detail."""
    return torch.fft.irfft2(torch.fft.rfft2(x) * bell(width)).clamp(min=0)


def sparse(photos: Photos, rng: Random) -> Tensor:
    """Stars, beads or cells on a dim ground."""
    channels = rng.choice([1, 1, 3])
    x = 0.1 * (1 + rng.choice([0, 0.3]) * slow_field(1, rng).tanh()).expand(channels, -1, -1)
    if rng.chance(0.3):
        x = x * (0.3 + soft(photos, rng).mean(0))
    width, brightest = rng.log_uniform(0.8, 6), rng.log_uniform(0.2, 300)
    edge = rng.choice([0, 0, 1, 20, 20])
    for _ in range(round(rng.log_uniform(1, 30))):
        distance = (ROWS - rng.uniform(0, SIZE)).hypot(COLUMNS - rng.uniform(0, SIZE))
        if edge:
            spot = (edge * (4 * width * rng.uniform(0.5, 1) - distance)).clamp(min=-40).sigmoid()
        else:
            spot = (-0.5 * (distance / width).clamp(max=9) ** 2).exp()
        x = x + spot * brightest * rng.log_uniform(0.03, 1) * rng.gains(0.3)[:channels]
    return x


def glints(photos: Photos, rng: Random) -> Tensor:
    """Ground with small things on its edges that shine far brighter, as to radar or sonar."""
    x = luma(view(rng.choice(photos), rng, rng.uniform(0.5, 1.5)))
    edges = (x - blur(x, 1.5)).abs()
    hit = rng.rand(*x.shape) < rng.log_uniform(0.002, 0.05) * edges / (edges.mean() + 1e-6)
    points = blur(hit * rng.normal(*x.shape).exp(), rng.uniform(0.4, 1.2))
    return (x + 0.05 + rng.log_uniform(2, 20) * points) ** rng.choice([1, 2])


def phantom(photos: Photos, rng: Random) -> Tensor:
    """Faint structure between steps that are far higher, as of tissue between air and bone."""
    x = soft(photos, rng).mean(0, keepdim=True) * rng.choice([0, 1, 1])
    x = x + rng.uniform(0, 0.2) * slow_field(1, rng, 2).sigmoid()
    steps = region(rng)[None].float() if rng.chance(0.5) else luma(drawing(SIZE, rng))
    return x + blur(steps, rng.log_uniform(0.1, 1.5)) * rng.log_uniform(0.5, 100)


def terrain(photos: Photos, rng: Random) -> Tensor:
    """A smooth random surface."""
    response = bell(rng.log_uniform(5, 20))
    if rng.chance(0.5):
        response = (RADIUS + 0.01) ** -rng.uniform(1.8, 3)
    x = filtered(rng.normal(1, SIZE, SIZE), response)
    return (x - x.min()) / 5


def stains(photos: Photos, rng: Random) -> Tensor:
    """Three channels that show different things, at different strengths."""
    planes = [luma(view(rng.choice(photos), rng, rng.log_uniform(1, 1.6))) for _ in "rgb"]
    return (torch.cat(planes) ** 2.2 + 0.005) * rng.gains(rng.uniform(0.3, 3.5))


def printed(photos: Photos, rng: Random) -> Tensor:
    """Small print."""
    return _often_grey(page(SIZE, rng), rng)


def code(photos: Photos, rng: Random) -> Tensor:
    """Square modules of two tones, as in a bar code or a dithered picture."""
    side = SIZE // rng.choice([1, 1, 1, 2, 3, 4, 6])
    x = functional.interpolate((rng.rand(1, 1, side, side) < rng.uniform(0.3, 0.7)).float(), SIZE)
    x = x[0].where(region(rng), rng.choice([0, 1])) if rng.chance(0.5) else x[0]
    return x if rng.chance(0.6) else 0.1 + 0.8 * x


def lattice(photos: Photos, rng: Random) -> Tensor:
    """Atoms, cells or a screen: a motif that repeats in two directions."""
    period, angle = rng.log_uniform(5, 36), rng.uniform(0, math.pi)
    down, across = slow_field(2, rng, 4) * rng.log_uniform(0.05, 1.5)
    turns = angle, angle + rng.choice([math.pi / 2, math.pi / 3, rng.uniform(1, 2)])
    phases = [
        (math.cos(turn) * (ROWS + down) + math.sin(turn) * (COLUMNS + across)) / length
        for turn, length in zip(turns, (period, period * rng.uniform(1, 1.6)), strict=True)
    ]
    x, sharpness = torch.zeros(1, SIZE, SIZE), rng.log_uniform(0.5, period / 4)
    for _ in range(rng.randint(1, 3)):
        first, second = ((2 * math.pi * (phase + rng.random())).cos() for phase in phases)
        x += rng.log_uniform(0.3, 1) * (sharpness * (first + second - 2)).exp()
    x = x / x.max() * (0.2 * slow_field(1, rng)).exp()
    return (x.max() - x if rng.chance(0.4) else x) * 0.7 + rng.uniform(0.02, 0.3)


def texture(photos: Photos, rng: Random) -> Tensor:
    """Grass, gravel or foliage: detail that fills the frame and leaves no flat part."""
    views = [view(rng.choice(photos), rng, rng.uniform(0.35, 1)) for _ in range(4)]
    x = max(views, key=lambda v: float(functional.avg_pool2d(v.diff().abs(), 16).quantile(0.1)))
    if rng.chance(0.4):
        x = dead_leaves(x, rng, round(rng.log_uniform(500, 2500)))
    if rng.chance(0.6):  # even out the light and the contrast
        detail = x - blur(x, rng.uniform(2, 5))
        contrast = blur(luma(detail).square(), 4).sqrt() + 0.03
        ground = x.mean((1, 2), keepdim=True).clamp(0.3, 0.6)
        x = ground + detail / contrast * rng.log_uniform(0.08, 0.3)
    return _often_grey(x.clamp(0, 1), rng)


def _often_grey(x: Tensor, rng: Random) -> Tensor:
    return luma(x) if len(x) == 3 and rng.chance(0.6) else x
