"""Parts that the tabs share."""

import html
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr
import numpy as np
import pandas as pd
from scoreprior_demo.examples import Examples

from scoreprior.io.picture import Picture
from scoreprior.io.reading import read

MOST_BYTES, MOST_PIXELS = "100mb", 64_000_000
# Inside the package once it is installed, and beside it in a clone.
NOTEBOOKS = next(p / "notebooks" for p in Path(__file__).parents if (p / "notebooks").is_dir())
MATHS = [{"left": "$$", "right": "$$", "display": True}]
PICTURE: dict[str, Any] = {"format": "png", "interactive": False, "buttons": ["fullscreen"]}
# Heavy jobs take turns, since two at once would each take twice as long.
HEAVY: dict[str, Any] = {"concurrency_id": "heavy", "api_visibility": "private"}
LIGHT: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private"}

STYLE = """
.crisp img { image-rendering: pixelated; width: 100%; object-fit: contain }
.examples { gap: 6px } .examples button { flex: 0 1 auto; min-width: 0 !important }
.katex-display { overflow-x: auto; overflow-y: hidden }
@media (max-width: 600px) {
  .gradio-container .app { padding: 8px !important }
  .tab-container button { padding: 0 6px !important; font-size: 13px }
}
"""
# The file box takes a pasted picture as if it had been chosen, so the original bytes arrive.
HEAD = """<script>
document.addEventListener("paste", async (event) => {
  const pasted = event.clipboardData.files[0];
  const box = [...document.querySelectorAll(".upload")].find((each) => each.offsetParent);
  if (!pasted || !box) return;
  box.querySelector("button[aria-label=Clear]")?.click();
  for (let tries = 0; tries < 50 && !box.querySelector("input[type=file]"); tries++)
    await new Promise((done) => setTimeout(done, 20));
  const input = box.querySelector("input[type=file]"), chosen = new DataTransfer();
  chosen.items.add(pasted);
  input.files = chosen.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
});
</script>"""


def upload_box(examples: Examples, identifier: str) -> gr.File:
    """With a button for each example. gr.Image would cut the upload to 8-bit RGB."""
    upload = gr.File(
        label="Noisy image: drop, choose or paste",
        height=140,
        elem_id=identifier,
        elem_classes="upload",
    )
    buttons(examples.noisy, lambda name: str(examples.noisy_file(name)), upload)
    return upload


def buttons(names: Any, choose: Callable[[str], Any], outputs: Any) -> None:
    """A row of one-click examples."""
    with gr.Row(elem_classes="examples"):
        for name in names:
            gr.Button(name, size="sm").click(lambda n=name: choose(n), None, outputs, **LIGHT)


def stops(button: gr.Button, job: Any, status: gr.HTML) -> None:
    def stopped() -> str:
        time.sleep(0.5)  # or the job's last message could arrive after this one
        return "Stopped."

    button.click(None, cancels=job, **LIGHT)
    button.click(stopped, None, status, **LIGHT)


def in_range(controls: list[Any]) -> str:
    """JavaScript that holds each slider within its limits, which a half-typed number is not."""
    limits = [[c.minimum, c.maximum] if isinstance(c, gr.Slider) else None for c in controls]
    held = "range ? Math.min(range[1], Math.max(range[0], +values[i] || 0)) : values[i]"
    return f"(...values) => {json.dumps(limits)}.map((range, i) => {held})"


def opened(name: str) -> Picture:
    return read(Path(name), MOST_PIXELS)


@contextmanager
def explained(name: str | None = None) -> Iterator[list[str]]:
    """Catch bad input. The list then holds its message as HTML, without the upload's folder."""
    caught: list[str] = []
    try:
        yield caught
    except ValueError as error:
        message = html.escape(str(error).replace(name, Path(name).name) if name else str(error))
        caught.append(f'<span role="alert" style="color: var(--error-text-color)">{message}</span>')


def footer(notebooks: dict[str, str]) -> gr.Code:
    """The Python behind a result, and links to the derivations."""
    code = gr.Code(label="The same in Python", language="python", interactive=False, lines=3)
    site = os.getenv("SCOREPRIOR_SITE")

    def address(stem: str) -> str:
        if site:
            return f"{site.rstrip('/')}/course/{stem}.html"
        return "gradio_api/file=" + quote((NOTEBOOKS / f"{stem}.py").as_posix())

    links = (
        f'<a href="{html.escape(address(stem))}" target="_blank">{title}</a>'
        for stem, title in notebooks.items()
    )
    gr.HTML("Notebooks: " + " · ".join(links), padding=False, elem_classes="notebooks")
    return code


def chart(title: str, x: str, y: str, **options: Any) -> gr.LinePlot:
    return gr.LinePlot(
        x="x", y="y", color="curve", title=title, x_title=x, y_title=y, color_title="", **options
    )


def curves(x: Any, named: dict[str, Any]) -> pd.DataFrame:
    frames = [
        pd.DataFrame({"x": np.asarray(x), "y": np.asarray(y), "curve": name})
        for name, y in named.items()
    ]
    return pd.concat(frames).replace([np.inf, -np.inf], np.nan).dropna()
