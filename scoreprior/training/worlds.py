"""Clean scenes unlike ordinary photos. Each is (1 or 3, SIZE, SIZE), and not negative."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.filters import blur
from scoreprior.training.cameras import luma
from scoreprior.training.dice import Dice
from scoreprior.training.drawings import drawing, page
from scoreprior.training.fields import COLUMNS, RADIUS, ROWS, bell, filtered, region, slow_field
from scoreprior.training.textures import dead_leaves
from scoreprior.training.views import SIZE, any_view, view

Photos = Sequence[Tensor]


def any_world(photos: Photos, dice: Dice) -> Tensor:
    kinds = {linear: 16, soft: 17, sparse: 14, phantom: 12, terrain: 4, stains: 8, printed: 9}
    kinds |= {code: 1, lattice: 5, texture: 6}
    return dice.choices(list(kinds), list(kinds.values()))[0](photos, dice).clamp(min=0)


def linear(photos: Photos, dice: Dice) -> Tensor:
    """A photo in linear light, often with a window or a lamp that is far brighter."""
    x = texture(photos, dice) if dice.chance(0.25) else any_view(dice.choice(photos), dice)
    x = x.clamp(min=0) ** 2.2 + dice.scale(0.001, 0.03)
    if dice.chance(0.7):
        lit = blur(region(dice).float(), dice.scale(0.1, 1.5))
        x = x * (1 + dice.scale(5, 5000) * lit)
    return x


def soft(photos: Photos, dice: Dice) -> Tensor:
    """A photo through optics that are coarser than the pixels."""
    x = texture(photos, dice) if dice.chance(0.25) else view(dice.choice(photos), dice, 1)
    x = _often_grey(x, dice)
    return defocused(x, dice.scale(0.8, 4)) ** dice.choice([1, 1, 2.2])


def defocused(x: Tensor, width: float) -> Tensor:
    """An exact Gaussian blur. A kernel that is cut short would leave a trace of fine detail."""
    return torch.fft.irfft2(torch.fft.rfft2(x) * bell(width)).clamp(min=0)


def sparse(photos: Photos, dice: Dice) -> Tensor:
    """Stars, beads or cells on a dim ground."""
    channels = dice.choice([1, 1, 3])
    x = 0.1 * (1 + dice.choice([0, 0.3]) * slow_field(1, dice).tanh()).expand(channels, -1, -1)
    if dice.chance(0.3):
        x = x * (0.3 + soft(photos, dice).mean(0))
    width, brightest, edge = (
        dice.scale(0.8, 6),
        dice.scale(0.2, 300),
        dice.choice([0, 0, 1, 20, 20]),
    )
    for _ in range(round(dice.scale(1, 30))):
        distance = (ROWS - dice.uniform(0, SIZE)).hypot(COLUMNS - dice.uniform(0, SIZE))
        if edge:
            spot = (edge * (4 * width * dice.uniform(0.5, 1) - distance)).clamp(min=-40).sigmoid()
        else:
            spot = (-0.5 * (distance / width).clamp(max=9) ** 2).exp()
        x = x + spot * brightest * dice.scale(0.03, 1) * dice.gains(0.3)[:channels]
    return x


def phantom(photos: Photos, dice: Dice) -> Tensor:
    """Faint structure between steps that are far higher, as of tissue between air and bone."""
    x = soft(photos, dice).mean(0, keepdim=True) * dice.choice([0, 1, 1])
    x = x + dice.uniform(0, 0.2) * slow_field(1, dice, 2).sigmoid()
    steps = region(dice)[None].float() if dice.chance(0.5) else luma(drawing(SIZE, dice))
    return x + blur(steps, dice.scale(0.1, 1.5)) * dice.scale(0.5, 100)


def terrain(photos: Photos, dice: Dice) -> Tensor:
    """A smooth random surface."""
    response = bell(dice.scale(5, 20))
    if dice.chance(0.5):
        response = (RADIUS + 0.01) ** -dice.uniform(1.8, 3)
    x = filtered(dice.normal(1, SIZE, SIZE), response)
    return (x - x.min()) / 5


def stains(photos: Photos, dice: Dice) -> Tensor:
    """Three channels that show different things, at different strengths."""
    planes = [luma(view(dice.choice(photos), dice, dice.scale(1, 1.6))) for _ in "rgb"]
    return (torch.cat(planes) ** 2.2 + 0.005) * dice.gains(dice.uniform(0.3, 3.5))


def printed(photos: Photos, dice: Dice) -> Tensor:
    """Small print."""
    return _often_grey(page(SIZE, dice), dice)


def code(photos: Photos, dice: Dice) -> Tensor:
    """Square modules of two tones, as in a bar code or a dithered picture."""
    side = SIZE // dice.choice([1, 1, 1, 2, 3, 4, 6])
    x = functional.interpolate((dice.even(1, 1, side, side) < dice.uniform(0.3, 0.7)).float(), SIZE)
    x = x[0].where(region(dice), dice.choice([0, 1])) if dice.chance(0.5) else x[0]
    return x if dice.chance(0.6) else 0.1 + 0.8 * x


def lattice(photos: Photos, dice: Dice) -> Tensor:
    """Atoms, cells or a screen: a motif that repeats in two directions."""
    period, angle = dice.scale(5, 36), dice.uniform(0, math.pi)
    down, across = slow_field(2, dice, 4) * dice.scale(0.05, 1.5)
    turns = angle, angle + dice.choice([math.pi / 2, math.pi / 3, dice.uniform(1, 2)])
    phases = [
        (math.cos(turn) * (ROWS + down) + math.sin(turn) * (COLUMNS + across)) / length
        for turn, length in zip(turns, (period, period * dice.uniform(1, 1.6)), strict=True)
    ]
    x, sharpness = torch.zeros(1, SIZE, SIZE), dice.scale(0.5, period / 4)
    for _ in range(dice.randint(1, 3)):
        first, second = ((2 * math.pi * (phase + dice.random())).cos() for phase in phases)
        x += dice.scale(0.3, 1) * (sharpness * (first + second - 2)).exp()
    x = x / x.max() * (0.2 * slow_field(1, dice)).exp()
    return (x.max() - x if dice.chance(0.4) else x) * 0.7 + dice.uniform(0.02, 0.3)


def texture(photos: Photos, dice: Dice) -> Tensor:
    """Grass, gravel or foliage: detail that fills the frame and leaves no flat part."""
    views = [view(dice.choice(photos), dice, dice.uniform(0.35, 1)) for _ in range(4)]
    x = max(views, key=lambda v: float(functional.avg_pool2d(v.diff().abs(), 16).quantile(0.1)))
    if dice.chance(0.4):
        x = dead_leaves(x, dice, round(dice.scale(500, 2500)))
    if dice.chance(0.6):  # even out the light and the contrast
        detail = x - blur(x, dice.uniform(2, 5))
        contrast = blur(luma(detail).square(), 4).sqrt() + 0.03
        x = x.mean((1, 2), keepdim=True).clamp(0.3, 0.6) + detail / contrast * dice.scale(0.08, 0.3)
    return _often_grey(x.clamp(0, 1), dice)


def _often_grey(x: Tensor, dice: Dice) -> Tensor:
    return luma(x) if len(x) == 3 and dice.chance(0.6) else x
