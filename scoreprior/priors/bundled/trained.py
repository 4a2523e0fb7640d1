"""The trained net as a prior: any size, grey or colour, blind or told the noise."""

from collections.abc import Sequence

import torch
from torch import Tensor

from scoreprior.images.devices import copy_on, in_float32
from scoreprior.images.filters import extend_to_multiple, local_mean
from scoreprior.images.pictures import pictures
from scoreprior.noise.observation import TOGETHER, Picture
from scoreprior.noise.profile import NoiseProfile
from scoreprior.priors.base import Map, Prior, checked_sigma, joined, profile_of
from scoreprior.priors.bundled.inference import infer_profile
from scoreprior.priors.bundled.network import Denoiser, fastest
from scoreprior.priors.bundled.planes import TINY, Inputs, in_noise_units, unquads
from scoreprior.priors.method import one_pass
from scoreprior.priors.storage import Stored
from scoreprior.priors.views import Shrunk, Turned

CALIBRATION = 1.17  # scripts/validate.py asks 1.04 to 1.22 by kind, and real noise is near the top
ZOOMS = (0.5, 0.44, 0.38, 0.33)  # of the shrunken views
MOSAIC_WIDTH = 0.02  # cycles a pixel: the picture modulates that pattern, which widens its peaks
MAX_CORRECTION = 6  # stds, when told the noise
MAX_ENERGY = 2  # times the expected: room for chance, and for a std that was told too low


class TrainedPrior(Prior, Stored):
    """The bundled prior, or one like it from `scoreprior train`."""

    kind, architecture = "prior", Denoiser

    def posterior(
        self, y: Tensor, sigma: Map | None = None, *, neighbours: Map = 0.0, channels: Map = 0.0
    ) -> tuple[Tensor, Tensor]:
        level = checked_sigma(y, sigma)
        mean, std = torch.empty_like(y), torch.empty_like(y)
        # A gradient belongs to each of three equal channels, so they do not pass for grey.
        for read, written in pictures(y, TOGETHER):
            part = y[written if y.requires_grad else read].float()
            if level is None:
                noise = infer_profile(part)
            else:
                noise = profile_of(part, level[read].expand_as(part), neighbours, channels)
            for tile in one_pass(self, Picture(written, part, noise)):
                (estimate,) = tile.estimates()
                tile.write(mean, estimate.mean)
                tile.write(std, estimate.std)
        return mean, std

    def given(self, y: Tensor, noise: NoiseProfile) -> tuple[Tensor, Tensor]:
        if len(y) > 1 and noise.unrelated_colours():
            pages = (self.given(y[[i]], noise.page(i)) for i in range(len(y)))
            return joined(pages, 0)
        if noise.unrelated_colours():  # together, the strongest would print through on the others
            planes = (self.given(p, noise.of_channel(c, p)) for c, p in enumerate(y.split(1, 1)))
            return joined(planes, 1)
        wants_gradient = y.requires_grad and torch.is_grad_enabled()
        net = copy_on(self.net, y.device, in_float32 if wants_gradient else fastest)
        window, level = (extend_to_multiple(x, net.stride) for x in (y, noise.level))
        inputs, unit = in_noise_units(window.expand(-1, 3, -1, -1), noise._replace(level=level))
        change, std = net(inputs)
        if not noise.inferred:
            change = _within_the_noise(change, CALIBRATION * std, inputs)
        change, std = (x * unit[:, :, None] for x in (change, std))
        if y.shape[1] == 1:
            change, std = change.mean(1, keepdim=True), std.mean(1, keepdim=True)
        change, std = (unquads(x)[..., : y.shape[2], : y.shape[3]] for x in (change, std))
        if noise.inferred:
            return y + change, ((CALIBRATION * std) ** 2 + noise.survey.rounding**2).sqrt()
        reach = MAX_CORRECTION * noise.level
        return y + change.clamp(-reach, reach), reach.minimum(std)

    def bearable(self, spectrum: Tensor) -> Tensor:
        """Also any pattern with a period of two pixels.

        That is a sensor's mosaic, from whose strength the net judges the bias of clipped colours.
        """
        down, across = (torch.fft.fftfreq(side).abs().to(spectrum) for side in spectrum.shape[1:])
        mosaic = torch.maximum(down[:, None], across) > 0.5 - MOSAIC_WIDTH
        return spectrum.where(mosaic, super().bearable(spectrum))

    def views(self) -> Sequence[Prior]:
        turned = [Turned(self, turn) for turn in range(8)]
        return [*turned[:4], *map(Shrunk, turned[4:], ZOOMS)]


def _within_the_noise(change: Tensor, std: Tensor, inputs: Inputs) -> Tensor:
    """The variance of E[x | y] - y is the noise's less the posterior's. Any more is the picture's.

    Nor can it exceed that of the picture's detail, so a flat picture stays flat. A correction
    that has more is scaled by its Wiener gain: the noise's share in it.
    """
    level, room = inputs.level, (inputs.level.square() - std.square().mean(2)).clamp(min=0)
    weight = level.clamp(min=1) ** -2  # so that one noisy pixel does not speak for an area
    energy, detail = (local_mean(weight * x.square().mean(2)) for x in (change, inputs.detail))
    gain = MAX_ENERGY * local_mean(weight * room).minimum(detail) / (energy + TINY)
    return change * gain.clamp(0, 1)[:, :, None]
