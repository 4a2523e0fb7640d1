"""The one account of the noise that a prior works from, whether it was given or inferred."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from scoreprior.noise import bands
from scoreprior.noise import power as powers
from scoreprior.noise.survey import Survey, survey

UNRELATED = 0.3  # a likeness below this: a photo's colours have about 0.8
DISTINCT = 2  # stds: edges above this are not made by the noise


class NoiseProfile(NamedTuple):
    """The noise in a (B, C, H, W) batch of pictures: a stationary field, times a level."""

    level: Tensor  # the std, shaped like the batch
    spectrum: Tensor  # see `noise.bands`
    survey: Survey  # the clipping and rounding that came after the noise
    inferred: Tensor | bool  # then it can be wrong, and the net weighs it against what it sees
    exact_power: Tensor | None = None  # see `noise.power`, where more is known than the bands

    def power(self) -> Tensor:
        """The field's power at each frequency of the picture."""
        known = self.exact_power
        if known is None:
            known = powers.from_bands(self.spectrum.mean(0), self.level.shape[1])
        return powers.resized(known, self.level.shape[2:])

    def with_power(self, power: Tensor) -> Self:
        """For noise that is `level` times a field of this power, whose variance need not be 1."""
        variance, channels = powers.overall(power), self.level.shape[1]
        # The bands change in proportion, since a smooth power cannot hold all that they say.
        new, old = (powers.to_bands(x, channels) + 1e-12 for x in (power, self.power()))
        return self._replace(
            level=self.level * variance.sqrt(),
            spectrum=bands.normalised(self.spectrum * new / old),
            exact_power=power / variance,
        )

    def still_clipped(self, y: Tensor, moved: Tensor) -> Tensor:
        """`moved`, but with the clipped values of y that it moves by less than the noise's std.

        A prior knows clipping by those exact values, and needs them to take its bias out.
        """
        clipped = (y == self.survey.low) | (y == self.survey.high)
        return y.where(clipped & ((moved - y).abs() < self.level), moved)

    def unrelated_colours(self) -> bool:
        """Whether a picture's channels show different things, as stains or spectral bands may."""
        unlike = self.survey.likeness.amax(1, keepdim=True) < UNRELATED
        if not unlike.any():
            return False
        distinct = self.survey.edges > DISTINCT * self.level.mean((2, 3), keepdim=True)
        return bool((unlike & distinct).any())

    def of_channel(self, index: int, plane: Tensor) -> "NoiseProfile":
        """For one channel, which is `plane`, as a grey picture."""
        total = self.spectrum.sum(1)
        spectrum = torch.stack([total, 0 * total], 1)
        return NoiseProfile(self.level[:, [index]], spectrum, survey(plane), self.inferred)

    def window(self, rows: slice, columns: slice) -> Self:
        return self._replace(level=self.level[..., rows, columns])

    def page(self, index: int) -> Self:
        """For one picture of the batch."""
        level, spectrum, *rest = (x[[index]] for x in (self.level, self.spectrum, *self.survey))
        return self._replace(level=level, spectrum=spectrum, survey=Survey(*rest))

    def stronger(self, factor: float) -> Self:
        """This many times the noise, and no longer open to doubt."""
        return self._replace(level=factor * self.level, inferred=False)


def by_brightness(y: Tensor, level: Tensor, bins: int) -> Tensor:
    """(bins, 2): the median brightness of equal shares of the values, and their median level."""
    values, order = y.flatten()[:: y.numel() // 2**14 | 1].sort()
    pairs = torch.stack([values, level.flatten()[:: y.numel() // 2**14 | 1][order]], 1)
    return torch.stack([part.median(0).values for part in pairs.chunk(bins)])
