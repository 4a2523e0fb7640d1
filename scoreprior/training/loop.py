"""The training loop: an iterator, so that progress bars and checkpoints live in the caller."""

import copy
import math
import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from scoreprior.images.devices import placed
from scoreprior.io.atomic import atomic_write
from scoreprior.priors.storage import Stored
from scoreprior.training.muon import muon_step
from scoreprior.training.recipe import Recipe

STEPS_PER_ROUND = 25
MIN_STEPS_TO_COMPILE = 50_000
Batch = tuple[Tensor, ...]


class Task(Dataset[Batch], ABC):
    """What to learn. Item i is round i's data, from i and the seed alone, so runs can resume."""

    recipe: Recipe
    record: dict[str, Any]
    """All the settings: they are saved with the net, and must match for a run to resume."""

    simulated = False
    """Whether items are slow to make, so that a GPU needs other processes to feed it. Every step
    must then be alike, in the shapes of its batch and in its loss, so that it can be compiled."""

    memory = 1
    """How many rounds' items a round draws on."""

    def prepared(self, item: Batch) -> Batch:
        """The work on an item that is best done on the device."""
        return item

    @abstractmethod
    def batches(self, index: int, recent: Sequence[Batch]) -> Iterator[Batch]:
        """Round `index`'s batches, from the latest items, which are on the device."""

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
            self.net = placed(task.new_net(), device, torch.float32)
        self.velocities = [torch.zeros_like(weight) for weight in self.net.parameters()]

    def run(self) -> Iterator[float]:
        """Train to the recipe's end, yielding the mean loss of each round of steps."""
        task, recipe, device = self.task, self.recipe, self.device
        use_workers, cuda = task.simulated and device.type != "cpu", device.type == "cuda"
        first = math.ceil(self.step / STEPS_PER_ROUND)
        rounds = range(max(0, first + 1 - task.memory), math.ceil(recipe.steps / STEPS_PER_ROUND))
        items = DataLoader(
            task,
            batch_size=None,
            generator=torch.Generator(),  # or it would draw a number from the caller's
            sampler=rounds,
            num_workers=min(16, (os.cpu_count() or 1) - 1) if use_workers else 0,
            pin_memory=use_workers and cuda,
        )
        working = placed(copy.deepcopy(self.net), device)  # in the device's fastest precision
        loss_of = task.loss
        if task.simulated and cuda and recipe.steps > MIN_STEPS_TO_COMPILE:
            loss_of = torch.compile(task.loss, mode="reduce-overhead")  # as CUDA graphs
        recent: deque[Batch] = deque(maxlen=task.memory)
        for index, item in zip(rounds, items, strict=True):
            recent.append(task.prepared(tuple(x.to(device, non_blocking=cuda) for x in item)))
            if index < first:  # a resumed run first makes again what it had in memory
                continue
            losses = []
            for batch in islice(task.batches(index, recent), recipe.steps - self.step):
                losses.append(self._update(working, loss_of, batch))
                self.step += 1
            loss = float(torch.stack(losses).mean())
            if not math.isfinite(loss):
                raise ValueError(f"training diverged by step {self.step}; lower the rate")
            yield loss

    def save(self, path: Path) -> None:
        """Write a checkpoint."""
        tensors = {name: tensor.contiguous().cpu() for name, tensor in self._state().items()}
        notes = {"recipe": repr(self.task.record), "step": str(self.step)}
        with atomic_write(path) as scratch:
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
    def _update(self, working: Any, loss_of: Callable[..., Tensor], batch: Batch) -> Tensor:
        """One step on the float32 weights, from the gradients of their working copy."""
        loss = loss_of(working, batch, 0 if self.task.simulated else self.step)
        weights, copies = list(self.net.parameters()), list(working.parameters())
        gradients = torch.autograd.grad(loss, copies)
        muon_step(weights, gradients, self.velocities, self.recipe.rate_at(self.step))
        with torch.no_grad():
            torch._foreach_copy_(copies, weights)
        return loss.detach().clone()  # a CUDA graph writes the next loss to the same memory
