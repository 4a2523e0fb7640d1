"""What a prior is."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

Map = Tensor | float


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

        `sigma` is the noise's std, or None if it is unknown. `neighbours` and `channels` are its
        correlation between adjacent pixels and between colour channels. Each is a number, or a
        tensor that broadcasts to `y`. Three channels are colour; others are separate grey images.
        """

    def within(self, whole: Tensor) -> "Prior":
        """This prior, for windows of the (1, C, H, W) image `whole`."""
        return self


def check_batch(y: Tensor) -> None:
    if y.ndim != 4 or not y.is_floating_point():
        raise ValueError(f"expected a (B, C, H, W) float tensor, not {y.dtype} {tuple(y.shape)}")


def channel_groups(image: Tensor) -> list[tuple[slice, slice]]:
    """The channels to read and to write, for each picture in a (C, H, W) image."""
    if len(image) != 3:
        return [(slice(c, c + 1),) * 2 for c in range(len(image))]
    grey = torch.equal(image[0], image[1]) and torch.equal(image[0], image[2])
    return [(slice(1 if grey else 3), slice(3))]
