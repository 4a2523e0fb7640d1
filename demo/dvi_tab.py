"""Watch ScoreDVI converge on a region of a picture."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import gradio as gr
import numpy as np
from PIL import Image
from scoreprior_demo import page, views, work
from scoreprior_demo.cache import KEEP_SECONDS, saved
from scoreprior_demo.examples import Examples
from scoreprior_demo.page import HEAVY, LIGHT, PICTURE

import scoreprior as sp
from scoreprior.io.picture import Page
from scoreprior.io.rendering import plain

# Each method's class, the side of its region, and its components.
METHODS = {
    "Fast": ("ScoreDVI", 256, ["the prior", "from afar", "told the noise", "similar pixels"]),
    "As published (slow)": ("PaperScoreDVI", 64, ["view 1", "view 2", "view 3"]),
}
FUSIONS = {"Pixel-wise": "pixel", "Image-wise": "image"}
TERMS = ["L1 likelihood", "L2 image", "L3 precision", "L4 assignment", "L5 weights"]
INTRODUCTION = """
ScoreDVI infers the clean image, the noise, and which of several priors to trust at each pixel, by
lowering the sum of five terms. Choose an image, click the part to work on, and press Run.
"""
SNIPPET = """\
import scoreprior as sp

for state in sp.{kind}(fusion={fusion!r}).iterate(image[{rows.start}:{rows.stop}, \
{columns.start}:{columns.stop}]):
    print(state.step, state.terms)  # also .mean, .variance, .weights and .noise"""


class Source(NamedTuple):
    page: Page
    small: Image.Image
    limits: tuple[float, float]


def build(examples: Examples) -> None:
    gr.Markdown(INTRODUCTION)
    source, place = gr.State(time_to_live=KEEP_SECONDS), gr.State((0.5, 0.5))
    with gr.Row():
        with gr.Column(min_width=300):
            upload = page.upload_box(examples, "dvi-upload")
            method = gr.Radio(list(METHODS), value="Fast", label="Optimiser")
            fusion = gr.Radio(list(FUSIONS), value="Pixel-wise", label="Fusion")
        with gr.Column(min_width=300):
            overview = gr.Image(
                label="Click to pick the region",
                elem_id="region",
                height=330,
                **PICTURE | {"buttons": []},
            )
            with gr.Row():
                run, stop = gr.Button("Run", variant="primary"), gr.Button("Stop", elem_id="stop")
    status = gr.HTML(elem_id="dvi-status", padding=False)
    crisp = {"elem_classes": "crisp", "min_width": 150, **PICTURE}
    with gr.Row():
        noisy = gr.Image(label="Noisy", **crisp)
        mean = gr.Image(label="Mean", elem_id="mean", **crisp)
        with gr.Column(min_width=150):
            std, std_scale = gr.Image(label="Uncertainty", **crisp), gr.HTML(padding=False)
        with gr.Column(min_width=150):
            noise, noise_scale = gr.Image(label="Inferred noise", **crisp), gr.HTML(padding=False)
    with gr.Row():
        with gr.Column(min_width=300):
            weights = gr.Image(label="Mixing weights", elem_id="weights", **crisp)
            shares = gr.HTML(padding=False)
        terms = page.chart(
            "Terms of the negative ELBO",
            "step",
            "change, nats per value",
            min_width=300,
            elem_id="terms",
        )
    code = page.footer(
        {
            "08_score_priors": "Score priors",
            "09_elbo": "The ELBO",
            "10_scoredvi": "ScoreDVI on a photo",
        }
    )

    drawn, captions = [noisy, mean, std, noise, weights, terms], [std_scale, noise_scale, shares]

    def load(name: str | None) -> dict[Any, Any]:
        cleared = dict.fromkeys([source, *drawn]) | dict.fromkeys([status, *captions], "")
        if name is None:
            return cleared
        with page.explained(name) as alert:
            first = plain(page.opened(name).pages[0])
        if alert:
            return cleared | {status: alert[0]}
        limits = views.display_range(first.pixels)
        small = views.reduced(views.shown(first, *limits))
        return cleared | {source: Source(first, small, limits), place: (0.5, 0.5)}

    def outline(image: Source | None, at: tuple[float, float], choice: str) -> Image.Image | None:
        if image is None:
            return None
        rows, columns = work.window(image.page, METHODS[choice][1], *at)
        box = columns.start, rows.start, columns.stop, rows.stop
        return views.boxed(image.small, box, image.page.pixels.shape[1])

    def pick(image: Source | None, click: gr.SelectData) -> tuple[float, float]:
        width, height = image.small.size if image else (1, 1)
        return click.index[0] / width, click.index[1] / height

    def infer(
        image: Source | None, at: tuple[float, float], choice: str, fused: str
    ) -> Iterator[dict[Any, Any]]:
        if image is None:
            yield {status: "Choose an image first."}
            return
        kind, side, components = METHODS[choice]
        rows, columns = work.window(image.page, side, *at)
        y, settings = image.page.groups()[0][rows, columns], FUSIONS[fused]
        region = f"{y.shape[1]} by {y.shape[0]} pixels, so as to take under a minute"
        yield {
            status: f"Starting on {region}…",
            noisy: views.levels(y, *image.limits),
            code: SNIPPET.format(kind=kind, fusion=settings, rows=rows, columns=columns),
        }
        with page.explained() as alert:
            for state in work.infer(y, getattr(sp, kind)(fusion=settings)):
                doubt, grain = views.heat(np.sqrt(state["variance"])), views.heat(state["noise"])
                history = np.array([list(step.values()) for step in state["terms"]])
                done = f"{len(history)} steps in {state['seconds']:.1f} s"
                history -= history[0].copy()
                verb = "Working:" if "last" not in state else "Finished"
                if "last" in state and state["seconds"] > work.MOST_SECONDS:
                    verb = "Out of time after"
                yield {
                    mean: saved(views.levels(state["mean"], *image.limits)),
                    std: saved(doubt[0]),
                    std_scale: views.legend(doubt[1], "std"),
                    noise: saved(grain[0]),
                    noise_scale: views.legend(grain[1], "std"),
                    weights: saved(views.levels(np.hstack(state["weights"])[..., None], 0, 0.7)),
                    shares: _shares(components, state["weights"]),
                    terms: page.curves(
                        1 + np.arange(len(history)), dict(zip(TERMS, history.T, strict=True))
                    ),
                    status: f"{verb} {done}, on {region}.",
                }
        if alert:
            yield {status: alert[0]}

    outputs = [status, *drawn, *captions, code]
    running = run.click(
        infer, [source, place, method, fusion], outputs, show_progress="hidden", **HEAVY
    )
    page.stops(stop, running, status)
    redraw = {"fn": outline, "inputs": [source, place, method], "outputs": overview, **LIGHT}
    upload.change(load, upload, [source, place, *outputs], cancels=running, **LIGHT).then(**redraw)
    overview.select(pick, source, place, **LIGHT).then(**redraw)
    method.change(**redraw)


def _shares(components: list[str], weights: np.ndarray) -> str:
    parts = (f"{name} {w.mean():.0%}" for name, w in zip(components, weights, strict=True))
    return "Left to right, with white for 70% or more: " + ", ".join(parts)
