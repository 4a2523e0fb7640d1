"""The notebooks' figures. They need matplotlib, and appear when their cell ends."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import Tensor

from scoreprior.course import psnr
from scoreprior.io.reading import read
from scoreprior.io.rendering import plain


def row(count: int = 1, width: float = 4.2, height: float = 3.0) -> Sequence[Any]:
    """Axes side by side, in a new figure."""
    size = (width * count, height)
    return plt.subplots(1, count, figsize=size, layout="constrained", squeeze=False)[1][0]


def curves(
    x: Any, named: Mapping[str, Any], xlabel: str, ylabel: str, axis: Any = None, **settings: Any
) -> None:
    """Curves over one x, in styles that show where they coincide. `settings` go to `Axes.set`."""
    axis = axis or row(width=6)[0]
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
) -> None:
    """(3, H, W) images on 0..255, with their PSNR if `truth` is given; then maps, in `unit`."""
    maps = maps or {}
    axes = row(len(images) + len(maps), 2.7, 3.3 if maps else 2.9)
    for axis, (name, image) in zip(axes, images.items(), strict=False):
        axis.imshow(image.movedim(0, -1).clamp(0, 255).numpy(force=True) / 255)
        axis.set_title(name if truth is None else f"{name}: {psnr(image, truth):.1f} dB")
    for axis, (name, values) in zip(axes[len(images) :], maps.items(), strict=True):
        plane = (values.mean(0) if values.ndim == 3 else values).numpy(force=True)
        top = float(np.quantile(np.abs(plane), 0.99))
        low, colours = (-top, "RdBu_r") if plane.min() < 0 else (0, "magma")
        drawn = axis.imshow(plane, cmap=colours, vmin=low, vmax=top)
        axis.figure.colorbar(drawn, orientation="horizontal", label=unit, shrink=0.8, pad=0.02)
        axis.set_title(name)
    for axis in axes:
        axis.set_axis_off()


def files(images: Mapping[str, str | Path], std: str | Path) -> None:
    """The first page of each image file, stretched alike, and the file of their std."""

    def tensor(path: str | Path) -> Tensor:
        pixels = plain(read(Path(path)).pages[0]).groups()[0]
        return torch.tensor(pixels.astype(np.float32)).movedim(2, 0).expand(3, -1, -1)

    shown = {name: tensor(path) for name, path in images.items()}
    low, high = np.quantile(next(iter(shown.values())), [0.001, 0.99])
    stretched = {name: (image - low) / (high - low or 1) * 255 for name, image in shown.items()}
    pictures(stretched, maps={"Posterior std": tensor(std)}, unit="the file's units")


def arrows(clean: Tensor, start: Tensor, end: Tensor, title: str, axis: Any) -> None:
    """Points in a plane, and an arrow from each row of `start` to that of `end`."""
    axis.scatter(*clean.T.numpy(), s=12, color="C1", label="clean points", zorder=3)
    steps = (end - start).T.numpy()
    axis.quiver(*start.T.numpy(), *steps, angles="xy", scale_units="xy", scale=1, color="C0")
    axis.set(title=title, xlabel="first pixel", ylabel="second pixel", aspect="equal")
    axis.legend(loc="lower right")
