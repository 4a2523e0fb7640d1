"""The notebooks' figures. They need matplotlib, and appear when their cell ends."""

import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import PIL.Image
import torch
from matplotlib.figure import Figure
from torch import Tensor

from scoreprior.course import psnr
from scoreprior.io.reading import read
from scoreprior.io.rendering import plain

DPI = 200  # twice what a page shows, for sharp screens and for enlarging


class Row(Figure):
    """A figure of equal panels. It says how many, so that the site can stack them on a phone."""

    def _ipython_display_(self) -> None:
        self.savefig(png := io.BytesIO(), dpi=DPI)
        _show(png, self.get_figwidth(), len(self.subfigs))


def _show(png: io.BytesIO, inches: float, panels: int) -> None:
    from IPython.display import Image, display  # scripts use this module without IPython

    display(Image(png.getvalue(), width=round(inches * DPI / 2)), metadata={"panels": panels})


def row(count: int = 1, width: float = 4.2, height: float = 3.0) -> Sequence[Any]:
    """Axes side by side, in a new figure."""
    figure = plt.figure(FigureClass=Row, figsize=(width * count, height), layout="constrained")
    return [panel.subplots() for panel in figure.subfigures(1, count, squeeze=False, wspace=0)[0]]


def curves(
    x: Any, named: Mapping[str, Any], xlabel: str, ylabel: str, axis: Any = None, **settings: Any
) -> None:
    """Curves over one x, in styles that show where they coincide. `settings` go to `Axes.set`."""
    axis = axis or row(width=4.6)[0]
    for (name, y), style in zip(named.items(), cycle(["-", "--", ":", "-."])):
        axis.plot(np.asarray(x), np.asarray(y), style, label=name, linewidth=2)
    axis.set(xlabel=xlabel, ylabel=ylabel, **settings)
    axis.spines[["top", "right"]].set_visible(False)
    axis.legend(frameon=False)


def pictures(
    images: Mapping[str, Tensor],
    truth: Tensor | None = None,
    maps: Mapping[str, Tensor] | None = None,
    unit: str = "grey levels",
    top: float | None = None,
) -> None:
    """(C, H, W) images on 0..255, with their PSNR if `truth` is given; then maps, in `unit`.

    The maps share one colour scale. It ends at `top`, or else leaves out the largest 1% of them.
    """
    maps = maps or {}
    axes = row(len(images) + len(maps), 2.7, 3.55 if maps else 2.95)
    for axis, (name, image) in zip(axes, images.items(), strict=False):
        pixels = image.expand(3, -1, -1).movedim(0, -1).clamp(0, 255).numpy(force=True)
        axis.imshow(pixels / 255, interpolation="nearest")
        axis.set_title(name if truth is None else f"{name}: {psnr(image, truth):.1f} dB")
    planes = [(m.mean(0) if m.ndim == 3 else m).numpy(force=True) for m in maps.values()]
    for axis, name, plane in zip(axes[len(images) :], maps, planes, strict=True):
        top = top or float(np.quantile(np.abs(planes), 0.99))
        low, colours = (-top, "RdBu_r") if np.min(planes) < 0 else (0, "magma")
        drawn = axis.imshow(plane, cmap=colours, vmin=low, vmax=top, interpolation="nearest")
        bar = axis.inset_axes([0.1, -0.07, 0.8, 0.04])
        bar.set_in_layout(False)
        axis.figure.colorbar(drawn, bar, orientation="horizontal", label=unit)
        axis.set_title(name)
    for axis in axes:
        axis.set_axis_off()
        axis.set_anchor("N")


def files(images: Mapping[str, str | Path], std: str | Path) -> None:
    """The first page of each image file, stretched alike, and the file of their std."""

    def tensor(path: str | Path) -> Tensor:
        pixels = plain(read(Path(path)).pages[0]).groups()[0]
        return torch.tensor(pixels.astype(np.float32)).movedim(2, 0)

    shown = {name: tensor(path) for name, path in images.items()}
    low, high = np.quantile(next(iter(shown.values())), [0.001, 0.97])
    stretched = {name: (image - low) / (high - low or 1) * 255 for name, image in shown.items()}
    pictures(stretched, maps={"Posterior std": tensor(std)}, unit="the file's units")


def arrows(clean: Tensor, start: Tensor, end: Tensor, title: str, axis: Any) -> None:
    """Points in a plane, and an arrow from each row of `start` to that of `end`."""
    axis.scatter(*clean.T.numpy(), s=12, color="C1", label="clean points", zorder=3)
    steps = (end - start).T.numpy()
    axis.quiver(*start.T.numpy(), *steps, angles="xy", scale_units="xy", scale=1, color="C0")
    axis.set(title=title, xlabel="first pixel", ylabel="second pixel", aspect="equal")
    axis.legend(loc="lower right")


def cloud(points: Tensor, density: Tensor, reach: float, title: str, axis: Any) -> None:
    """The first 500 points in a plane, over a density on a grid from -`reach` to `reach`."""
    ends = (-reach, reach)
    axis.imshow(density.T.numpy(), extent=ends * 2, origin="lower", cmap="Oranges")
    axis.scatter(*points[:500].T.numpy(), s=3, color="navy", linewidths=0)
    axis.set(title=title, xlabel="first pixel", ylabel="second pixel", xlim=ends, ylim=ends)


def film(frames: Iterable[tuple[Tensor, Tensor, float, str]]) -> None:
    """An animation, with a `cloud` for each frame. It rests on the last."""
    (axis,), stills = row(1, 3.6, 3.6), []
    figure = plt.gcf()
    for frame in frames:
        axis.clear()
        cloud(*frame, axis)
        figure.savefig(png := io.BytesIO(), dpi=DPI / 2)
        figure.set_layout_engine("none")  # or the axes would shake
        stills.append(PIL.Image.open(png))
    plt.close(figure)
    times = [150] * (len(stills) - 1) + [3000]
    stills[0].save(
        png := io.BytesIO(), "png", save_all=True, append_images=stills[1:], duration=times
    )
    _show(png, figure.get_figwidth(), 1)
