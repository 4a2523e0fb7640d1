"""One seeded source of every random choice in training."""

import math
import random

import torch
from torch import Tensor


class Random(random.Random):
    """Python's generator for settings, with a torch generator beside it for pixels."""

    def __init__(self, seed: int | str) -> None:
        super().__init__(seed)
        self.generator = torch.Generator().manual_seed(self.getrandbits(63))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        """A number whose logarithm is uniform."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def crop(self, image: Tensor, side: int) -> Tensor:
        """A square of a (C, H, W) image, in any of its eight orientations."""
        top, left = (self.randint(0, length - side) for length in image.shape[1:])
        square = image[:, top : top + side, left : left + side]
        square = square.flip([axis for axis in (1, 2) if self.chance(0.5)])
        return square.mT if self.chance(0.5) else square

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator)

    def rand(self, *shape: int) -> Tensor:
        """Values that are uniform on 0..1."""
        return torch.rand(shape, generator=self.generator)

    def batch_indices(self, steps: int, count: int, pool: Tensor) -> Tensor:
        """For each step, `count` indices into `pool`, on its device. None repeats needlessly."""
        order = self.rand(steps, max(count, len(pool))).argsort()
        return (order[:, :count] % len(pool)).to(pool.device)

    def gains(self, spread: float) -> Tensor:
        """A factor near 1 for each colour channel."""
        return (spread * self.normal(3, 1, 1)).exp()
