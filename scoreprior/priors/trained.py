"""The trained net as a prior: any size, grey or colour, blind or told the noise."""

import copy
import math

import torch
from torch import Tensor

from scoreprior.filters import extend_to_multiple, keep_light
from scoreprior.images.tiles import tiles
from scoreprior.priors.base import Map, Prior, channel_groups, check_batch
from scoreprior.priors.network import Denoiser, describe_noise
from scoreprior.priors.storage import Stored
from scoreprior.priors.survey import Survey, survey
from scoreprior.priors.texture import Ceiling, ceiling
from scoreprior.ranges import SAMPLE, inlier_range

TILE = 512
GPU_TILE = 2048  # with smaller tiles, a GPU waits for its next instruction
HALO = 32
CALIBRATION = 1.07  # from scripts/calibrate.py, on simulated noise
LARGEST_CORRECTION = 6  # stds, when told the noise


class TrainedPrior(Prior, Stored):
    """The bundled prior, or one like it from `scoreprior train`."""

    kind, architecture = "prior", Denoiser
    _context: tuple[Survey, Ceiling] | None = None

    def within(self, whole: Tensor) -> "TrainedPrior":
        bound = copy.copy(self)
        bound._context = _surveyed(whole), ceiling(whole)
        return bound

    @torch.no_grad()
    def posterior(
        self, y: Tensor, sigma: Map | None = None, *, neighbours: Map = 0.0, channels: Map = 0.0
    ) -> tuple[Tensor, Tensor]:
        check_batch(y)
        given = () if sigma is None else (sigma, neighbours, channels)
        maps = [
            torch.as_tensor(m, dtype=torch.float32, device=y.device).expand_as(y) for m in given
        ]
        mean, std = torch.empty_like(y), torch.empty_like(y)
        if self._context:
            self._fill(mean, std, y.float(), maps)
            return mean, std
        for index, image in enumerate(y):
            for read, written in channel_groups(image):
                source, target = (slice(index, index + 1), read), (slice(index, index + 1), written)
                self._fill(mean[target], std[target], y[source].float(), [m[source] for m in maps])
        return mean, std

    def _fill(self, mean: Tensor, std: Tensor, y: Tensor, maps: list[Tensor]) -> None:
        """Write the posterior of grey or colour views of one image, a tile at a time."""
        grey = y.shape[1] == 1
        whole, most = self._context or (_surveyed(y), None if maps else ceiling(y))
        net = self._on(y.device)

        # Rounding hides the true value too. A coarser step than this is photons, not rounding.
        rounding = whole.step.minimum((whole.high - whole.low) / 128) / math.sqrt(12)

        def padded(x: Tensor) -> Tensor:
            return extend_to_multiple(x, net.stride).expand(-1, 3, -1, -1)

        size = GPU_TILE if y.is_cuda else TILE
        for rows, columns in tiles(y.shape[2], y.shape[3], size, HALO, net.stride):
            window, *noise = (padded(x[..., rows.window, columns.window]) for x in (y, *maps))
            if maps or most is None:
                told = describe_noise(noise[0], noise[1], 1.0 if grey else noise[2])
                guess, spread = net(window, whole, told)
                reach = LARGEST_CORRECTION * noise[0]
                parts = (
                    guess.clamp(window - reach, window + reach),
                    reach.minimum(CALIBRATION * spread),
                )
            else:
                unknown = window.new_zeros(len(y), 5, *window[0, 0, ::2, ::2].shape)
                guess, spread = net(window, whole, unknown)
                spread *= CALIBRATION
                parts = most.restrain(window, guess), spread.hypot(rounding)
            for target, part in zip((mean, std), parts, strict=True):
                part = part[..., rows.inner, columns.inner]
                target[..., rows.core, columns.core] = part.mean(1, keepdim=True) if grey else part
        if grey and not maps:
            # Grey images are often measurements, whose noise has mean zero, so light is conserved.
            keep_light(mean, y)


def _surveyed(y: Tensor) -> Survey:
    """With outliers, however many, left out of the range."""
    whole = survey(y.expand(1, 3, -1, -1))
    least, greatest = inlier_range(y.flatten()[:: y.numel() // SAMPLE | 1].numpy(force=True))
    room = (greatest - least) or math.inf
    low = whole.low.where(whole.low >= least - room, least)
    high = whole.high.where(whole.high <= greatest + room, greatest)
    return whole._replace(low=low, high=high)
