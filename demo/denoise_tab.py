"""Compare a picture with its denoised self, the visible window first, and download all of it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scoreprior_demo import cache, charts, held, markup, sources, viewer, views
from scoreprior_demo.held import Finished, Held, Strength
from scoreprior_demo.layout import MEAN, STRONGEST
from scoreprior_demo.page import Offer
from scoreprior_demo.screen import Inputs, Screen
from scoreprior_demo.sources import Layer, Source
from scoreprior_demo.trials import TRIALS
from scoreprior_demo.viewer import Patch, Viewer, Window

from scoreprior.course import examples
from scoreprior.io.files import default_target
from scoreprior.io.picture import Picture

LITTLE = 0.005  # of the range from black to white: the rms of a change that can hardly be seen


class Scene(NamedTuple):
    """What the visitor is looking at."""

    source: Source
    picture: Picture
    page: int
    channel: int
    layer: Layer
    viewer: Viewer
    side: str


class Part(NamedTuple):
    """A denoised window."""

    window: Window
    image: np.ndarray
    std: Callable[[], np.ndarray]


def draw(offer: Offer, screen: Screen, inputs: Inputs) -> None:
    if not (source := sources.chosen(screen, inputs["source"], offer)):
        return
    picture = sources.picture_of(screen, source)
    layers = sources.layers_in(picture)
    number, channel = layers[min(max(inputs.get("layer", 1), 1), len(layers)) - 1]
    screen.slots["pages"] = _pager(source, len(layers))
    layer = sources.layer_of(screen, picture, number, channel)
    view = Viewer(layer, inputs["zoom"], inputs)
    scene = Scene(source, picture, number, channel, layer, view, inputs["side"])
    screen.slots["overview"] = "" if view.shows_most else viewer.overview(layer, view.window)

    kept: Held = screen.result("Denoising…", held.hold, picture, weight=held.weight(picture))
    if inputs["result"] != MEAN:
        _draw_trial(screen, scene, inputs["result"])
        _draw_noise(screen, scene, kept)
        return

    # Tasks are worked on in the order in which they are asked for.
    coloured = any(page.colours == "RGB" for page in picture.pages)
    strength = inputs["brightness"], inputs["colour" if coloured else "brightness"]
    shown = kept
    if kept.covers(number, view.window, strength):
        screen.drop(held.draft)
    else:
        passes = max(strength[0], 1), max(strength[1], 1)
        shown = screen.task(held.draft, kept, number, view.window, passes).latest
        screen.task(held.cover, kept, number, view.window, passes)
    _draw_noise(screen, scene, kept)
    _draw_mean(screen, scene, kept, shown, strength)


def _draw_mean(
    screen: Screen, scene: Scene, kept: Held, shown: Held | None, strength: Strength
) -> None:
    """`shown` has the window, if anything does yet. It is `kept`, or else a draft."""
    window, slots = scene.viewer.window, screen.slots
    slots["code"] = _code_for_mean(scene.source, strength)
    place = (scene.page, window) if shown is kept else (0, Window.over(window.size))
    progress = _finishing(screen, scene, kept, strength)
    if isinstance(progress, Finished):  # from here on, the view is cut from the download itself
        after = held.cropped(progress.picture.pages[scene.page], window)
        slots["download"] = markup.download("Download", cache.address(progress.path))
        slots["status"] = markup.status(f"Denoised {_described(scene)}.")
    else:
        after = shown.window(*place, strength) if shown else None
        slots["download"] = markup.download("The download is not ready yet")
        state = "done" if shown is kept else "a draft"
        doing = f"This window is {state}. Finishing" if shown else "Denoising this window of"
        slots["status"] = markup.status(f"{doing} {_described(scene)}…", True, progress)
    if shown is None or after is None:
        _draw_view(screen, scene, None)
        return

    image = examples.images_in(after)[scene.channel]
    std = partial(shown.std, *place, strength, scene.channel)
    _draw_view(screen, scene, Part(window, image, std))
    slots["offer"] = _offer(scene.layer, window, image, strength)


def _finishing(
    screen: Screen, scene: Scene, kept: Held, strength: Strength
) -> float | Finished | None:
    name = default_target(scene.source.path, scene.picture).name
    weight = held.further_weight(scene.picture, strength)
    progress = screen.task(held.finish, kept, strength, name, weight=weight).latest
    if isinstance(progress, Finished) and not progress.path.exists():  # it has expired
        screen.drop(held.finish)
        return _finishing(screen, scene, kept, strength)
    return progress


def _draw_trial(screen: Screen, scene: Scene, name: str) -> None:
    trial, slots = TRIALS[name], screen.slots
    window = scene.viewer.window.middle(trial.side)
    image = f"image = {scene.source.code(scene.page, scene.channel)}{window.code}"
    slots["code"] = scene.source.snippet(image, f"denoised = {trial.code}")
    slots["offer"] = ""
    task = screen.task(trial.steps, scene.layer.image, window)
    if not task.ended:
        slots["status"] = markup.status(trial.doing, busy=True)
        slots["download"] = markup.download("The download is not ready yet")
        _draw_view(screen, scene, None)
        return

    values, std = task.latest
    values = views.in_type(values, scene.layer.image.dtype)
    _draw_view(screen, scene, Part(window, values, lambda: std))
    stem = f"{scene.source.path.stem}_{name.lower().replace(' ', '_')}"
    path = views.saved(values, stem, held.cropped(scene.layer.page, window))
    slots["download"] = markup.download("Download this part", cache.address(path))
    size = f"{window.size[1]} by {window.size[0]} pixels"
    slots["status"] = markup.status(f"{trial.meaning}. It covers {size}, at full strength.")


def _draw_view(screen: Screen, scene: Scene, part: Part | None) -> None:
    layer, view = scene.layer, scene.viewer

    def patch(values: np.ndarray, window: Window) -> Patch:
        return Patch(views.levels(values, layer.limits, held.cropped(layer.page, window)), window)

    after, title, legend = None, scene.side, ""
    if part is None:
        title = "Still noisy: denoising…"
    elif scene.side == "Denoised":
        after = patch(part.image, part.window)
    elif scene.side == "Removed":
        address, legend = views.signed(_removed(layer, part.window, part.image), "removed")
        after = Patch(address, part.window)
    else:
        address, legend = views.heat(part.std(), "posterior std")
        after = Patch(address, part.window)
    before = patch(layer.image[view.window], view.window)
    screen.slots["view"] = view.html(before, after, title, legend)


def _draw_noise(screen: Screen, scene: Scene, kept: Held) -> None:
    summary = screen.task(held.noise_in, kept, scene.page, scene.channel).latest
    if summary is None:
        return
    names = ["red", "green", "blue"] if len(summary.curves) == 3 else ["grey"]
    curves = dict(zip(names, summary.curves, strict=True))
    screen.slots["curve"] = charts.chart("Inferred noise", "brightness", "std", curves, True)
    screen.slots["spectrum"] = views.spectrum("Its spectrum", summary.spectrum)


def _removed(layer: Layer, window: Window, image: np.ndarray) -> np.ndarray:
    before, after = (np.ma.getdata(x) for x in (layer.image[window], image))
    return np.nan_to_num(np.subtract(before, after, dtype=np.result_type(before, np.float32)))


def _offer(layer: Layer, window: Window, image: np.ndarray, strength: Strength) -> str:
    if not 1 <= min(strength) < STRONGEST:
        return ""
    if _removed(layer, window, image).std() > LITTLE * np.ptp(layer.limits):
        return ""
    return markup.note(
        "Almost nothing was removed here. If you can still see noise, raise the strength above 1, "
        "which takes a new pass, or try ScoreDVI."
    )


def _pager(source: Source, count: int) -> str:
    if count == 1:
        return ""
    # The source makes the HTML new for each picture, so that the slider starts again.
    return (
        f'<label class="pages" data-source="{hash(source)}">Page'
        f'<input type="range" min="1" max="{count}" value="1" data-input="layer"></label>'
    )


def _described(scene: Scene) -> str:
    height, width = scene.layer.image.shape[:2]
    facts = [f"{width} by {height} pixels"]
    if (pages := len(scene.picture.pages)) > 1:
        facts.append(f"page {scene.page + 1} of {pages}")
    if (channels := sources.channels_in(scene.picture.pages[scene.page])) > 1:
        facts.append(f"channel {scene.channel + 1} of {channels}")
    if scene.layer.image.dtype != np.uint8:
        facts.append("shown from {:.4g} to {:.4g}".format(*scene.layer.limits))
    return f"{scene.source.name}: {', '.join(facts)}"


def _code_for_mean(source: Source, strength: Strength) -> str:
    value = strength[0] if strength[0] == strength[1] else strength
    option = f", strength={value}" * (value != 1)
    if isinstance(source.origin, Path):
        return source.snippet(f"sp.denoise_file({source.name!r}{option}, overwrite=True)")
    return source.snippet(f"denoised = sp.denoise({source.code()}{option}).image")
