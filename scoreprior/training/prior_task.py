"""Training a prior: crops from a pool of simulated scenes."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import cast

import torch
from torch import Tensor

from scoreprior.noise import bands
from scoreprior.noise.profile import NoiseProfile
from scoreprior.noise.survey import Survey, survey
from scoreprior.priors.bundled.inference import bundled_estimator
from scoreprior.priors.bundled.network import Denoiser
from scoreprior.priors.bundled.planes import Inputs, in_noise_units, quads
from scoreprior.priors.bundled.trained import TrainedPrior
from scoreprior.training.loop import STEPS_A_ROUND, Batch, Task
from scoreprior.training.losses import posterior_loss
from scoreprior.training.randomness import Random
from scoreprior.training.recipe import Plan
from scoreprior.training.simulation.photos import SIZE
from scoreprior.training.simulation.scenes import Scene, simulate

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
        rng = Random(f"{self.recipe.seed} {index}")
        share = (self.plan.crop / SIZE) ** 2 / self.plan.reuse
        count = math.ceil(STEPS_A_ROUND * self.recipe.batch * share)
        scenes = [_packed(simulate(self.photos, rng), rng) for _ in range(count)]
        return tuple(map(torch.cat, zip(*scenes, strict=True)))

    def batches(self, index: int, recent: Sequence[Batch]) -> Iterator[Batch]:
        rng, side = Random(f"{self.recipe.seed} crops {index}"), self.plan.crop // 2

        def crop(item: Batch) -> list[Tensor]:
            row = rng.randrange(len(item[0]))
            top, left = (rng.randint(0, SIZE // 2 - side) for _ in "yx")
            window = ..., slice(top, top + side), slice(left, left + side)
            return [part[row][window] if part.ndim > 2 else part[row] for part in item]

        for _ in range(STEPS_A_ROUND):
            crops = map(crop, rng.choices(recent, k=self.recipe.batch))
            yield tuple(map(torch.stack, zip(*crops, strict=True)))


def _packed(scene: Scene, rng: Random) -> Batch:
    clean, noisy = (x.expand(1, 3, -1, -1) for x in (scene.clean, scene.noisy))
    noise = _profile(scene, rng)
    inputs, unit = in_noise_units(noisy, noise)
    drift, unit = torch.zeros_like(noisy) + scene.drift, unit[:, :, None]
    errors = [(quads(x) / unit).clamp(-FARTHEST, FARTHEST) for x in (clean - noisy, drift)]
    rounding = (noise.survey.rounding / unit).clamp(max=1)
    return tuple(part.half() for part in (*errors, rounding, *inputs))


def _profile(scene: Scene, rng: Random) -> NoiseProfile:
    """The noise as the estimator infers it, or as a user gives it: now and then a little off."""
    noisy = scene.noisy[None]
    whole = _as_if_larger(survey(noisy), rng)
    if scene.sigma is None:
        return bundled_estimator().profile(noisy, whole)
    level = scene.sigma.expand_as(noisy)
    spectrum = bands.of_sample(((noisy - scene.clean) / (level + 1e-9)).expand(1, 3, -1, -1))
    error = rng.uniform(0.8, 1.05) if rng.chance(0.15) else 1
    return NoiseProfile(level * error, spectrum, whole, inferred=False)


def _as_if_larger(whole: Survey, rng: Random) -> Survey:
    """A scene stands for part of a picture, whose other parts can be darker or brighter."""
    low, high, clipped, step, *colours = whole
    if low > 0 and rng.chance(0.5):
        low = low * rng.choice([0, 0, rng.random()])
        clipped = (low == 0) * torch.tensor(float(rng.chance(0.7)))
    if high < 1 and rng.chance(0.5):
        high = high + (1 - high) * rng.choice([1, rng.random()])
    if rng.chance(0.1):  # the picture was edited or stored with more bits
        step = step * rng.choice([0, 0, rng.random()])
    return Survey(low, high, clipped, step, *colours)
