"""Training a prior: crops from a pool of simulated scenes."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from scoreprior.noise import bands
from scoreprior.noise.profile import NoiseProfile
from scoreprior.priors.bundled.eight_bits import rounded_weight
from scoreprior.priors.bundled.inference import bundled_estimator
from scoreprior.priors.bundled.network import Denoiser
from scoreprior.priors.bundled.planes import Inputs, in_noise_units, quads
from scoreprior.priors.bundled.trained import TrainedPrior
from scoreprior.training.loop import STEPS_PER_ROUND, Batch, Task
from scoreprior.training.losses import posterior_loss
from scoreprior.training.packing import Scenes, packed
from scoreprior.training.randomness import Random
from scoreprior.training.recipe import Plan
from scoreprior.training.simulation.photos import SIZE
from scoreprior.training.simulation.scenes import simulate

MAX_TARGET = 200  # stds: float16 must hold the target, even where the level was inferred wrongly
MAP_CHANNELS = [12, 4, 1, 3, 3, 1]  # the true correction, drift, rounding, and the maps of Inputs


class PriorTask(Task):
    """A batch is the maps of `MAP_CHANNELS`, then the net's planes, and then its conditions."""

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

    def new_net(self) -> Any:
        if self.start is None:
            return Denoiser(**self.plan.network)
        return copy.deepcopy(self.start.net).requires_grad_().train()

    def loss(self, net: Denoiser, batch: Batch, step: int) -> Tensor:
        maps, conditions = batch
        target, drift, rounding, *rest = maps[:, : sum(MAP_CHANNELS)].float().split(MAP_CHANNELS, 1)
        change, std = net(Inputs(maps[:, sum(MAP_CHANNELS) :], conditions, *rest))
        return posterior_loss(change, std, target.view_as(std), drift[:, None], rounding[:, None])

    def finished(self, net: Denoiser) -> TrainedPrior:
        for block in net.gated_blocks():
            for weight in (block.value.weight, block.gate.weight) if block.step else ():
                weight.detach().copy_(rounded_weight(weight.detach()))
        return TrainedPrior(net.eval(), self.record)

    def __getitem__(self, index: int) -> Batch:
        rng = Random(f"{self.recipe.seed} {index}")
        share = (self.plan.crop / SIZE) ** 2 / self.plan.reuse
        count = math.ceil(STEPS_PER_ROUND * self.recipe.batch * share)
        return packed([simulate(self.photos, rng) for _ in range(count)], rng)

    def prepared(self, item: Batch) -> Batch:
        scenes = Scenes.unpacked(item)
        (planes, conditions, *rest), unit = in_noise_units(scenes.noisy, _profile(scenes))
        common = unit.mean(1, keepdim=True)
        maps = [
            (quads(scenes.clean - scenes.noisy) / unit[:, :, None]).flatten(1, 2),
            quads(scenes.drift)[:, 0] / common,
            (scenes.survey.rounding / common).clamp(max=1),
        ]
        maps = [*(x.clamp(-MAX_TARGET, MAX_TARGET) for x in maps), *rest, planes]
        return torch.cat(maps, 1).movedim(1, 3).contiguous().half(), conditions

    def batches(self, index: int, recent: Sequence[Batch]) -> Iterator[Batch]:
        rng, side = Random(f"{self.recipe.seed} crops {index}"), self.plan.crop // 2
        rows = rng.batch_indices(STEPS_PER_ROUND, self.recipe.batch, recent[0][0])
        corners = (rng.rand(2, *rows.shape) * (SIZE // 2 - side + 1)).to(rows)
        for row, top, left in zip(rows, *corners, strict=True):
            maps, conditions = rng.choice(recent)
            crops = maps.unfold(1, side, 1).unfold(2, side, 1)[row, top, left]
            yield crops.contiguous(memory_format=torch.channels_last), conditions[row]


def _profile(scenes: Scenes) -> NoiseProfile:
    """Each scene's noise, as a user gives it or else as the estimator infers it."""
    inferred = ~scenes.sigma.flatten(1).any(1)
    found = bundled_estimator().profile(scenes.noisy, scenes.survey)
    spectrum = bands.of_sample((scenes.noisy - scenes.clean) / (scenes.sigma + 1e-9))
    return NoiseProfile(
        found.level.where(inferred.view(-1, 1, 1, 1), scenes.sigma),
        found.spectrum.where(inferred.view(-1, 1, 1), spectrum),
        scenes.survey,
        inferred,
    )
