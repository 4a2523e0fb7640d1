"""The settings of a training run, apart from torch so that `--help` can show them."""

from dataclasses import dataclass

WARM_UP = 100


@dataclass(frozen=True)
class Recipe:
    """The settings of a run. The defaults made the bundled weights."""

    steps: int = 45_000
    batch: int = 24
    rate: float = 5e-3
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.steps > 0 and self.batch > 0 and 0 < self.rate < 1):
            raise ValueError(f"steps and batch must be positive, and rate from 0 to 1: {self}")

    def rate_at(self, step: int) -> float:
        return self.rate * min(1, (step + 1) / WARM_UP) * (1 - step / self.steps)
