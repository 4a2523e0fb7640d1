"""fit_score(): from noisy files or arrays to a learned score."""

import copy
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from scoreprior.images.arrays import Canvas, ChannelAxis
from scoreprior.images.devices import choose_device
from scoreprior.io.folders import originals
from scoreprior.io.reading import read
from scoreprior.noise import NoiseModel
from scoreprior.priors.bundled.score import Score
from scoreprior.scores.losses import AR_DAE
from scoreprior.scores.task import ScoreTask
from scoreprior.training.loop import Trainer
from scoreprior.training.recipe import score_recipe


def fit_score(
    images: Any,
    *,
    noise: NoiseModel,
    loss: str = AR_DAE,
    steps: int | None = None,
    channel_axis: ChannelAxis = "auto",
    seed: int = 0,
    device: str | torch.device | None = None,
) -> Score:
    """Learn grad log p(y) from noisy images alone, starting from random weights.

    Args:
        images: A folder, a file, an array or a tensor, or a list of them. All have the same noise.
        noise: That noise, with parameters in the images' own units.
        loss: "ar-dae", or one of the baselines "noisier2noise" and "neighbor2neighbor".
        steps: None is up to 3,600, and fewer for few pixels, which the net would learn by heart.
        channel_axis: As for `denoise`.
        seed: Of all random choices.
        device: None picks CUDA, MPS or the CPU.
    """
    task = score_task(images, noise, loss, channel_axis, steps=steps, seed=seed)
    with tqdm(total=task.recipe.steps, unit="step", leave=False, disable=None) as bar:
        for step, score in learning(task, device):  # noqa: B007
            bar.update(step - bar.n)
    return score


@torch.inference_mode(False)
def learning(
    task: ScoreTask, device: str | torch.device | None = None
) -> Iterator[tuple[int, Score]]:
    """The steps done and the score so far, after each round of steps."""
    trainer = Trainer(task, choose_device(device))
    for _ in trainer.run():
        yield trainer.step, task.finished(copy.deepcopy(trainer.net).requires_grad_(False))


def score_task(
    images: Any,
    noise: NoiseModel,
    loss: str = AR_DAE,
    channel_axis: ChannelAxis = "auto",
    **settings: Any,
) -> ScoreTask:
    """`settings` are those of a Recipe. Any that is None or left out suits itself to the images."""
    tensors = list(_tensors(images, channel_axis))
    if not tensors:
        raise ValueError("there are no images to learn from")
    pixels = sum(image[0].numel() for image in tensors)
    return ScoreTask(tensors, noise, loss, score_recipe(pixels, **settings))


def _tensors(images: Any, channel_axis: ChannelAxis) -> Iterator[Tensor]:
    """Each (C, H, W) image, in its own units."""
    if isinstance(images, str | os.PathLike):
        path = Path(images)
        for file in originals(path, recursive=True) if path.is_dir() else [path]:
            for page in read(file).pages:
                for group in page.groups():
                    yield from _tensors(group, -1)
    elif isinstance(images, Sequence | Iterator):
        for image in images:
            yield from _tensors(image, channel_axis)
    else:
        canvas = Canvas(images, channel_axis)
        yield from canvas.batch * canvas.scale + canvas.offset
