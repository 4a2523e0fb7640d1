"""Add a noise to a picture, and take it off again by both routes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scoreprior_demo import markup, sources, views
from scoreprior_demo.machine import DEVICE, ZERO_GPU, on_cpu, on_gpu
from scoreprior_demo.models import CHOICES, Choice
from scoreprior_demo.page import Offer
from scoreprior_demo.screen import Inputs, Screen, Task
from scoreprior_demo.wording import in_words
from torch import Tensor

import scoreprior as sp
from scoreprior import course
from scoreprior.cli.evaluate import psnr
from scoreprior.course import examples
from scoreprior.noise.kernels import PAPER
from scoreprior.priors.sources import NAMES
from scoreprior.scores.fitting import learning, score_task

GUESSES = (
    "It can name Gaussian, Gamma, Poisson and Rayleigh noise, and Poisson plus Gaussian. "
    "Any other noise, such as Rician or Nakagami, it takes for the nearest of those."
)
STEPS, GPU_SECONDS = 600, 20


@dataclass(frozen=True, eq=False)
class Scene:
    """The pictures are (3, H, W) tensors on 0..255."""

    clean: Tensor
    noisy: Tensor
    pretrained: Tensor
    score: Tensor | None
    guess: sp.NoiseModel


class Learned(NamedTuple):
    """Arrays, since a tensor would leave a GPU call through shared memory."""

    image: np.ndarray
    score: np.ndarray
    steps: int = 0


def draw(offer: Offer, screen: Screen, inputs: Inputs) -> None:
    if not (source := sources.chosen(screen, inputs["source"], offer)):
        return
    choice, slots = CHOICES[inputs["model"]], screen.slots
    numbers = inputs[choice.family.name], inputs["slope"], inputs["added"]
    model = choice.model(*numbers)
    image = sources.layer_of(screen, sources.picture_of(screen, source)).image
    scene: Scene = screen.result("Adding the noise and removing it…", _scene, image, model)

    learned: Learned | None = None
    if task := screen.run(inputs, _learning, scene, model):
        learned, slots["status"] = task.latest, _status(task)
        score = _code_for_learning(learned.steps if learned and task.ended else STEPS)
    elif name := _bundled_score(choice, numbers[0]):
        learned = screen.result("Inverting the score…", _inverted, scene, name)
        slots["status"] = markup.status(f"The bundled {name} was learned from other noisy photos.")
        score = [f"score = sp.load_prior({name!r})"]
    else:
        slots["status"] = markup.status("No bundled score fits this noise, but one can be learned.")
        score = []

    slots |= _figures(scene, learned)
    guess = f"From the noisy image alone, it looks like {in_words(scene.guess)}."
    slots["guess"] = markup.status(guess) + markup.note(GUESSES)
    slots["code"] = source.snippet(
        *([f"A = {PAPER}"] if choice.filtered else []),
        f"model = {choice.code(*numbers)}",
        f"clean = examples.square({source.code()})",
        "noisy = model.sample(clean, torch.Generator().manual_seed(0))",
        "pretrained = sp.denoise(noisy, noise=model).image",
        "guess = sp.estimate_noise(noisy)",
        *([*score, "learned = sp.denoise(noisy, prior=score).image"] if learned else []),
    )


@on_cpu
def _scene(image: np.ndarray, model: sp.NoiseModel) -> Scene:
    clean = examples.square(image)
    noisy = course.draw(model, clean)
    result = sp.denoise(noisy, noise=model, device=DEVICE)
    needs_gradients = isinstance(model, sp.PlusGaussian)  # see `on_gpu`
    score = None if ZERO_GPU and needs_gradients else result.score
    return Scene(clean, noisy, result.image, score, sp.estimate_noise(noisy, device=DEVICE))


@on_cpu
def _inverted(scene: Scene, name: str) -> Learned:
    result = sp.denoise(scene.noisy, prior=name, device=DEVICE)
    return Learned(_array(result.image), _array(result.score))


def _learning(scene: Scene, model: sp.NoiseModel) -> Iterator[Learned]:
    return _learn(scene.noisy.numpy(), model)


@on_gpu(lambda planes, model: GPU_SECONDS)
def _learn(planes: np.ndarray, model: sp.NoiseModel) -> Iterator[Learned]:
    noisy = torch.from_numpy(planes)
    for steps, score in learning(score_task(noisy, model, steps=STEPS)):
        result = sp.denoise(noisy, prior=score)
        yield Learned(_array(result.image), _array(result.score), steps)


def _bundled_score(choice: Choice, level: float) -> str | None:
    name = f"score-{choice.family.name.lower()}"
    fits = choice == Choice(choice.family) and level == choice.family.limits[2]
    return name if fits and name in NAMES else None


def _status(task: Task) -> str:
    steps = task.latest.steps if task.latest else 0
    if steps == STEPS:
        return markup.status(f"Learned in {steps} steps, from random weights and this image alone.")
    if not task.ended:
        return markup.status(f"Learning: step {steps} of {STEPS}…", True, steps / STEPS)
    verb = "Stopped" if task.stopped else "Out of time"
    return markup.status(f"{verb} after {steps} of {STEPS} steps.")


def _figures(scene: Scene, learned: Learned | None) -> dict[str, str]:
    def scored(name: str, image: np.ndarray) -> str:
        decibels = psnr(image.clip(0, 255), _array(scene.clean), 255)
        return markup.figure(f"{name}: {decibels:.1f}\N{NO-BREAK SPACE}dB", views.levels(image))

    figures = {
        "noisy": scored("Noisy", _array(scene.noisy)),
        "pretrained": scored("Pretrained", _array(scene.pretrained)),
        "learned": markup.absent("Learned", "No score yet"),
        "score": markup.absent("Score", "No score yet"),
    }
    if learned:
        figures["learned"] = scored("Learned", learned.image)
        figures["score"] = markup.figure("Learned score", *views.signed(learned.score, "s"))
    elif scene.score is not None:
        figures["score"] = markup.figure(
            "Pretrained score", *views.signed(_array(scene.score), "s")
        )
    return figures


def _code_for_learning(steps: int) -> list[str]:
    if steps == STEPS:
        return [f"score = sp.fit_score(noisy, noise=model, steps={STEPS})"]
    return [
        f"scores = learning(score_task(noisy, model, steps={STEPS}))",
        f"score = next(score for step, score in scores if step == {steps})",
    ]


def _array(image: Tensor) -> np.ndarray:
    return image.movedim(0, 2).numpy()
