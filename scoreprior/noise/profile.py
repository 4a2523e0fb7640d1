"""The one account of the noise that a prior works from, whether it was given or inferred."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from scoreprior.noise.survey import Survey, survey

UNRELATED = 0.3  # a likeness below this: a photo's colours have about 0.8
DISTINCT = 2  # stds: edges above this are not made by the noise


class NoiseProfile(NamedTuple):
    """The noise in a (1, C, H, W) picture: a stationary field, times a level at each pixel."""

    level: Tensor  # the std, shaped like the picture
    spectrum: Tensor  # see `noise.bands`
    survey: Survey  # the clipping and rounding that came after the noise
    inferred: bool  # an inferred profile can be wrong, and the net weighs it against what it sees

    @property
    def unrelated_colours(self) -> bool:
        """Whether the channels show different things, as stains or spectral bands may."""
        if self.survey.likeness.max() >= UNRELATED:
            return False
        return bool((self.survey.edges > DISTINCT * self.level.mean((2, 3), keepdim=True)).any())

    def of_channel(self, index: int, plane: Tensor) -> "NoiseProfile":
        """For one channel of the picture, which is `plane`, as a grey picture."""
        total = self.spectrum.sum(1)
        spectrum = torch.stack([total, 0 * total], 1)
        return NoiseProfile(self.level[:, [index]], spectrum, survey(plane), self.inferred)

    def window(self, rows: slice, columns: slice) -> Self:
        return self._replace(level=self.level[..., rows, columns])

    def stronger(self, factor: float) -> Self:
        """This many times the noise, and no longer open to doubt."""
        return self._replace(level=factor * self.level, inferred=False)
