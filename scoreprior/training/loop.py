"""The training loop: an iterator, so that progress bars and checkpoints live in the caller."""

import copy
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from scoreprior.atomic import replacing
from scoreprior.hardware import fast_dtype
from scoreprior.priors.network import Denoiser
from scoreprior.priors.survey import Survey
from scoreprior.training.batches import STEPS_A_ROUND, Rounds
from scoreprior.training.losses import posterior_loss
from scoreprior.training.muon import muon_step
from scoreprior.training.recipe import Recipe


class Trainer:
    """A run's state: float32 weights, their velocities, and the steps done."""

    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self.recipe, self.device, self.step = recipe, device, 0
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(recipe.seed)
            self.net = Denoiser().placed(device, torch.float32)
        self.velocities = [torch.zeros_like(weight) for weight in self.net.parameters()]

    def run(self, photos: Sequence[Tensor]) -> Iterator[float]:
        """Train to the recipe's end, yielding the mean loss of each round of steps."""
        recipe = self.recipe
        rounds = DataLoader(
            Rounds(photos, recipe.batch, recipe.seed),
            batch_size=None,
            sampler=range(
                math.ceil(self.step / STEPS_A_ROUND), math.ceil(recipe.steps / STEPS_A_ROUND)
            ),
            num_workers=0 if self.device.type == "cpu" else min(16, (os.cpu_count() or 1) - 1),
        )
        fast = copy.deepcopy(self.net).placed(self.device, fast_dtype(self.device))
        for batches in rounds:
            losses = [self._learn(fast, batch) for batch in batches[: recipe.steps - self.step]]
            yield float(torch.stack(losses).mean())

    def save(self, path: Path) -> None:
        """Write a checkpoint."""
        tensors = {name: tensor.contiguous().cpu() for name, tensor in self._state().items()}
        notes = {"recipe": repr(self.recipe), "step": str(self.step)}
        with replacing(path) as scratch:
            safetensors.torch.save_file(tensors, scratch, notes)

    def resume(self, path: Path) -> None:
        """Carry on from a checkpoint of the same recipe."""
        with safetensors.safe_open(path, "pt") as file:
            notes = file.metadata()
            if notes["recipe"] != repr(self.recipe):
                raise ValueError(
                    f"{path} belongs to a run with other settings, {notes['recipe']}; "
                    "repeat those, or choose another folder"
                )
            for name, tensor in self._state().items():
                tensor.copy_(file.get_tensor(name))
        self.step = int(notes["step"])

    def _state(self) -> dict[str, Tensor]:
        weights = self.net.state_dict()
        return weights | {f"velocity.{n}": v for n, v in zip(weights, self.velocities, strict=True)}

    def _learn(self, fast: Denoiser, batch: Sequence[Tensor]) -> Tensor:
        clean, noisy, told, *whole = (part.to(self.device) for part in batch)
        mean, std = fast(noisy, Survey(*whole), told)
        loss = posterior_loss(mean, std, clean)
        working = list(fast.parameters())
        gradients = torch.autograd.grad(loss, working)
        for weight, gradient, velocity, copied in zip(
            self.net.parameters(), gradients, self.velocities, working, strict=True
        ):
            muon_step(weight, gradient, velocity, self.recipe.rate_at(self.step))
            copied.detach().copy_(weight.detach())
        self.step += 1
        return loss.detach()
