"""What a prior is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import torch
from torch import Tensor

from scoreprior.noise import bands
from scoreprior.noise.profile import NoiseProfile

Map = Tensor | float
Place = tuple[slice, slice]  # of a picture in a batch: its index and its channels


class Prior(ABC):
    """An MMSE denoiser G, and so a score: grad log p(y) = Sigma^-1 (G(y) - y).

    That is Theorem 1 of ScoreDVI (S1, S2), which holds for Gaussian noise of any covariance Sigma.
    """

    structured = True
    """Whether it works blind, and follows a std that varies. If not, it knows only white noise."""
    quick = True
    """Whether a pass is cheap enough to repeat for small gains."""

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
        """`posterior`, for one picture whose noise has this profile."""
        if noise.inferred:
            return self.posterior(y)
        neighbours, channels = bands.correlations(noise.spectrum)
        return self.posterior(y, noise.level, neighbours=neighbours, channels=channels)


def check_batch(y: Tensor) -> None:
    if y.ndim != 4 or not y.is_floating_point():
        raise ValueError(f"expected a (B, C, H, W) float tensor, not {y.dtype} {tuple(y.shape)}")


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


def pictures(y: Tensor) -> Iterator[tuple[Place, Place]]:
    """Where to read and where to write each grey or colour picture of a (B, C, H, W) batch."""
    for index, image in enumerate(y):
        for read, written in channel_groups(image):
            yield (slice(index, index + 1), read), (slice(index, index + 1), written)


def channel_groups(image: Tensor) -> list[tuple[slice, slice]]:
    """The channels to read and to write, for each picture in a (C, H, W) image."""
    if len(image) != 3:
        return [(slice(c, c + 1),) * 2 for c in range(len(image))]
    grey = torch.equal(image[0], image[1]) and torch.equal(image[0], image[2])
    return [(slice(1 if grey else 3), slice(3))]
