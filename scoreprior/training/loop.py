"""The training loop: an iterator, so that progress bars and checkpoints live in the caller."""

import copy
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from scoreprior.atomic import replacing
from scoreprior.hardware import fast_dtype
from scoreprior.priors.storage import Stored
from scoreprior.training.muon import muon_step
from scoreprior.training.recipe import Recipe

STEPS_A_ROUND = 25
Batch = tuple[Tensor, ...]


class Task(Dataset[list[Batch]], ABC):
    """What to learn. Item i is round i's batches, from i and the seed alone, so runs can resume."""

    recipe: Recipe
    record: dict[str, Any]
    """All the settings: they are saved with the net, and must match for a run to resume."""

    simulated = False
    """Whether batches are slow to make, so that a GPU needs other processes to feed it."""

    @abstractmethod
    def new_net(self) -> Any: ...

    @abstractmethod
    def loss(self, net: Any, batch: Batch, step: int) -> Tensor: ...

    @abstractmethod
    def finished(self, net: Any) -> Stored: ...


class Trainer:
    """A run's state: float32 weights, their velocities, and the steps done."""

    def __init__(self, task: Task, device: torch.device) -> None:
        self.task, self.recipe, self.device, self.step = task, task.recipe, device, 0
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(self.recipe.seed)
            self.net = task.new_net().placed(device, torch.float32)
        self.velocities = [torch.zeros_like(weight) for weight in self.net.parameters()]

    def run(self) -> Iterator[float]:
        """Train to the recipe's end, yielding the mean loss of each round of steps."""
        recipe, fed = self.recipe, self.task.simulated and self.device.type != "cpu"
        rounds = DataLoader(
            self.task,
            batch_size=None,
            generator=torch.Generator(),  # or it would draw a number from the caller's
            sampler=range(
                math.ceil(self.step / STEPS_A_ROUND), math.ceil(recipe.steps / STEPS_A_ROUND)
            ),
            num_workers=min(16, (os.cpu_count() or 1) - 1) if fed else 0,
        )
        fast = copy.deepcopy(self.net).placed(self.device, fast_dtype(self.device))
        for batches in rounds:
            losses = [self._learn(fast, batch) for batch in batches[: recipe.steps - self.step]]
            loss = float(torch.stack(losses).mean())
            if not math.isfinite(loss):
                raise ValueError(f"training diverged by step {self.step}; lower the rate")
            yield loss

    def save(self, path: Path) -> None:
        """Write a checkpoint."""
        tensors = {name: tensor.contiguous().cpu() for name, tensor in self._state().items()}
        notes = {"recipe": repr(self.task.record), "step": str(self.step)}
        with replacing(path) as scratch:
            safetensors.torch.save_file(tensors, scratch, notes)

    def resume(self, path: Path) -> None:
        """Carry on from a checkpoint of the same recipe."""
        with safetensors.safe_open(path, "pt") as file:
            notes = file.metadata()
            if notes["recipe"] != repr(self.task.record):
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

    @torch.enable_grad()
    def _learn(self, fast: Any, batch: Batch) -> Tensor:
        loss = self.task.loss(fast, tuple(part.to(self.device) for part in batch), self.step)
        working = list(fast.parameters())
        gradients = torch.autograd.grad(loss, working)
        for weight, gradient, velocity, copied in zip(
            self.net.parameters(), gradients, self.velocities, working, strict=True
        ):
            muon_step(weight, gradient, velocity, self.recipe.rate_at(self.step))
            copied.detach().copy_(weight.detach())
        self.step += 1
        return loss.detach()
