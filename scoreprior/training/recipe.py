"""The settings of a training run, apart from torch so that `--help` can show them."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

WARM_UP_STEPS = 100
SCORE_STEPS = 3600
PIXELS_PER_STEP = 32


@dataclass(frozen=True)
class Recipe:
    """The settings of a run."""

    steps: int
    batch: int
    rate: float = 5e-3
    seed: int = 0

    def __post_init__(self) -> None:
        counts_valid = all(isinstance(n, Integral) and n > 0 for n in (self.steps, self.batch))
        if not (counts_valid and 0 < self.rate < 1):
            raise ValueError(
                f"steps and batch must be positive integers, and rate from 0 to 1: {self}"
            )

    def rate_at(self, step: int) -> float:
        warm_up = min(WARM_UP_STEPS, self.steps / 10)
        return self.rate * min(1, (step + 1) / warm_up) * (1 - step / self.steps)

    def overridden(self, **settings: Any) -> "Recipe":
        """This recipe, with those of the settings that are not None."""
        return replace(self, **{name: v for name, v in settings.items() if v is not None})


class Plan(NamedTuple):
    """A prior's net, and how it is fed."""

    network: dict[str, Any]
    recipe: Recipe
    crop: int
    reuse: float  # pixels learned from, for each one simulated
    memory: int  # rounds for which a scene is kept


SMALL = Plan({"widths": (64, 96, 128, 128), "depths": (1, 1, 1, 1)}, Recipe(45_000, 16), 80, 1, 4)
FULL = Plan(
    {
        "widths": (64, 128, 160, 160),
        "depths": (0, 0, 0, 0),
        "gated": (2, 2, 2, 1),
        "steps": (0.044, 0.062, 0.088, 0.12, 0.18, 0.18, 0.35, 0.12, 0.18, 0.18, 0.25, 0.25, 0.35),
    },
    Recipe(71_625, 64, 4e-3),
    crop=128,
    reuse=4,
    memory=40,
)
TUNING = Plan({}, Recipe(3000, 12, 2e-4, seed=1), crop=96, reuse=1, memory=20)


def score_recipe(pixels: int, **settings: Any) -> Recipe:
    """For a score. A small image gets few steps, or the net would learn its noise by heart."""
    steps = min(SCORE_STEPS, pixels // PIXELS_PER_STEP)
    recipe = Recipe(max(steps, 1), batch=8).overridden(steps=settings.get("steps"))
    return recipe.overridden(rate=0.01 * min(1, 1500 / recipe.steps) ** 0.3).overridden(**settings)
