"""What the noise estimator sees of a picture: the spectrum of each cell of 8 x 8 pixels."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import pooled
from scoreprior.noise.survey import Survey

CELL = 8
ZOOMS = (1, 2, 4)
BLOCK = CELL * ZOOMS[-1]
FEATURES = 181
ORDER_CLASSES = torch.tensor([0, 1, 2, 2, 3, 3, 4, 4])


class Cells(NamedTuple):
    """Each field is shaped (B, rows, columns, n)."""

    features: Tensor  # free of the picture's units
    finest: Tensor  # the log rms of each channel's finest detail: a first guess at its noise
    brightness: Tensor  # each channel's mean
    varied: Tensor  # 1, or 0 in a constant cell, which says nothing of the noise elsewhere


def describe_cells(y: Tensor, stats: Survey) -> Cells:
    """The cells of a (B, 3, H, W) batch near 0..1, whose sides `BLOCK` divides."""
    basis, by_axis, by_order = (matrix.to(y) for matrix in _transform())
    pixels = _cut(y)
    brightness = pixels.mean(-1)
    # Below this lie the rounding of the stored values, and that of float32.
    floor = (0.2 * stats.rounding + 3e-8 * brightness.abs() + 1e-12)[..., None].square()
    centred = pixels - brightness[..., None]
    coefficients = centred @ basis
    own = (coefficients.square() @ by_order + floor).log() / 2
    finest = own[..., -2:].mean(-1)
    reference = finest.mean(-1, keepdim=True)

    features = [(own - finest[..., None]).flatten(3), finest - reference]
    for zoom in ZOOMS:
        part = coefficients if zoom == 1 else _cut(pooled(y, zoom)) @ basis * zoom
        light = part.mean(3)
        colour = (part - light[..., None, :]).square().mean(3)
        energy = (torch.stack([light.square(), colour], 3) @ by_axis).flatten(3)
        energy = energy.repeat_interleave(zoom, 1).repeat_interleave(zoom, 2)
        features.append((energy + floor.amin(3)).log() / 2 - reference)

    spread = (centred.square().mean(-1, keepdim=True) + floor).sqrt()
    unit = centred / spread
    shape = [unit.pow(3).mean(-1) / 2, unit.square().square().mean(-1).log1p()]
    shape.append(2 * unit.abs().mean(-1))
    ends = [pixels <= stats.low[..., None], pixels >= stats.high[..., None]]
    features += [*shape, *(3 * end.to(y).mean((3, 4))[..., None].sqrt() for end in ends)]
    lengths = stats.step, stats.high - stats.low, (brightness - stats.low).abs().mean(-1, True)
    features += [(length / reference.exp() + 0.02).log().clamp(max=9) / 2 for length in lengths]
    varied = (pixels != pixels[..., :1]).flatten(3).any(-1, keepdim=True).to(y)
    features += [2 * varied - 1, torch.ones_like(varied)]
    return Cells(torch.cat(features, -1).clamp(-12, 12) / 2, finest, brightness, varied)


def _cut(y: Tensor) -> Tensor:
    """(B, 3, H, W) -> (B, rows, columns, 3, 64)."""
    return y.unfold(2, CELL, CELL).unfold(3, CELL, CELL).permute(0, 2, 3, 1, 4, 5).flatten(4)


@functools.cache
@torch.inference_mode(False)
def _transform() -> tuple[Tensor, Tensor, Tensor]:
    """Orthogonal polynomials, and two ways to average their energies.

    Unlike cosines, the high orders are blind to a smooth signal, however steep it is.
    """
    points = torch.linspace(-1, 1, CELL, dtype=torch.float64)
    polynomials = torch.linalg.qr(points[:, None] ** torch.arange(CELL)).Q.contiguous()
    pairs = (5 * ORDER_CLASSES[:, None] + ORDER_CLASSES).flatten()
    orders = (torch.arange(CELL)[:, None] + torch.arange(CELL)).flatten()
    totals = torch.bucketize(orders, torch.tensor([0, 2, 4, 6, 8, 10]))
    groups = [functional.one_hot(labels)[:, 1:].float() for labels in (pairs, totals)]
    by_axis, by_order = (members / members.sum(0) for members in groups)
    return torch.kron(polynomials, polynomials).float(), by_axis, by_order
