"""Clean scenes from the training photos. Each is (1 or 3, SIZE, SIZE), in 0..1."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.filters import blur
from scoreprior.training.cameras import luma
from scoreprior.training.dice import Dice
from scoreprior.training.drawings import drawing, page
from scoreprior.training.textures import dead_leaves, surface

SIZE = 192


def view(photo: Tensor, dice: Dice, zoom: float) -> Tensor:
    """A random square of the photo, enlarged `zoom` times, turned and recoloured."""
    side = min(round(SIZE / zoom), *photo.shape[1:])
    top, left = (dice.randint(0, length - side) for length in photo.shape[1:])
    x = photo[:, top : top + side, left : left + side].contiguous() / 255
    x = x.flip([axis for axis in (1, 2) if dice.chance(0.5)])
    x = x.mT.contiguous() if dice.chance(0.5) else x
    if side > SIZE and dice.chance(0.15):  # shrunk without smoothing
        x = functional.interpolate(x[None], (SIZE, SIZE))[0]
    elif side != SIZE:
        x = functional.interpolate(x[None], (SIZE, SIZE), mode="bicubic", antialias=side > SIZE)[0]
    if dice.chance(0.1):
        x = _tilted(x, dice)
    if dice.chance(0.04):
        x = dead_leaves(x, dice, round(dice.scale(60, 900)))
    if dice.chance(0.2):
        x = x * (1 + surface(x, dice))
    return _recoloured(x, dice)


def any_view(photo: Tensor, dice: Dice) -> Tensor:
    """A photo at about its own scale, or now and then a graphic. Some are grey."""
    if dice.chance(0.03):
        return graphic(dice)
    x = view(photo, dice, 1 if dice.chance(0.65) else dice.scale(0.6, 2))
    if dice.chance(0.5):  # many pictures have softer colour than detail
        x = luma(x) + blur(x - luma(x), dice.uniform(0.5, 1.3)) * dice.uniform(0.6, 1)
    return luma(x) if dice.chance(0.13) else x


def close_view(photo: Tensor, dice: Dice, most: float) -> Tensor:
    """The training photos were shrunk, so they are sharper than a sensor's own pixels."""
    if dice.chance(0.04):  # print and signs
        x = blur(graphic(dice), dice.uniform(0.6, 1.6)) * dice.uniform(0.3, 0.85)
        return x + dice.uniform(0.02, 0.15) * dice.gains(0.2)
    x = view(photo, dice, 1 if dice.chance(0.15) else dice.scale(1, most))
    if dice.chance(0.2):
        x = x * (1 + surface(x, dice) * 1.5)
    return x + dice.uniform(0, 0.6) / 255 * blur(dice.normal(1, SIZE, SIZE), 0.5) * 2


def graphic(dice: Dice) -> Tensor:
    return (page if dice.chance(0.35) else drawing)(SIZE, dice)


def _tilted(x: Tensor, dice: Dice) -> Tensor:
    angle = dice.uniform(0, math.pi / 2)
    cos, sin = math.cos(angle), math.sin(angle)
    turn = torch.tensor([[[cos, -sin, 0], [sin, cos, 0]]])
    grid = functional.affine_grid(turn, [1, *x.shape], align_corners=False)
    return functional.grid_sample(x[None], grid, "bicubic", "reflection", align_corners=False)[0]


def _recoloured(x: Tensor, dice: Dice) -> Tensor:
    if dice.chance(0.25):
        x = x[dice.sample(range(3), 3)]
    if dice.chance(0.3):
        x = luma(x).lerp(x, dice.uniform(0.4, 1.3))
    if dice.chance(0.4):
        x = x.clamp(min=0) ** dice.scale(0.65, 1.5)
    if dice.chance(0.5):
        x = x * dice.gains(0.08) * dice.uniform(0.6, 1.15)
    return x.clamp(0, 1)
