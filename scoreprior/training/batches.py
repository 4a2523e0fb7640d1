"""Shuffled batches of crops from simulated scenes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.utils.data import Dataset

from scoreprior.priors.network import describe_noise
from scoreprior.priors.survey import Survey, survey
from scoreprior.training.dice import Dice
from scoreprior.training.simulate import SIZE, Scene, simulate

STEPS_A_ROUND = 25
Batch = tuple[Tensor, ...]  # clean, noisy, told, then the fields of a Survey


class Rounds(Dataset[list[Batch]]):
    """Item i holds round i's batches. It depends on i and the seed alone, so runs can resume."""

    def __init__(self, photos: Sequence[Tensor], batch: int, seed: int) -> None:
        self.photos, self.batch, self.seed = photos, batch, seed

    def __getitem__(self, index: int) -> list[Batch]:
        dice = Dice(f"{self.seed} {index}")
        # Small crops give variety, and large ones teach the net to use a wide view.
        side = 96 if index % 2 else 64
        batch = max(1, round(self.batch * (64 / side) ** 2))
        count = math.ceil(STEPS_A_ROUND * batch / (SIZE // side) ** 2)
        scenes = [_crops(simulate(self.photos, dice), side, dice) for _ in range(count)]
        fields = [torch.cat(field) for field in zip(*scenes, strict=True)]
        order = torch.randperm(len(fields[0]), generator=dice.generator).split(batch)
        return [tuple(field[rows] for field in fields) for rows in order[:STEPS_A_ROUND]]


def _crops(scene: Scene, side: int, dice: Dice) -> Batch:
    clean, noisy = (x.expand(1, 3, -1, -1) for x in (scene.clean, scene.noisy))
    told = torch.zeros(1, 5, SIZE // 2, SIZE // 2)
    if scene.sigma is not None:
        channels = 1.0 if len(scene.noisy) == 1 else scene.channels
        told = describe_noise(scene.sigma.expand_as(noisy), scene.neighbours, channels)
    turn, count = dice.chance(0.5), SIZE // side

    def cut(x: Tensor) -> Tensor:
        x = (x.mT if turn else x)[0].unflatten(2, (count, -1)).unflatten(1, (count, -1))
        return x.permute(1, 3, 0, 2, 4).flatten(0, 1)

    whole = _as_if_larger(survey(noisy), dice)
    return cut(clean), cut(noisy), cut(told), *(part.expand(count**2, -1, 1, 1) for part in whole)


def _as_if_larger(whole: Survey, dice: Dice) -> Survey:
    """A scene stands for part of a picture, whose other parts can be darker, brighter or calmer."""
    low, high, clipped, bands, step, _ = whole
    if low > 0 and dice.chance(0.5):
        low = low * dice.choice([0, 0, dice.random()])
        clipped = (low == 0) * torch.tensor(float(dice.chance(0.7)))
    if high < 1 and dice.chance(0.5):
        high = high + (1 - high) * dice.choice([1, dice.random()])
    if dice.chance(0.2):
        bands = bands * (dice.scale(0.6, 1.2) if dice.chance(0.85) else dice.uniform(0, 0.6))
    if dice.chance(0.15):  # the picture was edited or stored with more bits
        step = step * dice.choice([0, 0, dice.random()])
    return Survey(low, high, clipped, bands, step, high - low)
