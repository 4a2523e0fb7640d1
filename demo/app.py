"""The page, and how it is served."""

import threading

import gradio as gr
import numpy as np
from scoreprior_demo import denoise_tab

import scoreprior

INTRODUCTION = """
# scoreprior
Drop in a noisy photo or micrograph. One pass of a score net removes the noise, and shows where it
is unsure. It takes JPEG, HEIC, PNG, TIFF, WebP, AVIF, BMP and GIF, up to 64 MP.
"""


def build() -> gr.Blocks:
    sweep = (600, denoise_tab.KEEP_SECONDS)
    with gr.Blocks(title="scoreprior", analytics_enabled=False, delete_cache=sweep) as app:
        gr.Markdown(INTRODUCTION)
        denoise_tab.build()
    return app.queue(max_size=16)


def launch(port: int | None = None, open_browser: bool = True) -> None:
    """Serve the page on loopback until interrupted."""
    app = build()
    # Torch and the net load while the visitor picks a file.
    threading.Thread(target=lambda: scoreprior.denoise(np.eye(64)), daemon=True).start()
    app.launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        inbrowser=open_browser,
        max_file_size="100mb",
        ssr_mode=False,
        footer_links=[],
        run_history=False,
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
    )
