"""Several priors from one: the same net, shown the image turned or shrunk, errs differently."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import wide_blur
from scoreprior.noise import bands
from scoreprior.noise.profile import NoiseProfile
from scoreprior.priors.base import Map, Prior

TURNS = [(), (2, 3), (3, 0), (2, 0), (3,), (2,), (0,), (2, 3, 0)]  # axes to flip; 0 transposes


@dataclass(frozen=True)
class Turned(Prior):
    """`prior`, applied to one of the image's eight flips and rotations."""

    prior: Prior
    turn: int

    def __call__(self, y: Tensor, sigma: Map | None = None, **correlation: Map) -> Tensor:
        maps = {name: self._there(value, y) for name, value in correlation.items()}
        sigma = None if sigma is None else self._there(sigma, y)
        return self._back(self.prior(self._turned(y), sigma, **maps))

    def posterior(
        self, y: Tensor, sigma: Map | None = None, *, neighbours: Map = 0.0, channels: Map = 0.0
    ) -> tuple[Tensor, Tensor]:
        mean, std = self.prior.posterior(
            self._turned(y),
            None if sigma is None else self._there(sigma, y),
            neighbours=self._there(neighbours, y),
            channels=self._there(channels, y),
        )
        return self._back(mean), self._back(std)

    def given(self, y: Tensor, noise: NoiseProfile) -> tuple[Tensor, Tensor]:
        noise = noise._replace(level=self._turned(noise.level))
        if 0 in TURNS[self.turn % 8]:
            noise = noise._replace(spectrum=noise.spectrum[..., bands.TRANSPOSED])
        mean, std = self.prior.given(self._turned(y), noise)
        return self._back(mean), self._back(std)

    def _there(self, value: Map, y: Tensor) -> Map:
        return self._turned(value.expand_as(y)) if isinstance(value, Tensor) else value

    def _turned(self, x: Tensor) -> Tensor:
        axes = TURNS[self.turn % 8]
        x = x.flip([axis for axis in axes if axis])
        return x.mT.contiguous() if 0 in axes else x

    def _back(self, x: Tensor) -> Tensor:
        axes = TURNS[self.turn % 8]
        return (x.mT if 0 in axes else x).flip([axis for axis in axes if axis]).contiguous()


def shrunk(x: Tensor, zoom: float) -> Tensor:
    size = [max(1, round(side * zoom)) for side in x.shape[2:]]
    return functional.interpolate(x, size, mode="bicubic", antialias=True)


def from_afar(prior: Prior, y: Tensor, near: Tensor, zoom: float) -> Tensor:
    """The coarse part of x as a blind prior sees it in the shrunken `y`, with the detail of `near`.

    Shrinking turns blotches into fine grain, and brings more of the scene into the net's view.
    """
    small, first = shrunk(y, zoom), shrunk(near, zoom)
    second = prior(small)
    # Shrunken noise can pass for texture. Where little was removed, this view has no say.
    then, now = (wide_blur((small - x).square().mean(1, True), 8) for x in (first, second))
    change = (second - first) * ((now / (then + 1e-20) - 0.3) / 0.3).clamp(0, 1)
    change = functional.interpolate(change, y.shape[2:], mode="bicubic")
    # Shrinking also hides the clipping by which a prior judges brightness.
    return near + change - wide_blur(change, 16)
