"""What a tab works on: an example that is chosen by name, or an upload."""

import os
import shutil
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scoreprior_demo import cache, markup, views
from scoreprior_demo.machine import on_cpu
from scoreprior_demo.page import MOST_MEGABYTES, Offer
from scoreprior_demo.screen import Screen

from scoreprior.course import examples
from scoreprior.io.picture import Page, Picture
from scoreprior.io.reading import read
from scoreprior.io.rendering import plain

MOST_PIXELS = 64_000_000
LONGEST_NAME = 200  # bytes, which leave room for what a result adds
HINT = (
    "Choose an example, or drop or paste a JPEG, HEIC, PNG, TIFF, WebP, AVIF, BMP or GIF file of "
    f"up to {MOST_PIXELS / 1e6:g} MP and {MOST_MEGABYTES} MB."
)
IMPORTS = {
    "sp.": "import scoreprior as sp",
    "torch.": "import torch",
    "examples.": "from scoreprior.course import examples",
    "learning(": "from scoreprior.scores.fitting import learning, score_task",
}


@dataclass(frozen=True)
class Source:
    """A picture's name, and the file or the function of `examples` that it comes from."""

    name: str
    origin: str | Path

    @property
    def path(self) -> Path:
        """What its results are named after. Gradio drops some signs from an upload's name."""
        if not isinstance(self.origin, Path):
            return Path(f"{self.origin}.png")
        return Path(self.name) if len(self.name.encode()) < LONGEST_NAME else self.origin

    def code(self, page: int = 0, channel: int = 0) -> str:
        """Python that gives one of its images as an array."""
        if not isinstance(self.origin, Path):
            return f"examples.{self.origin}()"
        options = f", page={page}" * bool(page) + f", channel={channel}" * bool(channel)
        return f"examples.from_file({self.name!r}{options})"

    def snippet(self, *lines: str) -> str:
        """The lines below the imports that they need, with a link to the file if there is one."""
        code = "\n".join(lines)
        imports = [line for name, line in IMPORTS.items() if name in code]
        link = cache.address(self.origin) if isinstance(self.origin, Path) else ""
        return markup.snippet("\n".join([*imports, "", code]), self.name, link)


@dataclass(frozen=True, eq=False)
class Layer:
    """What can be seen at once: a page's colours, or one of its further channels."""

    page: Page  # in grey or RGB
    image: np.ndarray
    limits: views.Limits
    small: np.ndarray


def chosen(screen: Screen, asked: dict[str, Any] | None, offer: Offer) -> Source | None:
    """The source that the browser names. If it has none ready, the status says so."""
    match asked:
        case {"example": name}:
            origin = offer[name]
            if isinstance(origin, Path):  # the owner's folder is not served, so a copy is
                origin = cache.stored(bytes(origin), name, partial(shutil.copyfile, origin))
            return Source(name, origin)
        case {"name": name, "path": path} if Path(path).resolve().is_relative_to(cache.folder()):
            with suppress(FileNotFoundError):
                os.utime(path)  # it is in use, so it is not to be swept yet
            return Source(name, Path(path).resolve())
        case {"name": name, "size": size} if size > MOST_MEGABYTES * 2**20:
            raise ValueError(f"cannot upload {name}: it is larger than {MOST_MEGABYTES} MB")
        case {"name": name, "size": _}:
            screen.slots["status"] = markup.status(f"Uploading {name}…", busy=True)
        case {"name": name}:
            raise ValueError(f"the upload of {name} failed or has expired; choose the file again")
        case _:
            screen.slots["status"] = markup.status(HINT)
    return None


def picture_of(screen: Screen, source: Source) -> Picture:
    """What the reader had to assume is shown beside the file box."""
    picture, assumed = screen.result(f"Reading {source.name}…", _read, source)
    screen.slots["assumed"] = "".join(map(markup.note, assumed))
    return picture


def channels_in(page: Page) -> int:
    """How many layers a page has. Inks are seen together, as colours."""
    return 1 if page.colours == "CMYK" else len(page.groups())


def layers_in(picture: Picture) -> list[tuple[int, int]]:
    """The page and the channel of each."""
    return [(n, c) for n, page in enumerate(picture.pages) for c in range(channels_in(page))]


def layer_of(screen: Screen, picture: Picture, page: int = 0, channel: int = 0) -> Layer:
    weight = sum(page.pixels.nbytes for page in picture.pages)
    return screen.result("Reading…", _layer, picture, page, channel, weight=weight)


@on_cpu
def _read(source: Source) -> tuple[Picture, list[str]]:
    if not isinstance(source.origin, Path):
        return Picture([views.as_page(getattr(examples, source.origin)())]), []
    if not source.origin.exists():
        minutes = cache.KEEP_SECONDS // 60
        raise ValueError(f"the upload has expired after {minutes} minutes; choose the file again")
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            picture = read(source.origin, MOST_PIXELS)
    except ValueError as error:
        raise ValueError(str(error).replace(str(source.origin), source.name)) from error
    return picture, [str(each.message) for each in caught if each.category is UserWarning]


@on_cpu
def _layer(picture: Picture, page: int, channel: int) -> Layer:
    image = examples.images_in(picture.pages[page])[channel]
    limits = views.display_range(image)
    return Layer(plain(picture.pages[page]), image, limits, views.reduced(image, limits))
