"""Watch ScoreDVI converge on a region of a picture."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scoreprior_demo import charts, markup, sources, viewer, views
from scoreprior_demo.machine import on_gpu
from scoreprior_demo.page import Offer
from scoreprior_demo.screen import Inputs, Screen, Task
from scoreprior_demo.sources import Layer
from scoreprior_demo.viewer import Window

import scoreprior as sp


class Optimiser(NamedTuple):
    kind: type
    side: int
    gpu_seconds: int
    spectrum: str  # its caption


OPTIMISERS = {
    "ScoreDVI": Optimiser(sp.ScoreDVI, 256, 10, "Inferred spectrum"),
    "PaperScoreDVI": Optimiser(sp.PaperScoreDVI, 64, 30, "Spectrum: assumed white"),
}


class Progress(NamedTuple):
    """A state's maps, which unlike the state can leave a GPU call."""

    mean: np.ndarray
    variance: np.ndarray
    noise: np.ndarray
    weights: np.ndarray
    spectrum: np.ndarray
    objectives: list[float]
    finished: bool = False


def draw(offer: Offer, screen: Screen, inputs: Inputs) -> None:
    if not (source := sources.chosen(screen, inputs["source"], offer)):
        return
    layer = sources.layer_of(screen, sources.picture_of(screen, source))
    name, fusion, slots = inputs["optimiser"], inputs["fusion"], screen.slots
    optimiser = OPTIMISERS[name]
    window = Window.around(layer.image.shape, (optimiser.side,) * 2, inputs)
    region = f"{window.size[1]} by {window.size[0]} pixels"
    slots["overview"] = viewer.overview(layer, window)
    slots["noisy"] = markup.figure("Noisy", views.levels(layer.image[window], layer.limits))
    slots["status"] = markup.status(f"Press Run to work on these {region} of {source.name}.")
    slots |= {
        slot: markup.absent(slot.title(), "Nothing yet")
        for slot in ("mean", "spectrum", "objective")
    }
    slots["maps"], steps = "", None
    if task := screen.run(inputs, _inferring, layer.image, window, optimiser, fusion):
        slots["status"] = _status(task, region)
        if progress := task.latest:
            slots |= _figures(progress, layer, optimiser)
            steps = len(progress.objectives) if task.ended and not progress.finished else None
    slots["code"] = source.snippet(
        f"image = {source.code()}{window.code}",
        f"for state in sp.{name}(fusion={fusion!r}).iterate(image, channel_axis=-1):",
        "    print(state.step, state.objective)  # also .variance, .noise, .spectrum and .weights",
        *([f"    if state.step == {steps}:", "        break"] if steps else []),
        "denoised = state.mean",
    )


def _inferring(
    image: np.ndarray, window: Window, optimiser: Optimiser, fusion: str
) -> Iterator[Progress]:
    return _infer(image[window], optimiser, fusion)


@on_gpu(lambda image, optimiser, fusion: optimiser.gpu_seconds)
def _infer(image: np.ndarray, optimiser: Optimiser, fusion: str) -> Iterator[Progress]:
    objectives: list[float] = []
    for state in optimiser.kind(fusion=fusion).iterate(image, channel_axis=-1):
        objectives = [*objectives, state.objective]
        maps = state.mean, state.variance, state.noise, state.weights, state.spectrum
        yield Progress(*maps, objectives)
    yield Progress(*maps, objectives, finished=True)


def _status(task: Task, region: str) -> str:
    count = len(task.latest.objectives) if task.latest else 0
    steps = f"{count} step" + "s" * (count != 1)
    if not task.ended:
        return markup.status(f"Working on {region}: {steps} so far…", busy=True)
    if task.latest and task.latest.finished:
        why = " The start already explains this noise, so no sweep followed." * (count == 1)
        return markup.status(f"Finished after {steps}, on {region}.{why}")
    verb = "Stopped" if task.stopped else "Out of time"
    return markup.status(f"{verb} after {steps}, on {region}.")


def _figures(progress: Progress, layer: Layer, optimiser: Optimiser) -> dict[str, str]:
    maps = [
        markup.figure("Uncertainty", *views.heat(np.sqrt(progress.variance), "std")),
        markup.figure("Inferred noise", *views.heat(progress.noise, "std")),
    ]
    scale = 0, min(1, 3 / len(progress.weights))
    for number, weight in enumerate(progress.weights, 1):
        caption = f"Prior {number}: {weight.mean():.0%}"
        maps.append(markup.figure(caption, *views.heat(weight[..., None], "weight", scale)))
    curve = 1 + np.arange(len(progress.objectives)), progress.objectives
    return {
        "mean": markup.figure("Mean", views.levels(progress.mean, layer.limits)),
        "spectrum": views.spectrum(optimiser.spectrum, progress.spectrum),
        "objective": charts.chart("Objective", "step", "nats per value", {"objective": curve}),
        "maps": "".join(maps),
    }
