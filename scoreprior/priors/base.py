"""What a prior is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from scoreprior.noise import bands, power
from scoreprior.noise.profile import NoiseProfile
from scoreprior.noise.survey import survey

Map = Tensor | float
STANDS_OUT = 2  # times the power around it: a smooth spectrum never does


class Prior(ABC):
    """An MMSE denoiser G, and so a score: grad log p(y) = Sigma^-1 (G(y) - y).

    That is Theorem 1 of ScoreDVI (S1, S2), which holds for Gaussian noise of any covariance Sigma.
    A subclass writes `posterior`.
    """

    def __call__(self, y: Tensor, sigma: Map | None = None, **correlation: Map) -> Tensor:
        """The posterior mean alone. See `posterior`."""
        return self.posterior(y, sigma, **correlation)[0]

    @abstractmethod
    def posterior(
        self, y: Tensor, sigma: Map | None = None, *, neighbours: Map = 0.0, channels: Map = 0.0
    ) -> tuple[Tensor, Tensor]:
        """The posterior mean and std of the clean image, for a (B, C, H, W) batch near 0..1.

        `sigma` is the noise's std: a number, one for each image, or a map that broadcasts to `y`.
        None means unknown. `neighbours` and `channels` are the noise's correlation between adjacent
        pixels and between colour channels. Three channels are colour; others are separate images.
        """

    def given(self, y: Tensor, noise: NoiseProfile) -> tuple[Tensor, Tensor]:
        """`posterior`, for a tile of grey or colour pictures whose noise has this profile."""
        neighbours, channels = bands.correlations(noise.spectrum)
        return self.posterior(y, noise.level, neighbours=neighbours, channels=channels)

    def mean_given(self, y: Tensor, noise: NoiseProfile) -> Tensor:
        """The mean of `given` alone."""
        return self.given(y, noise)[0]

    def bearable(self, spectrum: Tensor) -> Tensor:
        """The most power that it can be told at each frequency: all but narrow lines and peaks."""
        return STANDS_OUT * power.smoothed(spectrum).maximum(power.overall(spectrum))

    def views(self) -> Sequence["Prior"]:
        """The priors that ScoreDVI fuses, when it is given this one."""
        return [self]


def checked_sigma(y: Tensor, sigma: Map | None) -> Tensor | None:
    """`sigma` as a float32 map shaped like the batch `y`."""
    check_batch(y)
    if sigma is None:
        return None
    level = torch.as_tensor(sigma, dtype=torch.float32, device=y.device)
    if not (level.isfinite() & (level >= 0)).all():
        raise ValueError(f"sigma must be finite and 0 or more, but it includes {level.min():g}")
    try:
        return (level.view(-1, 1, 1, 1) if level.shape == y.shape[:1] else level).expand_as(y)
    except RuntimeError as error:
        raise ValueError(
            f"sigma must be a number, one for each of the {len(y)} images, or a map that "
            f"broadcasts to {tuple(y.shape)}; its shape is {tuple(level.shape)}"
        ) from error


def joined(posteriors: Iterable[tuple[Tensor, Tensor]], axis: int) -> tuple[Tensor, Tensor]:
    means, stds = zip(*posteriors, strict=True)
    return torch.cat(means, axis), torch.cat(stds, axis)


def check_batch(y: Tensor) -> None:
    if y.ndim != 4 or not y.is_floating_point():
        raise ValueError(f"expected a (B, C, H, W) float tensor, not {y.dtype} {tuple(y.shape)}")


def profile_of(
    y: Tensor, level: Tensor, neighbours: Map = 0.0, channels: Map = 0.0
) -> NoiseProfile:
    """The noise of grey or colour pictures, from the arguments of `Prior.posterior`."""
    rho, shared = (float(torch.as_tensor(m).float().mean()) for m in (neighbours, channels))
    spectrum = bands.of_correlations(rho, shared if y.shape[1] == 3 else 1).to(level)
    return NoiseProfile(level, spectrum.expand(len(y), -1, -1), survey(y), inferred=False)
