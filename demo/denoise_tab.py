"""Upload a picture, compare it with its denoised self, and download that at full size."""

import time
from pathlib import Path
from typing import Any

import gradio as gr
from scoreprior_demo import page, work
from scoreprior_demo.cache import KEEP_SECONDS, new_path
from scoreprior_demo.examples import Examples
from scoreprior_demo.page import HEAVY, LIGHT, PICTURE
from scoreprior_demo.views import WINDOW, Views, legend
from scoreprior_demo.wording import in_words

from scoreprior.io.files import default_target
from scoreprior.io.writing import format_for, write

HINT = "JPEG, HEIC, PNG, TIFF, WebP, AVIF, BMP or GIF, up to 64 MP and 100 MB."


def build(examples: Examples) -> None:
    upload = page.upload_box(examples, "upload")
    status = gr.HTML(HINT, elem_id="status", padding=False)
    views = gr.State(time_to_live=KEEP_SECONDS)
    with gr.Row(visible=False) as results:
        with gr.Column(scale=3, min_width=320):
            slider = gr.ImageSlider(
                label="Before | after", max_height=WINDOW[0], elem_id="slider", **PICTURE
            )
        with gr.Column(scale=1, min_width=280):
            download = gr.DownloadButton(
                "Download at full size", variant="primary", elem_id="download"
            )
            overview = gr.Image(
                label="Click to move the view", elem_id="overview", **PICTURE | {"buttons": []}
            )
            removed = gr.Image(label="Removed, amplified", elem_id="removed", **PICTURE)
            std = gr.Image(label="Uncertainty", elem_id="std", **PICTURE)
            scale = gr.HTML(padding=False)
    with gr.Row():
        strength = gr.Slider(
            0, 1, 1, step=0.05, label="Strength", info="Lower keeps some grain", min_width=260
        )
        prior = gr.Radio(
            list(work.PRIORS), value=next(iter(work.PRIORS)), label="Prior", min_width=260
        )
    code = page.footer(
        {"00_five_minutes": "Five minutes", "07_diffusion": "A diffusion model is a score net"}
    )
    code.value = _snippet("photo.jpg", None, 1)

    def start(name: str | None) -> dict[Any, Any]:
        return {status: "Denoising…" if name else HINT, results: gr.Row(visible=False), views: None}

    def run(name: str | None, amount: float, choice: str) -> dict[Any, Any]:
        if name is None:
            return {status: HINT}
        with page.explained(name) as alert:
            chosen, began = work.prior_named(work.PRIORS[choice]), time.perf_counter()
            done = work.denoise(page.opened(name), chosen, amount)
            target = new_path(default_target(Path(name), done.noisy).name)
            write(done.denoised, target, format_for(done.denoised, target))
        if alert:
            return {status: alert[0], results: gr.Row(visible=False)}
        made = Views.of(done.noisy, done.denoised, done.std)
        pair, taken, heat, whole = made.around(0.5, 0.5)
        return {
            slider: pair,
            removed: taken,
            std: heat,
            status: _summary(done, time.perf_counter() - began),
            results: gr.Row(visible=True),
            overview: gr.Image(whole, visible=heat.size != made.after.size),
            download: gr.DownloadButton(
                "Download this part" if done.cropped else "Download at full size", str(target)
            ),
            scale: legend(made.top),
            code: _snippet(Path(name).name, work.PRIORS[choice], amount),
            views: made,
        }

    def move(made: Views | None, click: gr.SelectData) -> tuple[Any, ...]:
        if made is None:
            raise gr.Error(
                "This result has expired. Upload the image again.", print_exception=False
            )
        return made.around(click.index[0] / made.small.width, click.index[1] / made.small.height)

    outputs = [status, results, slider, removed, std, overview, download, scale, code, views]
    job = {"fn": run, "inputs": [upload, strength, prior], "outputs": outputs, **HEAVY}
    job |= {"show_progress_on": upload, "show_progress": "minimal"}
    job["js"] = page.in_range([upload, strength, prior])
    upload.change(start, upload, [status, results, views], **LIGHT).then(**job)
    gr.on(
        [strength.change, prior.change],
        lambda name: "Denoising…" if name else HINT,
        upload,
        status,
        trigger_mode="always_last",
        **LIGHT,
    ).then(trigger_mode="always_last", **job)
    overview.select(move, views, [slider, removed, std, overview], **LIGHT)


def _summary(done: work.Denoised, seconds: float) -> str:
    pages, (height, width) = len(done.noisy.pages), done.noisy.pages[0].pixels.shape[:2]
    size = f"{width} by {height} pixels"
    if done.cropped:
        size = f"only the middle {size}, since this prior is slow,"
    elif pages > 1:
        size = f"{pages} pages (the first is shown) of {size}"
    return f"Denoised {size} in {seconds:.2f} s. It looks like {in_words(done.noise)}."


def _snippet(name: str, prior: str | None, strength: float) -> str:
    options = f", prior={prior!r}" * bool(prior) + f", strength={strength}" * (strength != 1)
    return f"import scoreprior as sp\n\nsp.denoise_file({name!r}{options})"
