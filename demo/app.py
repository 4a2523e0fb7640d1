"""The page, and how it is served."""

from concurrent.futures import Future
from functools import partial
from pathlib import Path
from types import ModuleType

import gradio as gr
import numpy as np
from scoreprior_demo import cache, layout, machine, page
from scoreprior_demo.page import MOST_MEGABYTES, NOTEBOOKS, Offer
from scoreprior_demo.screen import Inputs, Screen

import scoreprior as sp
from scoreprior.io.folders import image_files

STATIC = Path(__file__).with_name("static")
# Gradio confines a style sheet to the inside of the page's frame. These rules are for the frame.
OUTER_STYLE = """@media (max-width: 760px) {
  .gradio-container { overflow: clip !important }
  .gradio-container .app { padding: 8px !important }
}"""
INTRODUCTION = """
**scoreprior** removes the noise from a photo or micrograph in one pass of a score net. The other
tabs show why that works.
"""


def load() -> dict[str, ModuleType]:
    """The modules that draw the tabs. Importing them takes seconds, because of torch."""
    from scoreprior_demo import denoise_tab, dvi_tab, lab_tab, toy_tab

    return {"denoise": denoise_tab, "lab": lab_tab, "dvi": dvi_tab, "toy": toy_tab}


def build(own: Offer, loading: Future[dict[str, ModuleType]]) -> gr.Blocks:
    """`own` are the owner's pictures, which are offered after the built-in ones."""

    def draw(name: str, offer: Offer, screen: Screen, inputs: Inputs) -> None:
        loading.result()[name].draw(offer, screen, inputs)

    gr.set_static_paths(list(NOTEBOOKS.glob("*.py")))
    with gr.Blocks(title="scoreprior", analytics_enabled=False) as app:
        gr.Markdown(INTRODUCTION)
        for title, (lay_out, examples) in layout.TABS.items():
            name, offer = lay_out.__name__, examples and examples | own
            with gr.Tab(title, elem_id=name) as tab:
                page.connect(tab, partial(draw, name, offer), lay_out(offer), offer)
    return app.queue(max_size=16, api_open=False)


def launch(
    port: int | None = None,
    open_browser: bool = True,
    folder: Path | None = None,
    host: str | None = "127.0.0.1",
) -> None:
    """Serve the page until interrupted. A `host` of None leaves the address to the platform."""
    own: Offer = {path.name: path for path in image_files(folder)} if folder else {}
    script = "\n".join(path.read_text("utf-8") for path in sorted(STATIC.glob("*.js")))
    # Leaving the block ends the CPU's step first, so that no file is open or added afterwards.
    with cache.private(), machine.CPU:
        loading = machine.CPU.submit(load)
        machine.CPU.submit(lambda: sp.denoise(np.eye(64), device=machine.DEVICE))  # loads the nets
        if machine.ZERO_GPU:  # which must know all GPU functions at the launch
            loading.result()
        build(own, loading).launch(
            server_name=host,
            server_port=port,
            share=False,
            inbrowser=open_browser,
            max_file_size=f"{MOST_MEGABYTES}mb",
            ssr_mode=False,
            footer_links=[],
            run_history=False,
            head=f"<script>{script}</script><style>{OUTER_STYLE}</style>",
            css_paths=STATIC / "style.css",
            theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        )
