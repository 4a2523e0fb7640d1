"""The page, and how it is served."""

from pathlib import Path

import gradio as gr
import numpy as np
from scoreprior_demo import cache, denoise_tab, dvi_tab, lab_tab, machine, toy_tab
from scoreprior_demo.page import NOTEBOOKS
from scoreprior_demo.sources import MOST_MEGABYTES, Offer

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


def build(own: Offer) -> gr.Blocks:
    """`own` are the owner's pictures, which are offered after the built-in ones."""
    gr.set_static_paths(list(NOTEBOOKS.glob("*.py")))
    with gr.Blocks(title="scoreprior", analytics_enabled=False) as app:
        gr.Markdown(INTRODUCTION)
        with gr.Tab("Denoise", elem_id="denoise") as tab:
            denoise_tab.build(tab, own)
        with gr.Tab("Noise lab", elem_id="lab") as tab:
            lab_tab.build(tab, own)
        with gr.Tab("ScoreDVI", elem_id="dvi") as tab:
            dvi_tab.build(tab, own)
        with gr.Tab("Tweedie in 1-D", elem_id="toy") as tab:
            toy_tab.build(tab)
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
        machine.CPU.submit(sp.denoise, np.eye(64), device=machine.DEVICE)  # loads the nets
        build(own).launch(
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
