"""The one account of the noise that a prior works from, whether it was given or inferred."""

from typing import NamedTuple, Self

from torch import Tensor

from scoreprior.priors.survey import Survey


class NoiseProfile(NamedTuple):
    """The noise in a (1, C, H, W) picture: a stationary field, times a level at each pixel."""

    level: Tensor  # the std, shaped like the picture
    spectrum: Tensor  # see `noise.bands`
    survey: Survey  # the clipping and rounding that came after the noise
    inferred: bool  # an inferred profile can be wrong, and the net weighs it against what it sees

    def window(self, rows: slice, columns: slice) -> Self:
        return self._replace(level=self.level[..., rows, columns])

    def stronger(self, factor: float) -> Self:
        """This many times the noise, and no longer open to doubt."""
        return self._replace(level=factor * self.level, inferred=False)
