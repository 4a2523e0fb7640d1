"""A picture's posterior, worked out tile by tile in any order, and held for blending."""

import math
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scoreprior_demo import cache
from scoreprior_demo.machine import DEVICE, on_cpu
from scoreprior_demo.viewer import Window

from scoreprior.course.summaries import NoiseSummary, noise_summary
from scoreprior.denoising import Job
from scoreprior.io import geotiff
from scoreprior.io.picture import Page, Picture
from scoreprior.io.writing import format_for, write
from scoreprior.priors.method import Tile

BYTES_A_VALUE, BYTES_A_STRONGER_VALUE = 17, 12
LARGE = 1e8  # bytes held, which is 2 MP in colour
WORTH_A_DRAFT = 1e6  # pixels saved, which take about a second
PAUSES, PAUSE_SECONDS = 8, 0.05
Strength = tuple[float, float]


class Held:
    """A `Job` for each image of each page. Only `covering` runs the prior."""

    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        self.jobs: dict[int, list[Job]] = {}
        self._tiles: dict[int, list[tuple[Job, Tile]]] = {}
        self._done: set[tuple[Tile, float]] = set()  # each with its excess
        self._stronger: set[float] = set()

    def begin(self, page: int) -> None:
        """Infer a page's noise."""
        images = geotiff.masked(self.picture.pages[page]).groups()
        jobs = [Job(image, channel_axis=-1, device=DEVICE) for image in images]
        self._tiles[page] = [(job, tile) for job in jobs for tile in job.tiles]
        self.jobs[page] = jobs  # last, since a look may come from another thread at any time

    def covers(self, page: int, window: Window, strength: Strength) -> bool:
        return page in self.jobs and not any(self._missing(page, window, strength))

    def covering(self, page: int, window: Window, strength: Strength) -> Iterator[None]:
        """Denoise what is missing of a window, a tile a step."""
        if page not in self.jobs:
            self.begin(page)
            yield
        if _excesses(strength) - {1} != self._stronger:
            self._forget_stronger()
            self._stronger = _excesses(strength) - {1}
        for job, tile, excess in self._missing(page, window, strength):
            job.window(tile.rows, tile.columns, excess)
            self._done.add((tile, excess))
            yield

    def window(self, page: int, window: Window, strength: Strength) -> Page:
        parts = [job.window(window.rows, window.columns, strength) for job in self.jobs[page]]
        return _with_pixels(cropped(self.picture.pages[page], window), parts)

    def std(self, page: int, window: Window, strength: Strength, channel: int) -> np.ndarray:
        return self.jobs[page][channel].std(window.rows, window.columns, strength)

    def share(self, page: int, window: Window, strength: Strength) -> float:
        """Of a page's tiles, those that a window does not wait for."""
        tiles = len(_excesses(strength)) * len(self._tiles[page])
        return 1 - len(list(self._missing(page, window, strength))) / tiles

    def pixels_before(self, page: int, window: Window, strength: Strength) -> int:
        """How many must be worked on before a window is covered."""
        if page not in self.jobs:
            return math.prod(self.picture.pages[page].pixels.shape[:2])
        missing = self._missing(page, window, strength)
        return sum(Window(tile.rows, tile.columns).area for _, tile, _ in missing)

    def _missing(
        self, page: int, window: Window, strength: Strength
    ) -> Iterator[tuple[Job, Tile, float]]:
        for (job, tile), excess in product(self._tiles[page], _excesses(strength)):
            if (tile, excess) not in self._done and window.meets(Window(tile.rows, tile.columns)):
                yield job, tile, excess

    def _forget_stronger(self) -> None:
        self._done = {(tile, excess) for tile, excess in self._done if excess == 1}
        for job in chain(*self.jobs.values()):
            job.forget_stronger()


def weight(picture: Picture) -> int:
    """The bytes that holding it takes."""
    return BYTES_A_VALUE * sum(page.pixels.size for page in picture.pages)


def further_weight(picture: Picture, strength: Strength) -> int:
    passes = len(_excesses(strength) - {1})
    return passes * weight(picture) * BYTES_A_STRONGER_VALUE // BYTES_A_VALUE


def _excesses(strength: Strength) -> set[float]:
    """Each takes a pass of its own. All strengths up to 1 share one."""
    return {max(value, 1) for value in strength}


class Finished(NamedTuple):
    picture: Picture
    path: Path


@on_cpu
def hold(picture: Picture) -> Held:
    return Held(picture)


@on_cpu
def draft(held: Held, page: int, window: Window, strength: Strength) -> Held | None:
    """The window as a picture of its own, if that is done much sooner than the tiles it meets."""
    if held.pixels_before(page, window, strength) - window.area < WORTH_A_DRAFT:
        return None
    part = Held(Picture([cropped(held.picture.pages[page], window)]))
    list(part.covering(0, Window.over(window.size), strength))
    return part


@on_cpu
def cover(held: Held, page: int, window: Window, strength: Strength) -> Iterator[None]:
    yield from held.covering(page, window, strength)


def finish(held: Held, strength: Strength, name: str) -> Iterator[float | Finished | None]:
    """The share that is done, and at last the whole picture, with its file."""
    # Blending all of a large picture would slow the answer to the slider's next move.
    for _ in range(PAUSES * (weight(held.picture) > LARGE)):
        time.sleep(PAUSE_SECONDS)
        yield None
    yield from _finish(held, strength, name)


@on_cpu
def _finish(held: Held, strength: Strength, name: str) -> Iterator[float | Finished]:
    pages, count = [], len(held.picture.pages)
    for number, page in enumerate(held.picture.pages):
        whole = Window.over(page.pixels.shape)
        for _ in held.covering(number, whole, strength):
            yield (number + held.share(number, whole, strength)) / count
        pages.append(_with_pixels(page, [job.result(strength).image for job in held.jobs[number]]))
        yield (number + 1) / count
    picture = replace(held.picture, pages=pages)
    kind = format_for(picture, Path(name))
    path = cache.stored(os.urandom(16), name, lambda path: write(picture, path, kind))
    yield Finished(picture, path)


@on_cpu
def noise_in(held: Held, page: int, channel: int) -> NoiseSummary:
    if page not in held.jobs:
        held.begin(page)
    return noise_summary(held.jobs[page][channel].observation)


def cropped(page: Page, window: Window) -> Page:
    alpha = None if page.alpha is None else page.alpha[window]
    return replace(page, pixels=page.pixels[window], alpha=alpha)


def _with_pixels(page: Page, images: list[np.ndarray]) -> Page:
    pixels = np.asarray(images[0] if len(images) == 1 else np.dstack(images))
    geotiff.restore_gaps(page, pixels, None)
    return replace(page, pixels=pixels)
