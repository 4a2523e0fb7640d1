"""The trained net as a prior: any size, grey or colour, blind or told the noise."""

import copy
import math

import torch
from torch import Tensor

from scoreprior.filters import extend, keep_light
from scoreprior.hardware import fast_dtype
from scoreprior.images.tiles import tiles
from scoreprior.priors.network import Denoiser, describe_noise
from scoreprior.priors.survey import Survey, survey
from scoreprior.priors.texture import ceiling
from scoreprior.ranges import SAMPLE, inlier_range

Map = Tensor | float
TILE = 512
HALO = 32
LARGEST_CORRECTION = 6  # stds, when told the noise


class Prior:
    """An MMSE denoiser G, and so a score: grad log p(y) = Sigma^-1 (G(y) - y).

    That is Theorem 1 of ScoreDVI, which holds for Gaussian noise of any covariance Sigma.
    """

    def __init__(self, net: Denoiser) -> None:
        self.net = net
        self._copies: dict[torch.device, Denoiser] = {}

    def __call__(self, y: Tensor, sigma: Map | None = None, **correlation: Map) -> Tensor:
        """The posterior mean alone. See `posterior`."""
        return self.posterior(y, sigma, **correlation)[0]

    @torch.no_grad()
    def posterior(
        self, y: Tensor, sigma: Map | None = None, *, neighbours: Map = 0.0, channels: Map = 0.0
    ) -> tuple[Tensor, Tensor]:
        """The posterior mean and std of the clean image, for a (B, C, H, W) batch near 0..1.

        `sigma` is the noise's std, or None if it is unknown. `neighbours` and `channels` are its
        correlation between adjacent pixels and between colour channels. Each is a number, or a
        tensor that broadcasts to `y`. Three channels are colour; others are separate grey images.
        """
        if y.ndim != 4 or not y.is_floating_point():
            raise ValueError(
                f"a prior takes a (B, C, H, W) float tensor, not {y.dtype} {tuple(y.shape)}"
            )
        given = () if sigma is None else (sigma, neighbours, channels)
        maps = [
            torch.as_tensor(m, dtype=torch.float32, device=y.device).expand_as(y) for m in given
        ]
        mean, std = torch.empty_like(y), torch.empty_like(y)
        for index, image in enumerate(y):
            for read, written in _channel_groups(image):
                source, target = (slice(index, index + 1), read), (slice(index, index + 1), written)
                self._fill(mean[target], std[target], y[source].float(), [m[source] for m in maps])
        return mean, std

    def _fill(self, mean: Tensor, std: Tensor, y: Tensor, maps: list[Tensor]) -> None:
        """Write the posterior of one grey or colour image, a tile at a time."""
        grey = y.shape[1] == 1
        whole = _as_trained(survey(y.expand(1, 3, -1, -1)), y)
        net, most = self._on(y.device), None if maps else ceiling(y)

        def padded(x: Tensor) -> Tensor:
            size = (math.ceil(side / net.stride) * net.stride for side in x.shape[2:])
            return extend(x, *size).expand(1, 3, -1, -1)

        for rows, columns in tiles(y.shape[2], y.shape[3], TILE, HALO, net.stride):
            window, *noise = (padded(x[..., rows.window, columns.window]) for x in (y, *maps))
            if most is None:
                told = describe_noise(noise[0], noise[1], 1.0 if grey else noise[2])
                guess, spread = net(window, whole, told)
                reach = LARGEST_CORRECTION * noise[0]
                parts = guess.clamp(window - reach, window + reach), spread.minimum(reach)
            else:
                unknown = window.new_zeros(1, 5, *window[0, 0, ::2, ::2].shape)
                guess, spread = net(window, whole, unknown)
                parts = most.restrain(window, guess), spread
            for target, part in zip((mean, std), parts, strict=True):
                part = part[..., rows.inner, columns.inner]
                target[..., rows.core, columns.core] = part.mean(1, keepdim=True) if grey else part
        if grey and not maps:
            # Grey images are often measurements, whose noise has mean zero, so light is conserved.
            keep_light(mean, y)

    def _on(self, device: torch.device) -> Denoiser:
        if device not in self._copies:
            self._copies[device] = copy.deepcopy(self.net).placed(device, fast_dtype(device))
        return self._copies[device]


def _as_trained(whole: Survey, y: Tensor) -> Survey:
    """Keep outliers, and ranges of thousands of times the noise, within what training showed."""
    least, greatest = inlier_range(y.flatten()[:: y.numel() // SAMPLE | 1].cpu().numpy())
    room = (greatest - least) or math.inf
    low = whole.low.where(whole.low >= least - room, least)
    high = whole.high.where(whole.high <= greatest + room, greatest)
    widest = torch.maximum(64 * whole.bands.amax(1, keepdim=True), 256 * whole.step)
    return whole._replace(low=low, high=high, extent=(high - low).minimum(widest))


def _channel_groups(image: Tensor) -> list[tuple[slice, slice]]:
    """The channels to read and to write, for each picture in a (C, H, W) image."""
    if len(image) != 3:
        return [(slice(c, c + 1),) * 2 for c in range(len(image))]
    grey = torch.equal(image[0], image[1]) and torch.equal(image[0], image[2])
    return [(slice(1 if grey else 3), slice(3))]
