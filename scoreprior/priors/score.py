"""A score s(y) = grad log p(y) that was learned from noisy images alone."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Generator, Tensor
from torch.nn import functional

from scoreprior.images.filters import blur, extend_to_multiple, local_mean
from scoreprior.images.ranges import inlier_bounds, peak
from scoreprior.images.tiles import tiles
from scoreprior.noise import NoiseModel, PlusGaussian, kernels
from scoreprior.noise.base import normal_like
from scoreprior.noise.records import from_record
from scoreprior.priors.base import check_batch
from scoreprior.priors.bundled.unet import Placeable, UNet
from scoreprior.priors.storage import Stored

AR_DAE, NOISIER2NOISE, NEIGHBOR2NEIGHBOR = "ar-dae", "noisier2noise", "neighbor2neighbor"
NOISIER_DRAWS = 50
FEWEST_PHOTONS = 3
LEAST_VARIANCE = 0.01
TILE, HALO = 512, 32


class ScoreNet(Placeable):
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
        return (constant + level * (linear + level * quadratic)).clamp(min=LEAST_VARIANCE)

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
        score = self._tiled(self._on(y.device), self.net.whiten(y.float())) / self.net.unit
        return kernels.apply(self.net.whitening, score, transpose=True).to(y)  # 1.11

    def solve(
        self, y: Tensor, noise: NoiseModel | None, generator: Generator
    ) -> tuple[Tensor, Tensor]:
        """The clean image's estimate, and the score that gave it."""
        held, kept = without_outliers(y)
        noise = self._checked(held, noise)
        if self.added:
            held = held + self.added * normal_like(y, generator)
            noise = PlusGaussian(noise, self.added)
        score = self(held)
        if self.loss == AR_DAE:
            estimate = noise.invert(held, score)
        else:
            estimate = noise.from_mean(noise.unbias(self._baseline(held, generator)))
        return estimate.where(kept, y), score * kept

    def _baseline(self, y: Tensor, generator: Generator) -> Tensor:
        """The baselines learn E[y | x] itself, and invert nothing."""
        net, w = self._on(y.device), self.net.whiten(y)

        def denoised(w: Tensor) -> Tensor:
            return w + self._tiled(lambda window: net.outputs(window)[0], w)

        if self.loss == NOISIER2NOISE:
            std, total = net.std_near(w), torch.zeros_like(w)
            for _ in range(NOISIER_DRAWS // 2):  # in opposite pairs, whose own noise cancels
                again = std * normal_like(w, generator)
                total += denoised(w + again) + denoised(w - again)
            w = total / NOISIER_DRAWS
        else:
            w = denoised(w)
        return kernels.apply(net.whitening, w * net.unit, inverse=True)

    @torch.no_grad()
    def _tiled(self, function: Callable[[Tensor], Tensor], w: Tensor) -> Tensor:
        check_batch(w)
        if self.net.channels == 3 and w.shape[1] != 3:
            raise ValueError("this score was fitted to colour images; fit one to grey images")
        pictures, stride = w.reshape(-1, 1, self.net.channels, *w.shape[2:]), self.net.stride
        out = torch.empty_like(pictures)
        for picture, target in zip(pictures, out, strict=True):
            for rows, columns in tiles(w.shape[2], w.shape[3], TILE, HALO, stride):
                window = picture[..., rows.window, columns.window]
                part = function(extend_to_multiple(window, stride))
                target[..., rows.core, columns.core] = part[..., rows.inner, columns.inner]
        return out.reshape(w.shape)

    def _checked(self, y: Tensor, noise: NoiseModel | None) -> NoiseModel:
        """A score belongs to one noise in one set of units, and gives nonsense for any other."""
        model, fitted, found = noise or self.noise, self.training["peak"], peak(y.numpy(force=True))
        if model is None:
            raise ValueError("this score was fitted to a noise model of your own; pass it as noise")
        if self.noise is not None:
            ramp = torch.linspace(0, fitted, 256).view(16, 16)
            draws = [
                m.evened().sample(ramp, Generator().manual_seed(0)) for m in (model, self.noise)
            ]
            if not torch.allclose(draws[0], draws[1], atol=1e-3 * self.net.unit):
                raise ValueError(
                    f"this score was fitted to {self.noise}, not {model}; fit one to that noise, "
                    "or use the bundled prior"
                )
        if not fitted / 32 <= found <= fitted * 8:
            raise ValueError(
                f"this score was fitted to values up to about {fitted:.3g}, and the image's reach "
                f"{found:.3g}; bring it to the same units"
            )
        if self.loss == AR_DAE:
            check_photons(model, float(y.mean()))
        return model


def without_outliers(y: Tensor) -> tuple[Tensor, Tensor]:
    """Hot pixels and no-data marks replaced by the mean, and where the values are as they were."""
    kept = y == y.clamp(*inlier_bounds(y.numpy(force=True)))
    return y.where(kept, y[kept].mean()), kept


def check_photons(noise: NoiseModel, level: float) -> None:
    """Near a count of zero the density has an edge, where the rule for added noise (1.13) fails."""
    if noise.quantum and level < FEWEST_PHOTONS * noise.quantum:
        raise ValueError(
            f"inverting a score needs {FEWEST_PHOTONS} photons a pixel on average, and there are "
            f"{level / noise.quantum:.2g}; give this noise to the bundled prior instead"
        )
