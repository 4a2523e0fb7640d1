"""`scoreprior train`: from a folder of photos to a folder that `load_prior` opens."""

import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from scoreprior.hardware import choose_device
from scoreprior.images.reading import image_files, read
from scoreprior.images.rendering import plain, to_depth
from scoreprior.priors.storage import CONFIG, WEIGHTS, save_prior
from scoreprior.training.loop import Trainer
from scoreprior.training.recipe import Recipe
from scoreprior.training.simulate import SIZE

CHECKPOINT = "checkpoint.safetensors"
SECONDS_BETWEEN_CHECKPOINTS = 60


def train(source: Path, target: Path, recipe: Recipe, device: str | None) -> None:
    """Train on every image under `source`, carrying on from the checkpoint in `target` if any."""
    trainer, checkpoint = Trainer(recipe, choose_device(device)), target / CHECKPOINT
    if checkpoint.exists():
        trainer.resume(checkpoint)
    elif (target / CONFIG).exists() or (target / WEIGHTS).exists():
        raise ValueError(f"{target} already holds a prior; choose another folder")
    photos = [_photo(path) for path in image_files(source, recursive=True)]
    trainer.save(checkpoint)
    saved = time.monotonic()
    with tqdm(total=recipe.steps, initial=trainer.step, unit="step", smoothing=0.02) as bar:
        for loss in trainer.run(photos):
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            bar.update(trainer.step - bar.n)
            if time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
                trainer.save(checkpoint)
                saved = time.monotonic()
    save_prior(trainer.net, target, asdict(recipe) | {"photos": len(photos)})
    checkpoint.unlink()


def _photo(path: Path) -> Tensor:
    page = plain(read(path).pages[0])
    if min(page.pixels.shape[:2]) < SIZE // 3:
        raise ValueError(f"{path} is too small to train on: each side needs {SIZE // 3} pixels")
    pixels = to_depth(page.pixels[..., :3], np.uint8)
    return torch.tensor(pixels).permute(2, 0, 1).expand(3, -1, -1).contiguous()
