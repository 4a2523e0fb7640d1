"""Training a prior: crops from a pool of simulated scenes."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import cast

import torch
from torch import Tensor

from scoreprior.priors.network import Denoiser, describe_noise
from scoreprior.priors.survey import Survey, survey
from scoreprior.priors.trained import TrainedPrior
from scoreprior.training.dice import Dice
from scoreprior.training.loop import STEPS_A_ROUND, Batch, Task
from scoreprior.training.losses import posterior_loss
from scoreprior.training.recipe import Plan
from scoreprior.training.simulate import Scene, simulate
from scoreprior.training.views import SIZE

LEVELS = 255  # scenes are kept in float16 on this scale, where 8-bit values are exact


class PriorTask(Task):
    """A batch is the clean and noisy crops, the drift, what is told, and a Survey's fields."""

    simulated = True

    def __init__(
        self, photos: Sequence[Tensor], plan: Plan, start: TrainedPrior | None = None
    ) -> None:
        self.start = start
        self.photos, self.plan, self.recipe, self.memory = photos, plan, plan.recipe, plan.memory
        self.record = asdict(plan.recipe) | {
            "crop": plan.crop,
            "reuse": plan.reuse,
            "memory": plan.memory,
            "photos": len(photos),
        }
        if start:
            self.record["start"] = start.training

    def new_net(self) -> Denoiser:
        if self.start is None:
            return Denoiser(**self.plan.network)
        return cast(Denoiser, copy.deepcopy(self.start.net).requires_grad_())

    def loss(self, net: Denoiser, batch: Batch, step: int) -> Tensor:
        clean, noisy, drift, told, *whole = (part.float() / LEVELS for part in batch)
        mean, std = net(noisy, Survey(*whole), told)
        return posterior_loss(mean, std, clean, drift)

    def finished(self, net: Denoiser) -> TrainedPrior:
        return TrainedPrior(net, self.record)

    def __getitem__(self, index: int) -> Batch:
        dice = Dice(f"{self.recipe.seed} {index}")
        share = (self.plan.crop / SIZE) ** 2 / self.plan.reuse
        count = math.ceil(STEPS_A_ROUND * self.recipe.batch * share)
        scenes = [_packed(simulate(self.photos, dice), dice) for _ in range(count)]
        return tuple(map(torch.cat, zip(*scenes, strict=True)))

    def batches(self, index: int, recent: Sequence[Batch]) -> Iterator[Batch]:
        clean, noisy, drift, told, *whole = map(torch.cat, zip(*recent, strict=True))
        dice, crop = Dice(f"{self.recipe.seed} crops {index}"), self.plan.crop
        places = (SIZE - crop) // 2 + 1
        picks = [
            torch.randint(end, (STEPS_A_ROUND, self.recipe.batch), generator=dice.generator)
            for end in (len(clean), places, places)
        ]
        windows = [x.unfold(2, crop, 2).unfold(3, crop, 2) for x in (clean, noisy, drift)]
        windows.append(told.unfold(2, crop // 2, 1).unfold(3, crop // 2, 1))
        for rows, top, left in torch.stack(picks, 1).to(clean.device):
            axes, turn = [axis for axis in (2, 3) if dice.chance(0.5)], dice.chance(0.5)
            crops = [x[rows, :, top, left].flip(axes) for x in windows]
            yield *((x.mT if turn else x).contiguous() for x in crops), *(x[rows] for x in whole)


def _packed(scene: Scene, dice: Dice) -> Batch:
    clean, noisy = (x.expand(1, 3, -1, -1) for x in (scene.clean, scene.noisy))
    told = torch.zeros(1, 5, SIZE // 2, SIZE // 2)
    if scene.sigma is not None:
        channels = 1.0 if len(scene.noisy) == 1 else scene.channels
        told = describe_noise(scene.sigma.expand_as(noisy), scene.neighbours, channels)
    whole = _as_if_larger(survey(noisy), dice)
    if dice.chance(0.04):
        clean, noisy = _bordered(clean, noisy, whole, dice)
    drift = torch.zeros(1, 1, SIZE, SIZE) + scene.drift
    return tuple((part * LEVELS).half() for part in (clean, noisy, drift, told, *whole))


def _bordered(clean: Tensor, noisy: Tensor, whole: Survey, dice: Dice) -> tuple[Tensor, Tensor]:
    """A blank band, as of a frame or a no-data mark, says nothing of the noise beside it."""
    mark = whole.low.lerp(whole.high, dice.choice([-1, 0, 1, 2]))
    band = (torch.arange(SIZE) - dice.randrange(SIZE)).abs() < dice.scale(3, 40)
    return mark.where(band, clean), mark.where(band, noisy)


def _as_if_larger(whole: Survey, dice: Dice) -> Survey:
    """A scene stands for part of a picture, whose other parts can be darker, brighter or calmer."""
    low, high, clipped, bands, step = whole
    if low > 0 and dice.chance(0.5):
        low = low * dice.choice([0, 0, dice.random()])
        clipped = (low == 0) * torch.tensor(float(dice.chance(0.7)))
    if high < 1 and dice.chance(0.5):
        high = high + (1 - high) * dice.choice([1, dice.random()])
    if dice.chance(0.25):
        bands = bands * (dice.scale(0.6, 1.2) if dice.chance(0.85) else dice.uniform(0, 0.6))
    if dice.chance(0.15):  # the picture was edited or stored with more bits
        step = step * dice.choice([0, 0, dice.random()])
    return Survey(low, high, clipped, bands, step)
