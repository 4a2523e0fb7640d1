"""Training a prior: shuffled batches of crops from simulated scenes."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import torch
from torch import Tensor

from scoreprior.priors.network import Denoiser, describe_noise
from scoreprior.priors.survey import Survey, survey
from scoreprior.priors.trained import TrainedPrior
from scoreprior.training.dice import Dice
from scoreprior.training.loop import STEPS_A_ROUND, Batch, Task
from scoreprior.training.losses import posterior_loss
from scoreprior.training.recipe import Recipe
from scoreprior.training.simulate import SIZE, Scene, simulate


class PriorTask(Task):
    """A batch is the clean crops, the noisy ones, what the net is told, and a Survey's fields."""

    simulated = True

    def __init__(self, photos: Sequence[Tensor], recipe: Recipe) -> None:
        self.photos, self.recipe = photos, recipe
        self.record = asdict(recipe) | {"photos": len(photos)}

    def new_net(self) -> Denoiser:
        return Denoiser()

    def loss(self, net: Denoiser, batch: Batch, step: int) -> Tensor:
        clean, noisy, told, *whole = batch
        mean, std = net(noisy, Survey(*whole), told)
        return posterior_loss(mean, std, clean)

    def finished(self, net: Denoiser) -> TrainedPrior:
        return TrainedPrior(net, self.record)

    def __getitem__(self, index: int) -> list[Batch]:
        dice = Dice(f"{self.recipe.seed} {index}")
        # Small crops give variety, and large ones teach the net to use a wide view.
        side = 96 if index % 2 else 64
        batch = max(1, round(self.recipe.batch * (64 / side) ** 2))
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
