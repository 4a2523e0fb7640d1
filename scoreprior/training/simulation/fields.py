"""Random fields of unit variance with any spectrum and any tail: the raw material of noise."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.training.randomness import Random
from scoreprior.training.simulation.photos import SIZE

DOWN, ACROSS = torch.fft.fftfreq(SIZE)[:, None], torch.fft.rfftfreq(SIZE)
RADIUS = DOWN.hypot(ACROSS)
ROWS, COLUMNS = torch.arange(SIZE * 1.0)[:, None], torch.arange(SIZE * 1.0)


def unit_noise(channels: int, rng: Random) -> Tensor:
    """A sum of one to three fields, each with its own spectrum, tail and colours."""
    kinds = {white: 9, smooth: 36, coloured: 9, reconstructed: 4, lines: 19, waves: 23}
    chosen = rng.choices(list(kinds), list(kinds.values()), k=rng.choice([1, 1, 1, 1, 2]))
    parts = [_mixed(kind, channels, rng) * rng.log_uniform(0.6, 1.5) for kind in chosen]
    if rng.chance(0.9 if {lines, waves} & set(chosen) else 0.4):
        parts.append(rng.normal(channels, SIZE, SIZE) * rng.log_uniform(0.12, 1.6))
    return unit(torch.stack(parts).sum(0))


def unit(x: Tensor) -> Tensor:
    return x / (x.square().mean().sqrt() + 1e-20)


def filtered(x: Tensor, response: Tensor) -> Tensor:
    return unit(torch.fft.irfft2(torch.fft.rfft2(x) * response))


def bell(width: float) -> Tensor:
    """The response of a Gaussian blur whose std is `width` pixels."""
    return (-2 * (math.pi * width * RADIUS) ** 2).exp()


def slow_field(channels: int, rng: Random, max_cells: int = 6) -> Tensor:
    """Standard normal values on a coarse grid, with smooth slopes between them."""
    cells = rng.randint(2, max_cells)
    coarse = rng.normal(1, channels, cells, cells)
    return functional.interpolate(coarse, SIZE, mode="bicubic", align_corners=True)[0]


def region(rng: Random) -> Tensor:
    """A (SIZE, SIZE) mask of a band, a box or a disc."""
    down, across = ((axis - rng.randrange(SIZE)).abs() for axis in (ROWS, COLUMNS))
    distance = rng.choice([down, across, down.maximum(across), down.hypot(across)])
    return (distance < rng.uniform(12, 70)).expand(SIZE, SIZE)


def white(channels: int, rng: Random) -> Tensor:
    """Independent values that are heavy-tailed, skewed, bounded or sparse."""
    normal = rng.normal(channels, SIZE, SIZE)
    match rng.choices(["student", "skewed", "bounded", "sparse"], [5, 2, 1, 2])[0]:
        case "student":
            degrees = rng.choice([2, 2, 3, 5])
            normal *= rng.normal(degrees, *normal.shape).square().mean(0).rsqrt().clamp(max=40)
        case "skewed":
            normal = skewed(channels, rng) * rng.choice([1, 1, -1])
        case "bounded":
            normal = (normal * rng.log_uniform(0.7, 3)).erf()
        case "sparse":
            height = rng.log_uniform(4, 25)
            normal *= 1 + height * (rng.rand(*normal.shape) < rng.log_uniform(0.005, 0.1))
    return unit(normal)


def skewed(channels: int, rng: Random) -> Tensor:
    values = (rng.uniform(0.2, 0.9) * rng.normal(channels, SIZE, SIZE)).exp()
    return unit(values - values.mean())


def smooth(channels: int, rng: Random) -> Tensor:
    """Grain, blotches or streaks: a low-pass spectrum, round or drawn out in any direction."""
    narrow = wide = rng.log_uniform(0.5, 2.8)
    if rng.chance(0.35):
        narrow, wide = rng.choice([0, 0, rng.uniform(0, 1.2)]), rng.log_uniform(1, 14)
    along, athwart = _turned(DOWN, ACROSS, _direction(rng, 0.6))
    exponent = 2 * math.pi**2 * ((wide * along) ** 2 + (narrow * athwart) ** 2)
    response = (-exponent).exp() if rng.chance(0.7) else (1 + exponent) ** -rng.uniform(0.6, 2)
    return filtered(_source(channels, rng), response)


def coloured(channels: int, rng: Random) -> Tensor:
    """A power law, a ring, a band in one direction, or a spectrum drawn at random."""
    centre, width = rng.log_uniform(0.07, 0.5), rng.log_uniform(0.02, 0.2)
    match rng.randrange(4):
        case 0:
            response = (RADIUS + 0.03) ** rng.uniform(-1.2, 1)
        case 1:  # filtered back-projection: a ramp, and a window that ends it
            response = RADIUS ** rng.uniform(0.3, 2) * (-((RADIUS / centre) ** 2)).exp()
        case 2:
            along, athwart = _turned(DOWN, ACROSS, _direction(rng, 0.4))
            response = (-(((along.abs() - centre) / width) ** 2) - (athwart / 0.1) ** 2).exp()
        case _:
            kernel = rng.normal(rng.randint(1, 5), rng.randint(2, 5)) + rng.uniform(0, 1.5)
            response = torch.fft.rfft2(kernel, (SIZE, SIZE))
    return filtered(_source(channels, rng), response)


def reconstructed(channels: int, rng: Random) -> Tensor:
    """Band-limited noise, as tomography, zero-filling and good resampling leave."""
    radius = RADIUS if rng.chance(0.7) else DOWN.abs().maximum(ACROSS * rng.log_uniform(0.6, 1.6))
    window = (-((radius / rng.uniform(0.15, 0.5)) ** rng.log_uniform(2, 12))).exp()
    return filtered(_source(channels, rng), window * (RADIUS + 0.02) ** rng.uniform(-0.5, 0.7))


def grain(channels: int, rng: Random) -> Tensor:
    """Of film, or of a photo that has been through many hands: brightness and colour differ."""
    parts = []
    for count, widest in ((1, 1.3), (channels, 2.5)):
        response = bell(rng.log_uniform(0.25, widest)) * (RADIUS + 0.04) ** -rng.uniform(0, 1)
        parts.append(filtered(_source(count, rng), response))
    return unit(parts[0] + parts[1] * rng.choice([0, 1, 1]) * rng.log_uniform(0.2, 1.5))


def trailing(noise: Tensor, rng: Random) -> Tensor:
    """With the tail that a slow amplifier or a glowing screen draws along the scan."""
    decay, along = rng.uniform(0.2, 0.92), rng.choice([ACROSS, ACROSS, ACROSS, DOWN])
    tail = (1 - decay) / ((2j * math.pi * along * rng.choice([1, -1])).exp() - decay)
    return torch.fft.irfft2(torch.fft.rfft2(noise) * (1 + rng.log_uniform(0.1, 2) * tail))


def lines(channels: int, rng: Random) -> Tensor:
    """Rows, columns or slanted lines, each with an offset of its own."""
    offsets = rng.normal(channels, 4 * SIZE)
    if rng.chance(0.25):
        offsets *= rng.normal(4 * SIZE).abs() ** rng.uniform(0.5, 2)
    if rng.chance(0.3):
        taps = rng.randint(2, 5)
        offsets = functional.avg_pool1d(offsets, taps, 1)
    position = _turned(ROWS, COLUMNS, _direction(rng, 0.85))[0] + 2 * SIZE
    field = offsets[:, position.round().long()]
    return unit(field * (1 + rng.choice([0, 0, 0, 0.5]) * slow_field(1, rng)))


def waves(channels: int, rng: Random) -> Tensor:
    """Interference: a few plane waves, whose phase may wander."""
    field = torch.zeros(channels, SIZE, SIZE)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        position = _turned(ROWS, COLUMNS, _direction(rng, 0.3))[0]
        phase = 2 * math.pi * rng.uniform(0.05, 0.5) * position + 9 * rng.rand(channels, 1, 1)
        phase = phase + rng.choice([0, 0, 0, 1.5]) * slow_field(1, rng, 4)
        field += phase.sin() * rng.log_uniform(0.3, 1)
    return unit(field)


def _source(channels: int, rng: Random) -> Tensor:
    return white(channels, rng) if rng.chance(0.12) else rng.normal(channels, SIZE, SIZE)


def _mixed(kind: Callable[[int, Random], Tensor], channels: int, rng: Random) -> Tensor:
    """A field that the colours share, have apart, or both."""
    if channels == 1 or rng.chance(0.7 if kind in (lines, waves) else 0.45):
        return kind(1, rng).expand(channels, -1, -1)
    field = kind(channels, rng)
    if rng.chance(0.35):
        field = field + rng.uniform(-1, 2) * field.mean(0)
    return unit(field * rng.gains(rng.choice([0, 0, 0.3])))


def _direction(rng: Random, on_axis: float) -> float:
    return rng.choice([0, math.pi / 2]) if rng.chance(on_axis) else rng.uniform(0, math.pi)


def _turned(down: Tensor, across: Tensor, angle: float) -> tuple[Tensor, Tensor]:
    cos, sin = math.cos(angle), math.sin(angle)
    return cos * down + sin * across, cos * across - sin * down
