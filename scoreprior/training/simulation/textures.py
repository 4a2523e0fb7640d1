"""Generated detail, which a few hundred photos hold too little of. None of it is noise."""

import math

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import blur
from scoreprior.training.randomness import Random


def surface(x: Tensor, rng: Random) -> Tensor:
    """Cloth, fur or stone on the parts of one colour: a fine shading, as a share of `x`."""
    side = x.shape[-1]
    relief = _weave(side, rng) if rng.chance(0.3) else _grain(side, rng)
    colour = x[:, rng.randrange(side), rng.randrange(side), None, None]
    distance = blur((x - colour).abs().mean(0, keepdim=True), 1)
    reach = (distance / rng.log_uniform(0.05, 0.5)).square()
    return relief / relief.std() * (-reach).exp() * rng.log_uniform(0.015, 0.15)


def _grain(side: int, rng: Random) -> Tensor:
    frequency = torch.fft.fftfreq(side)[:, None], torch.fft.rfftfreq(side)
    along = sum(f * float(rng.normal(1)) for f in frequency)
    radius = frequency[0].hypot(frequency[1]) * rng.log_uniform(1.3, 7)
    spectrum = (-(radius**2) - (along * rng.uniform(0, 8)) ** 2).exp() / (
        radius + rng.log_uniform(0.1, 1)
    )
    grain = torch.fft.irfft2(torch.fft.rfft2(rng.normal(1, side, side)) * spectrum)
    return grain * (rng.uniform(0, 0.4) * grain / grain.std()).tanh().exp()


def _weave(side: int, rng: Random) -> Tensor:
    """One to three sets of slightly bent stripes, as of threads, tiles or blinds."""
    cells = rng.randint(2, 7)
    bend = functional.interpolate(rng.normal(1, 2, cells, cells), (side, side), mode="bicubic")[0]
    rows, columns = torch.arange(side)[:, None], torch.arange(side)
    grid = torch.stack(torch.broadcast_tensors(rows, columns))
    down, across = grid + bend * rng.log_uniform(0.1, 3)
    angle = rng.gauss(0, 0.05) if rng.chance(0.4) else rng.uniform(0, math.pi)
    period, sets, hard = rng.log_uniform(3, 22), rng.choice([1, 1, 2, 2, 3]), rng.uniform(0, 2.5)
    relief = _grain(side, rng)
    relief *= rng.uniform(0, 0.4) / relief.std()
    for turn in range(sets):
        way = angle + turn * math.pi / sets
        wave = (2 * math.pi / period * (math.cos(way) * down + math.sin(way) * across)).sin()
        peaked = (wave * (0.1 + hard * min(1, period / 10))).exp()
        relief += (peaked - peaked.mean()) / peaked.std() * rng.uniform(0.5, 1)
    return relief * rng.choice([-1, 1])


def dead_leaves(x: Tensor, rng: Random, count: int) -> Tensor:
    """Overlapping shapes of all sizes, in the colours of a part of `x`, and shaded by it."""
    side = x.shape[-1]
    canvas = Image.new("I", (2 * side, 2 * side))
    pen, smallest, thin = ImageDraw.Draw(canvas), 1.3 * side / count**0.5, rng.log_uniform(0.1, 1)
    for leaf in range(1, count):
        row, column = (rng.uniform(0, 2 * side) for _ in "yx")
        radius = min(side / 2, smallest / (1 - rng.random()) ** 0.5)
        if thin > 0.6:
            pen.circle((column, row), radius, leaf)
        else:
            down, across = (rng.gauss(0, 2 * radius) for _ in "yx")
            pen.line([(column, row), (column + across, row + down)], leaf, math.ceil(thin * radius))
    colours = torch.randint(x[0].numel(), (count,), generator=rng.generator)
    leaves = x.flatten(1)[:, colours][:, torch.from_numpy(np.array(canvas))]
    leaves = blur(functional.avg_pool2d(leaves, 2), rng.uniform(0.2, 0.7))
    return leaves.lerp(x, rng.uniform(0.1, 0.7))
