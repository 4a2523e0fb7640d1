"""The trained net as a prior: any size, grey or colour, blind or told the noise."""

import torch
from torch import Tensor

from scoreprior.filters import extend_to_multiple, local_mean
from scoreprior.images.tiles import tiles
from scoreprior.noise import bands
from scoreprior.priors.base import Map, Prior, checked_sigma, pictures
from scoreprior.priors.inference import infer_profile
from scoreprior.priors.network import Denoiser
from scoreprior.priors.planes import in_noise_units, unquads
from scoreprior.priors.profile import NoiseProfile
from scoreprior.priors.storage import Stored
from scoreprior.priors.survey import survey

TILE = 512
GPU_TILE = 2048  # with smaller tiles, a GPU waits for its next instruction
HALO = 32
CALIBRATION = 1.07  # from scripts/calibrate.py, on simulated noise
LARGEST_CORRECTION = 6  # stds, when told the noise
LARGEST_ENERGY = 1.5  # variances: how much more than the noise chance can put into a small area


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
        for rows, columns in tiles(y.shape[2], y.shape[3], size, HALO, net.stride):
            parts = _one_pass(
                net, y[..., rows.window, columns.window], noise.window(rows.window, columns.window)
            )
            for target, part in zip((mean, std), parts, strict=True):
                target[..., rows.core, columns.core] = part[..., rows.inner, columns.inner]
        return mean, std


def _one_pass(net: Denoiser, y: Tensor, noise: NoiseProfile) -> tuple[Tensor, Tensor]:
    padded, level = (extend_to_multiple(x, net.stride) for x in (y, noise.level))
    inputs, unit = in_noise_units(padded.expand(-1, 3, -1, -1), noise._replace(level=level))
    change, std = net(inputs)
    change = change if noise.inferred else _within_the_noise(change, inputs.level)
    parts = [unquads(x * unit[:, :, None])[..., : y.shape[2], : y.shape[3]] for x in (change, std)]
    change, std = (x.mean(1, keepdim=True) for x in parts) if y.shape[1] == 1 else parts
    if noise.inferred:
        return y + change, (CALIBRATION * std).hypot(noise.survey.rounding)
    reach = LARGEST_CORRECTION * noise.level
    return y + change.clamp(-reach, reach), reach.minimum(CALIBRATION * std)


def _within_the_noise(change: Tensor, level: Tensor) -> Tensor:
    """E[x | y] - y has at most the noise's variance. What has more holds detail of the picture.

    Such a correction is scaled by its Wiener gain: the noise's share in it.
    """
    energy = local_mean(change.square().mean(2) / level.square())
    return change * (LARGEST_ENERGY / energy.clamp(min=LARGEST_ENERGY))[:, :, None]
