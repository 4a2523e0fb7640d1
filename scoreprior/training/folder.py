"""`scoreprior train`: from a folder of images to a folder that `load_prior` opens."""

import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from scoreprior.hardware import choose_device
from scoreprior.images.reading import image_files, read
from scoreprior.images.rendering import plain, to_depth
from scoreprior.priors.storage import occupied
from scoreprior.training.loop import Task, Trainer
from scoreprior.training.views import SIZE

CHECKPOINT = "checkpoint.safetensors"
SECONDS_BETWEEN_CHECKPOINTS = 60


def check_target(target: Path) -> None:
    if occupied(target) and not (target / CHECKPOINT).exists():
        raise ValueError(f"{target} already holds a prior; choose another folder")


def train(task: Task, target: Path, device: str | None) -> None:
    """Train and save, carrying on from the checkpoint in `target` if there is one."""
    trainer, checkpoint = Trainer(task, choose_device(device)), target / CHECKPOINT
    if checkpoint.exists():
        trainer.resume(checkpoint)
    trainer.save(checkpoint)
    saved = time.monotonic()
    with tqdm(total=task.recipe.steps, initial=trainer.step, unit="step", smoothing=0.02) as bar:
        for loss in trainer.run():
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            bar.update(trainer.step - bar.n)
            if time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
                trainer.save(checkpoint)
                saved = time.monotonic()
    task.finished(trainer.net).save_pretrained(target)
    checkpoint.unlink()


def clean_photos(source: Path) -> list[Tensor]:
    """Every image under `source`, as (3, H, W) uint8."""
    return [_photo(path) for path in image_files(source, recursive=True)]


def _photo(path: Path) -> Tensor:
    page = plain(read(path).pages[0])
    if min(page.pixels.shape[:2]) < SIZE // 3:
        raise ValueError(f"{path} is too small to train on: each side needs {SIZE // 3} pixels")
    pixels = to_depth(page.pixels[..., :3], np.uint8)
    return torch.tensor(pixels).permute(2, 0, 1).expand(3, -1, -1).contiguous()
