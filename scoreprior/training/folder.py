"""`scoreprior train`: from a folder of images to a folder that `load_prior` opens."""

import time
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor
from tqdm import tqdm

from scoreprior.images.devices import choose_device
from scoreprior.io.folders import image_files
from scoreprior.io.picture import Page
from scoreprior.io.reading import read
from scoreprior.io.rendering import has_white, is_almost_black, plain, to_depth
from scoreprior.priors.storage import holds_model
from scoreprior.training.loop import Task, Trainer
from scoreprior.training.simulation.photos import SIZE

CHECKPOINT = "checkpoint.safetensors"
SECONDS_BETWEEN_CHECKPOINTS = 60


def check_target(target: Path) -> None:
    if holds_model(target) and not (target / CHECKPOINT).exists():
        raise ValueError(f"{target} already holds a prior; choose another folder")


def train(task: Task, target: Path, device: str | None) -> None:
    """Train and save, carrying on from the checkpoint in `target` if there is one."""
    trainer, checkpoint = Trainer(task, choose_device(device)), target / CHECKPOINT
    if checkpoint.exists():
        try:
            trainer.resume(checkpoint)
        except SafetensorError as error:
            raise ValueError(f"{checkpoint} is damaged; delete it to start again") from error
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
    """Every page of every image under `source`, as (3, H, W) uint8."""
    paths = image_files(source, recursive=True)
    return [_photo(path, plain(page)) for path in paths for page in read(path).pages]


def _photo(path: Path, page: Page) -> Tensor:
    pixels = page.groups()[0]
    if min(pixels.shape[:2]) < SIZE // 3:
        raise ValueError(f"{path} is too small to train on: each side needs {SIZE // 3} pixels")
    if not np.isfinite(pixels).all():
        raise ValueError(f"{path} holds NaN or infinity; crop those parts off to train on it")
    if pixels.dtype != np.uint8 and (not has_white(pixels) or is_almost_black(pixels)):
        # The type does not say what white is, as with 12 bits in 16, so the picture must.
        above_black = pixels.astype(np.float64) - min(pixels.min(), 0)
        pixels = above_black / (above_black.max() or 1)
    return torch.tensor(to_depth(pixels, np.uint8)).permute(2, 0, 1).expand(3, -1, -1).contiguous()
