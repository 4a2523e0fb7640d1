"""The trained net as a prior: any size, grey or colour, blind or told the noise."""

import math

import torch
from torch import Tensor

from scoreprior.images.filters import extend_to_multiple, local_mean
from scoreprior.images.tiles import Span, tiles
from scoreprior.noise import bands
from scoreprior.noise.profile import NoiseProfile
from scoreprior.noise.survey import survey
from scoreprior.priors.base import Map, Prior, checked_sigma, pictures
from scoreprior.priors.bundled.inference import infer_profile
from scoreprior.priors.bundled.network import Denoiser
from scoreprior.priors.bundled.planes import TINY, Inputs, in_noise_units, unquads
from scoreprior.priors.storage import Stored

TILE = 512
GPU_TILE = 2048  # with smaller tiles, a GPU waits for its next instruction
HALO = 32  # pixels around a tile that the net reads
CONTEXT = 96  # and that are searched for patterns, so that neighbouring tiles find the same
CALIBRATION = 1.07  # for cameras' pictures, from scripts/validate.py
LARGEST_CORRECTION = 6  # stds, when told the noise
LARGEST_ENERGY = 1.5  # times the expected: what chance can put into a small area


class TrainedPrior(Prior, Stored):
    """The bundled prior, or one like it from `scoreprior train`."""

    kind, architecture = "prior", Denoiser

    def posterior(
        self, y: Tensor, sigma: Map | None = None, *, neighbours: Map = 0.0, channels: Map = 0.0
    ) -> tuple[Tensor, Tensor]:
        level = checked_sigma(y, sigma)
        rho, shared = (float(torch.as_tensor(m).float().mean()) for m in (neighbours, channels))
        mean, std = torch.empty_like(y), torch.empty_like(y)
        for read, written in pictures(y):
            picture = y[read].float()
            if level is None:
                noise = infer_profile(picture)
            else:
                spectrum = bands.of_correlations(rho, shared if picture.shape[1] == 3 else 1)
                noise = NoiseProfile(level[read], spectrum.to(picture), survey(picture), False)
            mean[written], std[written] = self.given(picture, noise)
        return mean, std

    @torch.no_grad()
    def given(self, y: Tensor, noise: NoiseProfile) -> tuple[Tensor, Tensor]:
        if noise.unrelated_colours:  # together, the strongest would print through on the others
            planes = enumerate(y.split(1, 1))
            means, stds = zip(
                *(self.given(p, noise.of_channel(c, p)) for c, p in planes), strict=True
            )
            return torch.cat(means, 1), torch.cat(stds, 1)
        net, size = self._on(y.device), GPU_TILE if y.is_cuda else TILE
        mean, std = torch.empty_like(y), torch.empty_like(y)
        for rows, columns in tiles(y.shape[2], y.shape[3], size, CONTEXT, net.stride):
            mean[..., rows.core, columns.core], std[..., rows.core, columns.core] = _one_tile(
                net, y, noise, rows, columns
            )
        return mean, std


def _one_tile(
    net: Denoiser, y: Tensor, noise: NoiseProfile, rows: Span, columns: Span
) -> tuple[Tensor, Tensor]:
    """The posterior of a tile's core. The planes are made from more of `y` than the net reads."""
    window, level = (
        extend_to_multiple(x[..., rows.window, columns.window], net.stride)
        for x in (y, noise.level)
    )
    inputs, unit = in_noise_units(window.expand(-1, 3, -1, -1), noise._replace(level=level))
    (down, core_rows), (across, core_columns) = (
        _read(s.inner, net.stride) for s in (rows, columns)
    )
    inputs = Inputs(*(x[..., down, across] if x.ndim == 4 else x for x in inputs))
    change, std = net(inputs)
    change = (
        change if noise.inferred else _within_the_noise(change, CALIBRATION * std, inputs.level)
    )

    unit = unit[:, :, None, down, across]
    change, std = (unquads(x * unit)[..., core_rows, core_columns] for x in (change, std))
    if y.shape[1] == 1:
        change, std = change.mean(1, keepdim=True), std.mean(1, keepdim=True)
    y, level = (x[..., rows.core, columns.core] for x in (y, noise.level))
    if noise.inferred:
        return y + change, (CALIBRATION * std).hypot(noise.survey.rounding)
    reach = LARGEST_CORRECTION * level
    return y + change.clamp(-reach, reach), reach.minimum(std)


def _read(core: slice, stride: int) -> tuple[slice, slice]:
    """Along one axis of a window: the quads that the net reads, and the core's pixels in those."""
    start, stop = max(core.start - HALO, 0), math.ceil((core.stop + HALO) / stride) * stride
    return slice(start // 2, stop // 2), slice(core.start - start, core.stop - start)


def _within_the_noise(change: Tensor, std: Tensor, level: Tensor) -> Tensor:
    """The variance of E[x | y] - y is the noise's less the posterior's. Any more is the picture's.

    A correction that has more is scaled by its Wiener gain: the noise's share in it.
    """
    room = (level.square() - std.square().mean(2)).clamp(min=0)
    weight = level.clamp(min=1) ** -2  # so that one noisy pixel does not speak for an area
    energy, expected = (local_mean(weight * x) for x in (change.square().mean(2), room))
    gain = LARGEST_ENERGY * expected / (energy + TINY)
    return change * gain.clamp(0, 1)[:, :, None]
