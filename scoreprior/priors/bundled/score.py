"""The net of a learned score s(y) = grad log p(y). `scoreprior.scores` fits it and inverts it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from scoreprior.images.devices import copy_on
from scoreprior.images.filters import blur, local_mean
from scoreprior.images.tiles import map_tiles
from scoreprior.noise import NoiseModel, kernels
from scoreprior.noise.records import from_record
from scoreprior.priors.base import check_batch
from scoreprior.priors.bundled.unet import Configured, UNet
from scoreprior.priors.storage import Stored

MIN_VARIANCE = 0.01
TILE, HALO = 512, 32


class ScoreNet(Configured):
    """A U-Net on w = W y / unit, in which the noise is nearly white and its std near 1.

    `whitening` is the kernel of W. `variance` holds the coefficients of the noise's variance in w,
    a quadratic in the level. They condition the problem, and do not change its optimum.
    """

    def __init__(
        self,
        channels: int,
        unit: float,
        variance: Sequence[float],
        whitening: kernels.Kernel | None,
        skewed: bool,
        widths: Sequence[int] = (48, 64, 96),
    ) -> None:
        super().__init__()
        self.channels, self.unit, self.whitening = channels, unit, whitening
        self.coefficients, self.stride = list(variance), max(8, 2 ** len(widths))
        self.skewed = skewed
        self.settings = {
            "channels": channels,
            "unit": unit,
            "variance": self.coefficients,
            "whitening": whitening,
            "skewed": skewed,
            "widths": list(widths),
        }
        self.unet = UNet(5 * channels + 1, 8 * channels, widths, [1] * len(widths))

    def whiten(self, y: Tensor) -> Tensor:
        return kernels.apply(self.whitening, y) / self.unit

    def variance(self, level: Tensor) -> Tensor:
        constant, linear, quadratic = self.coefficients
        level = level.clamp(min=0)
        return (constant + level * (linear + level * quadratic)).clamp(min=MIN_VARIANCE)

    def std_near(self, w: Tensor) -> Tensor:
        return self.variance(blur(w, 2.0)).sqrt()

    def outputs(self, w: Tensor) -> tuple[Tensor, Tensor]:
        """The step from w to the centre of its noise, and the skew of that noise."""
        level = local_mean(functional.avg_pool2d(w, 2))
        detail = functional.pixel_unshuffle(w, 2) - level.repeat_interleave(4, 1)
        planes = [detail, self.variance(level).sqrt(), torch.ones_like(level[:, :1])]
        step, skew = functional.pixel_shuffle(self.unet.run(torch.cat(planes, 1)), 2).chunk(2, 1)
        return step, skew

    def forward(self, w: Tensor) -> Tensor:
        """The score of w: that of a Gaussian, made steeper on one side. It never consults f."""
        step, skew = self.outputs(w)
        variance = self.variance(w + step)
        if not self.skewed:
            return step / variance
        stds = step * variance.rsqrt()
        return step / variance * 2 * (skew / 4 * stds / (1 + stds.abs() / 3)).sigmoid()


class Score(Stored):
    """What `fit_score` returns. Pass it to `denoise` as the prior, or call it as `score(y)`."""

    kind, architecture = "score", ScoreNet
    net: ScoreNet

    def __init__(self, net: ScoreNet, training: dict[str, Any]) -> None:
        super().__init__(net, training)
        self.noise: NoiseModel | None = from_record(training["noise"])
        """The noise that it was fitted to. A model of your own is not saved with it."""
        self.added: float = training["added"]
        """The std of the Gaussian noise that smooths the density, in training and in use."""
        self.loss: str = training["loss"]

    def __call__(self, y: Tensor) -> Tensor:
        """The score of a (B, C, H, W) batch in the image's own units, with `added` noise in it."""
        score = self._tiled(copy_on(self.net, y.device), self.net.whiten(y.float())) / self.net.unit
        return kernels.apply(self.net.whitening, score, transpose=True).to(y)  # 1.11

    def step(self, w: Tensor) -> Tensor:
        """The net's step from a whitened batch to the centre of its noise."""
        net = copy_on(self.net, w.device)
        return self._tiled(lambda window: net.outputs(window)[0], w)

    @torch.no_grad()
    def _tiled(self, function: Callable[[Tensor], Tensor], w: Tensor) -> Tensor:
        check_batch(w)
        if self.net.channels == 3 and w.shape[1] != 3:
            raise ValueError("this score was fitted to colour images; fit one to grey images")
        pictures = w.reshape(-1, 1, self.net.channels, *w.shape[2:])
        results = [map_tiles(function, x, TILE, HALO, self.net.stride) for x in pictures]
        return torch.cat(results).reshape(w.shape)
