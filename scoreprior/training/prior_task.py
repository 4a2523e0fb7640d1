"""Training a prior: crops from a pool of simulated scenes."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import cast

import torch
from torch import Tensor

from scoreprior.noise import bands
from scoreprior.priors.inference import bundled_estimator
from scoreprior.priors.network import Denoiser
from scoreprior.priors.planes import Inputs, in_noise_units, quads
from scoreprior.priors.profile import NoiseProfile
from scoreprior.priors.survey import Survey, survey
from scoreprior.priors.trained import TrainedPrior
from scoreprior.training.dice import Dice
from scoreprior.training.loop import STEPS_A_ROUND, Batch, Task
from scoreprior.training.losses import posterior_loss
from scoreprior.training.recipe import Plan
from scoreprior.training.simulate import Scene, simulate
from scoreprior.training.views import SIZE

FARTHEST = 200  # stds: float16 must hold the target, even where the level was inferred wrongly


class PriorTask(Task):
    """A batch is the true correction, the drift and the rounding, then the fields of Inputs."""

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
        target, drift, rounding, planes, *rest = batch
        change, std = net(Inputs(planes, *(part.float() for part in rest)))
        return posterior_loss(change, std, target.float(), drift.float(), rounding.float())

    def finished(self, net: Denoiser) -> TrainedPrior:
        return TrainedPrior(net, self.record)

    def __getitem__(self, index: int) -> Batch:
        dice = Dice(f"{self.recipe.seed} {index}")
        share = (self.plan.crop / SIZE) ** 2 / self.plan.reuse
        count = math.ceil(STEPS_A_ROUND * self.recipe.batch * share)
        scenes = [_packed(simulate(self.photos, dice), dice) for _ in range(count)]
        return tuple(map(torch.cat, zip(*scenes, strict=True)))

    def batches(self, index: int, recent: Sequence[Batch]) -> Iterator[Batch]:
        dice, side = Dice(f"{self.recipe.seed} crops {index}"), self.plan.crop // 2

        def crop(item: Batch) -> list[Tensor]:
            row = dice.randrange(len(item[0]))
            top, left = (dice.randint(0, SIZE // 2 - side) for _ in "yx")
            window = ..., slice(top, top + side), slice(left, left + side)
            return [part[row][window] if part.ndim > 2 else part[row] for part in item]

        for _ in range(STEPS_A_ROUND):
            crops = map(crop, dice.choices(recent, k=self.recipe.batch))
            yield tuple(map(torch.stack, zip(*crops, strict=True)))


def _packed(scene: Scene, dice: Dice) -> Batch:
    clean, noisy = (x.expand(1, 3, -1, -1) for x in (scene.clean, scene.noisy))
    noise = _profile(scene, dice)
    inputs, unit = in_noise_units(noisy, noise)
    drift, unit = torch.zeros_like(noisy) + scene.drift, unit[:, :, None]
    errors = [(quads(x) / unit).clamp(-FARTHEST, FARTHEST) for x in (clean - noisy, drift)]
    rounding = (noise.survey.rounding / unit).clamp(max=1)
    return tuple(part.half() for part in (*errors, rounding, *inputs))


def _profile(scene: Scene, dice: Dice) -> NoiseProfile:
    """The noise as the estimator infers it, or as a user gives it: now and then a little off."""
    noisy = scene.noisy[None]
    whole = _as_if_larger(survey(noisy), dice)
    if scene.sigma is None:
        return bundled_estimator().profile(noisy, whole)
    level = scene.sigma.expand_as(noisy)
    spectrum = bands.of_sample(((noisy - scene.clean) / (level + 1e-9)).expand(1, 3, -1, -1))
    error = dice.uniform(0.8, 1.05) if dice.chance(0.15) else 1
    return NoiseProfile(level * error, spectrum, whole, inferred=False)


def _as_if_larger(whole: Survey, dice: Dice) -> Survey:
    """A scene stands for part of a picture, whose other parts can be darker or brighter."""
    low, high, clipped, step, *colours = whole
    if low > 0 and dice.chance(0.5):
        low = low * dice.choice([0, 0, dice.random()])
        clipped = (low == 0) * torch.tensor(float(dice.chance(0.7)))
    if high < 1 and dice.chance(0.5):
        high = high + (1 - high) * dice.choice([1, dice.random()])
    if dice.chance(0.1):  # the picture was edited or stored with more bits
        step = step * dice.choice([0, 0, dice.random()])
    return Survey(low, high, clipped, step, *colours)
