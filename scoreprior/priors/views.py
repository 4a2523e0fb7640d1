"""Several priors from one: the same net, shown the image turned or shrunk, errs differently."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from scoreprior.images.filters import wide_blur
from scoreprior.noise import bands
from scoreprior.noise.profile import NoiseProfile
from scoreprior.priors.base import Map, Prior

TURNS = [(), (2, 3), (3, 0), (2, 0), (3,), (2,), (0,), (2, 3, 0)]  # axes to flip; 0 transposes
REACH = 0.5  # of the error: how far a shrunken view, which loses fine detail, may move a pixel


@dataclass(frozen=True)
class Turned(Prior):
    """`prior`, applied to one of the image's eight flips and rotations."""

    prior: Prior
    turn: int

    def __call__(self, y: Tensor, sigma: Map | None = None, **correlation: Map) -> Tensor:
        return self._back(self.prior(self._turned(y), self._sigma(sigma, y), **correlation))

    def posterior(
        self, y: Tensor, sigma: Map | None = None, **correlation: Map
    ) -> tuple[Tensor, Tensor]:
        mean, std = self.prior.posterior(self._turned(y), self._sigma(sigma, y), **correlation)
        return self._back(mean), self._back(std)

    def given(self, y: Tensor, noise: NoiseProfile) -> tuple[Tensor, Tensor]:
        """The prior sees only the bands of the noise's spectrum."""
        transposed = 0 in TURNS[self.turn % 8]
        spectrum = noise.spectrum[..., bands.TRANSPOSED] if transposed else noise.spectrum
        noise = noise._replace(level=self._turned(noise.level), spectrum=spectrum, exact_power=None)
        mean, std = self.prior.given(self._turned(y), noise)
        return self._back(mean), self._back(std)

    def bearable(self, spectrum: Tensor) -> Tensor:
        return self.prior.bearable(spectrum)

    def _sigma(self, sigma: Map | None, y: Tensor) -> Map | None:
        is_map = isinstance(sigma, Tensor) and sigma.ndim > 1
        return self._turned(sigma.expand_as(y)) if is_map and isinstance(sigma, Tensor) else sigma

    def _turned(self, x: Tensor) -> Tensor:
        axes = TURNS[self.turn % 8]
        x = x.flip([axis for axis in axes if axis])
        return x.mT.contiguous() if 0 in axes else x

    def _back(self, x: Tensor) -> Tensor:
        axes = TURNS[self.turn % 8]
        return (x.mT if 0 in axes else x).flip([axis for axis in axes if axis]).contiguous()


@dataclass(frozen=True)
class Shrunk(Prior):
    """A blind `prior`, whose coarse detail comes from a second pass on the shrunken image.

    Shrinking turns blotches into fine grain, and brings more of the scene into the net's view.
    """

    prior: Prior
    zoom: float

    def posterior(
        self, y: Tensor, sigma: Map | None = None, **correlation: Map
    ) -> tuple[Tensor, Tensor]:
        return self._corrected(y, *self.prior.posterior(y, sigma, **correlation))

    def given(self, y: Tensor, noise: NoiseProfile) -> tuple[Tensor, Tensor]:
        return self._corrected(y, *self.prior.given(y, noise))

    def bearable(self, spectrum: Tensor) -> Tensor:
        return self.prior.bearable(spectrum)

    def _corrected(self, y: Tensor, mean: Tensor, std: Tensor) -> tuple[Tensor, Tensor]:
        size = [max(1, round(side * self.zoom)) for side in y.shape[2:]]
        small, near = (
            functional.interpolate(x, size, mode="bicubic", antialias=True) for x in (y, mean)
        )
        far = self.prior(small)
        # Shrunken noise can pass for texture. Where the second pass removes less, it has no say.
        first, second = (wide_blur((small - x).square().mean(1, True), 8) for x in (near, far))
        say = (2 * second / (first + 1e-20) - 1).clamp(0, 1)
        change = functional.interpolate(say * (far - near), y.shape[2:], mode="bicubic")
        # Shrinking hides the clipping by which a prior judges brightness, so that is left as it is.
        reach = REACH * std.minimum(wide_blur((y - mean).square(), 4).sqrt() * REACH)
        return mean + (change - wide_blur(change, 16)).clamp(-reach, reach), std
