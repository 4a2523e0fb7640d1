"""Which part of a picture is on screen, and the HTML that puts it there."""

import math
from html import escape
from typing import NamedTuple

from scoreprior_demo import views
from scoreprior_demo.screen import Inputs
from scoreprior_demo.sources import Layer

MOST_SIDE = 3072  # pixels of a window
MOST_AUTOMATIC_ZOOM = 8
UNMEASURED = {"height": 600, "width": 900, "ratio": 1}  # until the browser says what it has


class Window(NamedTuple):
    rows: slice
    columns: slice

    @classmethod
    def around(cls, shape: tuple[int, ...], size: tuple[int, int], inputs: Inputs) -> "Window":
        """At most `size` pixels inside an image, around the shares `x` and `y` of its sides."""
        spans = []
        for length, wanted, name in zip(shape[:2], size, "yx", strict=True):
            side = min(length, wanted)
            start = min(max(round(inputs.get(name, 0.5) * length - side / 2), 0), length - side)
            spans.append(slice(start, start + side))
        return cls(*spans)

    @classmethod
    def over(cls, shape: tuple[int, ...]) -> "Window":
        return cls(slice(0, shape[0]), slice(0, shape[1]))

    @property
    def area(self) -> int:
        return math.prod(self.size)

    @property
    def size(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    def meets(self, other: "Window") -> bool:
        return all(a.start < b.stop and b.start < a.stop for a, b in zip(self, other, strict=True))

    def middle(self, most: int) -> "Window":
        """The part that is at most this many pixels a side."""
        cuts = [max(0, side - most) for side in self.size]
        spans = (
            slice(span.start + cut // 2, span.stop - (cut + 1) // 2)
            for span, cut in zip(self, cuts, strict=True)
        )
        return Window(*spans)

    def style(self, shape: tuple[int, ...]) -> str:
        """CSS that places the window on an element that stands for the whole image."""
        rows, columns = self
        return (
            f"top: {rows.start / shape[0]:.6%}; height: {self.size[0] / shape[0]:.6%}; "
            f"left: {columns.start / shape[1]:.6%}; width: {self.size[1] / shape[1]:.6%}"
        )

    @property
    def code(self) -> str:
        return "[" + ", ".join(f"{span.start}:{span.stop}" for span in self) + "]"


class Patch(NamedTuple):
    address: str
    window: Window


class Viewer:
    """At a zoom of 1, a pixel of the picture is one pixel of the visitor's display."""

    def __init__(self, layer: Layer, zoom: int, inputs: Inputs) -> None:
        """A `zoom` of 0 enlarges a small picture, and any picture on a dense display."""
        inputs = UNMEASURED | inputs
        self.layer, self.ratio = layer, inputs["ratio"]
        self.room = [max(1, round(inputs[name] * self.ratio)) for name in ("height", "width")]
        shape = layer.image.shape
        fitting = min(self.room[0] / shape[0], self.room[1] / shape[1], MOST_AUTOMATIC_ZOOM)
        self.zoom = zoom or max(1, round(self.ratio), int(fitting + 0.35))
        rows, columns = (min(math.ceil(room / self.zoom), MOST_SIDE) for room in self.room)
        self.window = Window.around(shape, (rows, columns), inputs)

    @property
    def shows_most(self) -> bool:
        """Whether so little is out of sight that an overview would only be in the way."""
        return self.window.area > 0.8 * math.prod(self.layer.image.shape[:2])

    def html(self, before: Patch, after: Patch | None, title: str, legend: str) -> str:
        """Both sides of the divider. Where the right has no result, it is dark and still noisy."""
        right = {} if after and after.window == self.window else {"untouched": before}
        return (
            self._side("before", "Noisy", {"noisy": before})
            + self._side("after", title, right | ({"result": after} if after else {}))
            + f'<span class="tag zoom">{self.zoom:.0%}</span>'
            + f'<div class="tag scale">{legend}</div>' * bool(legend)
        )

    def _side(self, name: str, title: str, patches: dict[str, Patch]) -> str:
        shape, scale = self.layer.image.shape, self.zoom / self.ratio
        top, left = (
            (max(0, room - side * self.zoom) // 2 - span.start * self.zoom) / self.ratio
            for room, side, span in zip(self.room, self.window.size, self.window, strict=True)
        )
        style = (
            f"top: {top}px; left: {left}px; height: {shape[0] * scale}px; "
            f"width: {shape[1] * scale}px; background-image: url({views.levels(self.layer.small)})"
        )
        pictures = "".join(
            f'<img class="{kind}" src="{address}" alt="{kind}" style="{window.style(shape)}">'
            for kind, (address, window) in patches.items()
        )
        return (
            f'<div class="side {name}"><div class="plane" style="{style}">{pictures}</div>'
            f'<span class="tag">{escape(title)}</span></div>'
        )


def overview(layer: Layer, window: Window) -> str:
    """The whole picture, with the window marked. A click moves that."""
    height, width = layer.image.shape[:2]
    return (
        f'<div class="overview" data-pick style="--shape: {width / height}">'
        f'<img src="{views.levels(layer.small)}" alt="Overview: click to move">'
        f'<div style="{window.style(layer.image.shape)}"></div></div>'
    )
