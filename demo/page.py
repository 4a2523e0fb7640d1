"""The Gradio parts that the tabs share, and the wiring between them and a tab's `draw`."""

import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from itertools import count
from pathlib import Path
from typing import Any

import gradio as gr
from scoreprior_demo import cache, crowd
from scoreprior_demo.screen import Inputs, Screen

# Inside the package once it is installed, and beside it in a clone.
NOTEBOOKS = next(p / "notebooks" for p in Path(__file__).parents if (p / "notebooks").is_dir())
MATHS = [{"left": "$$", "right": "$$", "display": True}]
MOST_MEGABYTES = 100  # of an upload
MOST_WORKING = 24  # screens; each takes one of Gradio's 40 threads, and looks need the rest
QUIET: dict[str, Any] = {
    "show_progress": "hidden",
    "api_visibility": "private",
    "trigger_mode": "multiple",
}
Controls = dict[str, Any]
Offer = dict[str, str | Path]  # each example's function in `course.examples`, or its file


def connect(
    tab: gr.Tab, draw: Callable[[Screen, Inputs], None], controls: Controls, offer: Offer
) -> None:
    """Keep the tab's slots drawn from the values of its controls. It opens on the first example.

    A look is a plain request, which is quick. Work is an event in Gradio's queue, since only those
    tell ZeroGPU whose allowance to use.
    """

    def look(asked: dict[str, Any]) -> dict[str, Any]:
        inputs = asked["inputs"]
        checked = {name: _checked(control, inputs[name]) for name, control in controls.items()}
        return crowd.screen_named(asked["screen"]).look(draw, inputs | checked)

    def work(event: gr.EventData) -> Iterator[str]:
        visitor = crowd.screen_named(event.screen)
        for _ in visitor.work(partial(crowd.admit, visitor)):
            yield str(next(news))

    news, screen = count(), f"screens.{tab.elem_id}"
    first = {name: control.value for name, control in controls.items()}
    first |= {"source": {"example": next(iter(offer))}} if offer else {}
    link = gr.HTML(
        html_template="",
        elem_classes="link",
        server_functions=[look],
        js_on_load=f"""screenAround(element).connect({{
            look: server.look, upload, mostBytes: {MOST_MEGABYTES * 2**20},
            work: (screen) => trigger("work", {{ screen }}),
        }}, {json.dumps(first)});
        watch("value", () => {screen}.look("news"));""",
    )
    working = link.work(
        work, None, link, concurrency_id="work", concurrency_limit=MOST_WORKING, **QUIET
    )
    working.success(None, js=f"() => {screen}.rest(0)", **QUIET)
    working.failure(None, js=f"() => {screen}.rest(3000)", **QUIET)
    for name, control in controls.items():
        control.change(None, control, js=f"(value) => {screen}.control('{name}', value)", **QUIET)


def _checked(control: Any, value: Any) -> Any:
    """A half-typed number counts as the nearest that its slider can show."""
    if isinstance(control, gr.Slider):
        return min(max(value or 0, control.minimum), control.maximum)
    return control.preprocess(value)


def slot(name: str, classes: str = "") -> None:
    """A place on the page that `draw` fills."""
    fixed(f'<div data-slot="{name}" class="{classes}"></div>')


def slots(names: list[str], classes: str = "") -> None:
    """Several in a grid."""
    inner = "".join(f'<div data-slot="{name}"></div>' for name in names)
    fixed(f'<div class="grid {classes}">{inner}</div>')


def fixed(html: str) -> None:
    gr.HTML(html, js_on_load="screenAround(element).mounted(element)", apply_default_css=False)


def chooser(offer: Offer) -> None:
    """The file box and the examples. gr.Image would cut an upload to 8-bit RGB."""
    buttons = "".join(
        f'<button data-example="{escape(name)}">{escape(name)}</button>' for name in offer
    )
    fixed(
        '<div class="chooser"><label><input type="file" aria-label="Your picture">'
        "Choose, drop or paste a picture<output></output></label>"
        f"{buttons}<button data-clear>Clear</button></div>"
    )
    slot("assumed", "optional")


def run_and_stop(text: str) -> None:
    """`draw` gets a new number as `run` for each press, until an input changes, and then `stop`."""
    fixed(
        f'<div class="buttons"><button class="button" data-run>{text}</button>'
        '<button class="button plain" data-stop>Stop</button></div>'
    )


def follow(control: Any, targets: list[Any], settings: dict[str, list[dict[str, Any]]]) -> None:
    """In the browser, give each target the settings that go with the control's value."""
    table = {value: [gr.update(**one) for one in each] for value, each in settings.items()}
    pick = "[0]" * (len(targets) == 1)
    control.change(None, control, targets, js=f"(v) => ({json.dumps(table)})[v]{pick}", **QUIET)


def footer(notebooks: dict[str, str]) -> None:
    """The Python behind a result, and links to the derivations."""
    slot("code")
    site = os.getenv("SCOREPRIOR_SITE")

    def address(stem: str) -> str:
        if site:
            return f"{site.rstrip('/')}/course/{stem}.html"
        return cache.address(NOTEBOOKS / f"{stem}.py")

    links = (
        f'<a href="{escape(address(stem))}" target="_blank">{title}</a>'
        for stem, title in notebooks.items()
    )
    fixed(f'<p class="notebooks">Notebooks: {" · ".join(links)}</p>')
