"""Upload a picture, compare it with its denoised self, and download that at full size."""

import html
import time
from pathlib import Path
from typing import Any

import gradio as gr
from scoreprior_demo.views import WINDOW, Views

from scoreprior.atomic import replacing
from scoreprior.files import default_target, denoise_picture
from scoreprior.images.reading import read
from scoreprior.images.writing import format_for, write

MOST_PIXELS = 64_000_000
KEEP_SECONDS = 1800
ALERT = '<span role="alert" style="color: var(--error-text-color)">{}</span>'


def build() -> None:
    """Lay out the page inside the current Blocks."""
    # gr.Image would cut the upload to 8-bit RGB before we saw it.
    upload = gr.File(
        label="Noisy image",
        height=150,
        elem_id="upload",
    )
    status = gr.HTML(elem_id="status", padding=False)
    views = gr.State(time_to_live=KEEP_SECONDS)
    shown: dict[str, Any] = {"format": "png", "interactive": False, "buttons": ["fullscreen"]}
    with gr.Row(visible=False) as results:
        with gr.Column(scale=3, min_width=320):
            slider = gr.ImageSlider(
                label="Before | after", max_height=WINDOW[0], elem_id="slider", **shown
            )
        with gr.Column(scale=1, min_width=280):
            download = gr.DownloadButton(
                "Download at full size", variant="primary", elem_id="download"
            )
            overview = gr.Image(
                label="Click to move the view", elem_id="overview", **shown | {"buttons": []}
            )
            std = gr.Image(label="Uncertainty", elem_id="std", **shown)
            legend = gr.HTML(padding=False)

    def start() -> dict[Any, Any]:
        return {status: "Denoising…", results: gr.Row(visible=False), views: None}

    def run(name: str | None) -> dict[Any, Any]:
        if name is None:
            return {status: ""}
        source, began = Path(name), time.perf_counter()
        try:
            made, target, size = _denoise(source)
        except ValueError as error:
            message = html.escape(str(error).replace(str(source), source.name))
            return {status: ALERT.format(message)}
        pair, heat, whole = made.around(0.5, 0.5)
        return {
            slider: pair,
            std: heat,
            status: f"Denoised {size} in {time.perf_counter() - began:.2f} s.",
            results: gr.Row(visible=True),
            overview: gr.Image(whole, visible=heat.size != made.after.size),
            download: str(target),
            legend: made.legend(),
            views: made,
        }

    def move(made: Views | None, click: gr.SelectData) -> tuple[Any, ...]:
        if made is None:
            raise gr.Error(
                "This result has expired. Upload the image again.", print_exception=False
            )
        return made.around(click.index[0] / made.small.width, click.index[1] / made.small.height)

    outputs = [status, results, slider, std, overview, download, legend, views]
    upload.change(start, None, [status, results, views], show_progress="hidden").then(
        run, upload, outputs, show_progress_on=upload, show_progress="minimal"
    )
    overview.select(move, views, [slider, std, overview], show_progress="hidden")


def _denoise(source: Path) -> tuple[Views, Path, str]:
    """The result is written beside the upload, in the cache that Gradio clears."""
    noisy = read(source, MOST_PIXELS)
    denoised, std = denoise_picture(noisy)
    target = default_target(source, noisy)
    with replacing(target) as scratch:
        write(denoised, scratch, format_for(denoised, target))
    views, pages = Views.of(noisy, denoised, std), len(noisy.pages)
    size = "{} by {} pixels".format(*views.after.size)
    return views, target, size if pages == 1 else f"{pages} pages (the first is shown) of {size}"
