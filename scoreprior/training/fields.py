"""Random fields of unit variance with any spectrum and any tail: the raw material of noise."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.training.dice import Dice
from scoreprior.training.views import SIZE

DOWN, ACROSS = torch.fft.fftfreq(SIZE)[:, None], torch.fft.rfftfreq(SIZE)
RADIUS = DOWN.hypot(ACROSS)
ROWS, COLUMNS = torch.arange(SIZE * 1.0)[:, None], torch.arange(SIZE * 1.0)


def unit_noise(channels: int, dice: Dice) -> Tensor:
    """A sum of one to three fields, each with its own spectrum, tail and colours."""
    kinds = {white: 9, smooth: 36, coloured: 9, reconstructed: 4, lines: 19, waves: 23}
    chosen = dice.choices(list(kinds), list(kinds.values()), k=dice.choice([1, 1, 1, 1, 2]))
    parts = [_mixed(kind, channels, dice) * dice.scale(0.6, 1.5) for kind in chosen]
    if dice.chance(0.9 if {lines, waves} & set(chosen) else 0.4):
        parts.append(dice.normal(channels, SIZE, SIZE) * dice.scale(0.12, 1.6))
    return unit(torch.stack(parts).sum(0))


def unit(x: Tensor) -> Tensor:
    return x / (x.square().mean().sqrt() + 1e-20)


def filtered(x: Tensor, response: Tensor) -> Tensor:
    return unit(torch.fft.irfft2(torch.fft.rfft2(x) * response))


def bell(width: float) -> Tensor:
    """The response of a Gaussian blur whose std is `width` pixels."""
    return (-2 * (math.pi * width * RADIUS) ** 2).exp()


def slow_field(channels: int, dice: Dice, most_cells: int = 6) -> Tensor:
    """Standard normal values on a coarse grid, with smooth slopes between them."""
    cells = dice.randint(2, most_cells)
    coarse = dice.normal(1, channels, cells, cells)
    return functional.interpolate(coarse, SIZE, mode="bicubic", align_corners=True)[0]


def region(dice: Dice) -> Tensor:
    """A (SIZE, SIZE) mask of a band, a box or a disc."""
    down, across = ((axis - dice.randrange(SIZE)).abs() for axis in (ROWS, COLUMNS))
    distance = dice.choice([down, across, down.maximum(across), down.hypot(across)])
    return (distance < dice.uniform(12, 70)).expand(SIZE, SIZE)


def white(channels: int, dice: Dice) -> Tensor:
    """Independent values that are heavy-tailed, skewed, bounded or sparse."""
    normal = dice.normal(channels, SIZE, SIZE)
    match dice.choices(["student", "skewed", "bounded", "sparse"], [5, 2, 1, 2])[0]:
        case "student":
            degrees = dice.choice([2, 2, 3, 5])
            normal *= dice.normal(degrees, *normal.shape).square().mean(0).rsqrt().clamp(max=40)
        case "skewed":
            normal = skewed(channels, dice) * dice.choice([1, 1, -1])
        case "bounded":
            normal = (normal * dice.scale(0.7, 3)).erf()
        case "sparse":
            normal *= 1 + dice.scale(4, 25) * (dice.even(*normal.shape) < dice.scale(0.005, 0.1))
    return unit(normal)


def skewed(channels: int, dice: Dice) -> Tensor:
    values = (dice.uniform(0.2, 0.9) * dice.normal(channels, SIZE, SIZE)).exp()
    return unit(values - values.mean())


def smooth(channels: int, dice: Dice) -> Tensor:
    """Grain, blotches or streaks: a low-pass spectrum, round or drawn out in any direction."""
    narrow = wide = dice.scale(0.5, 2.8)
    if dice.chance(0.35):
        narrow, wide = dice.choice([0, 0, dice.uniform(0, 1.2)]), dice.scale(1, 14)
    along, athwart = _turned(DOWN, ACROSS, _direction(dice, 0.6))
    exponent = 2 * math.pi**2 * ((wide * along) ** 2 + (narrow * athwart) ** 2)
    response = (-exponent).exp() if dice.chance(0.7) else (1 + exponent) ** -dice.uniform(0.6, 2)
    return filtered(_source(channels, dice), response)


def coloured(channels: int, dice: Dice) -> Tensor:
    """A power law, a ring, a band in one direction, or a spectrum drawn at random."""
    centre, width = dice.scale(0.07, 0.5), dice.scale(0.02, 0.2)
    match dice.randrange(4):
        case 0:
            response = (RADIUS + 0.03) ** dice.uniform(-1.2, 1)
        case 1:  # filtered back-projection: a ramp, and a window that ends it
            response = RADIUS ** dice.uniform(0.3, 2) * (-((RADIUS / centre) ** 2)).exp()
        case 2:
            along, athwart = _turned(DOWN, ACROSS, _direction(dice, 0.4))
            response = (-(((along.abs() - centre) / width) ** 2) - (athwart / 0.1) ** 2).exp()
        case _:
            kernel = dice.normal(dice.randint(1, 5), dice.randint(2, 5)) + dice.uniform(0, 1.5)
            response = torch.fft.rfft2(kernel, (SIZE, SIZE))
    return filtered(_source(channels, dice), response)


def reconstructed(channels: int, dice: Dice) -> Tensor:
    """Band-limited noise, as tomography, zero-filling and good resampling leave."""
    radius = RADIUS if dice.chance(0.7) else DOWN.abs().maximum(ACROSS * dice.scale(0.6, 1.6))
    window = (-((radius / dice.uniform(0.15, 0.5)) ** dice.scale(2, 12))).exp()
    return filtered(_source(channels, dice), window * (RADIUS + 0.02) ** dice.uniform(-0.5, 0.7))


def grain(channels: int, dice: Dice) -> Tensor:
    """Of film, or of a photo that has been through many hands: brightness and colour differ."""
    parts = []
    for count, widest in ((1, 1.3), (channels, 2.5)):
        response = bell(dice.scale(0.25, widest)) * (RADIUS + 0.04) ** -dice.uniform(0, 1)
        parts.append(filtered(_source(count, dice), response))
    return unit(parts[0] + parts[1] * dice.choice([0, 1, 1]) * dice.scale(0.2, 1.5))


def lines(channels: int, dice: Dice) -> Tensor:
    """Rows, columns or slanted lines, each with an offset of its own."""
    offsets = dice.normal(channels, 4 * SIZE)
    if dice.chance(0.25):
        offsets *= dice.normal(4 * SIZE).abs() ** dice.uniform(0.5, 2)
    if dice.chance(0.3):
        taps = dice.randint(2, 5)
        offsets = functional.avg_pool1d(offsets, taps, 1)
    position = _turned(ROWS, COLUMNS, _direction(dice, 0.85))[0] + 2 * SIZE
    field = offsets[:, position.round().long()]
    return unit(field * (1 + dice.choice([0, 0, 0, 0.5]) * slow_field(1, dice)))


def waves(channels: int, dice: Dice) -> Tensor:
    """Interference: a few plane waves, whose phase may wander."""
    field = torch.zeros(channels, SIZE, SIZE)
    for _ in range(dice.choice([1, 1, 1, 2, 3])):
        position = _turned(ROWS, COLUMNS, _direction(dice, 0.3))[0]
        phase = 2 * math.pi * dice.uniform(0.05, 0.5) * position + 9 * dice.even(channels, 1, 1)
        phase = phase + dice.choice([0, 0, 0, 1.5]) * slow_field(1, dice, 4)
        field += phase.sin() * dice.scale(0.3, 1)
    return unit(field)


def _source(channels: int, dice: Dice) -> Tensor:
    return white(channels, dice) if dice.chance(0.12) else dice.normal(channels, SIZE, SIZE)


def _mixed(kind: Callable[[int, Dice], Tensor], channels: int, dice: Dice) -> Tensor:
    """A field that the colours share, have apart, or both."""
    if channels == 1 or dice.chance(0.7 if kind in (lines, waves) else 0.45):
        return kind(1, dice).expand(channels, -1, -1)
    field = kind(channels, dice)
    if dice.chance(0.35):
        field = field + dice.uniform(-1, 2) * field.mean(0)
    return unit(field * dice.gains(dice.choice([0, 0, 0.3])))


def _direction(dice: Dice, on_axis: float) -> float:
    return dice.choice([0, math.pi / 2]) if dice.chance(on_axis) else dice.uniform(0, math.pi)


def _turned(down: Tensor, across: Tensor, angle: float) -> tuple[Tensor, Tensor]:
    cos, sin = math.cos(angle), math.sin(angle)
    return cos * down + sin * across, cos * across - sin * down
