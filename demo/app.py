"""The page, and how it is served."""

import threading
from pathlib import Path

import gradio as gr
import numpy as np
from scoreprior_demo import cache, denoise_tab, dvi_tab, lab_tab, toy_tab
from scoreprior_demo.examples import Examples
from scoreprior_demo.page import HEAD, MOST_BYTES, NOTEBOOKS, STYLE

import scoreprior

INTRODUCTION = """
# scoreprior
Drop in a noisy photo or micrograph. One pass of a score net removes the noise, and shows where it
is unsure. The other tabs show why that works.
"""


def build(examples: Examples) -> gr.Blocks:
    gr.set_static_paths(list(NOTEBOOKS.glob("*.py")))
    with gr.Blocks(title="scoreprior", analytics_enabled=False) as app:
        gr.Markdown(INTRODUCTION)
        with gr.Tab("Denoise"):
            denoise_tab.build(examples)
        with gr.Tab("Noise lab") as tab:
            lab_tab.build(tab, examples)
        with gr.Tab("ScoreDVI"):
            dvi_tab.build(examples)
        with gr.Tab("Tweedie in 1-D") as tab:
            toy_tab.build(tab)
    return app.queue(max_size=16, api_open=False)


def launch(
    port: int | None = None,
    open_browser: bool = True,
    folder: Path | None = None,
    host: str | None = "127.0.0.1",
) -> None:
    """Serve the page until interrupted. A `host` of None leaves the address to the platform."""
    examples = Examples(folder)
    with cache.private():
        app = build(examples)
        # Torch and the net load while the visitor picks a file.
        threading.Thread(
            target=lambda: scoreprior.denoise(np.eye(64), device="cpu"), daemon=True
        ).start()
        app.launch(
            server_name=host,
            server_port=port,
            share=False,
            inbrowser=open_browser,
            max_file_size=MOST_BYTES,
            state_session_capacity=20,
            ssr_mode=False,
            footer_links=[],
            run_history=False,
            head=HEAD,
            css=STYLE,
            theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        )
