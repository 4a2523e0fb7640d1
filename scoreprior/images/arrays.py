"""From a caller's array, of any type, range and layout, to a float batch near 0..1, and back."""

import copy
import math
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from scoreprior.images.filling import filled
from scoreprior.images.missing import find_missing
from scoreprior.images.ranges import sampled_range

ChannelAxis = int | Literal["auto"] | None
Bounds = Literal["range", "positive", "type"]  # of a result: its input's, 0 and up, or none
FARTHEST = 1e9  # ranges: float32 must be able to square a value


class Canvas:
    """A caller's image, with the layout and units that its results must come back in.

    `batch` is (image - offset) / scale, shaped (B, C, H, W). One scale serves the whole array.
    Missing values are filled in from their neighbours there.
    """

    def __init__(
        self,
        image: ArrayLike | Tensor,
        channel_axis: ChannelAxis = "auto",
        device: torch.device | None = None,
    ) -> None:
        self._tensor = image if isinstance(image, Tensor) else None
        self._mask = np.ma.getmaskarray(image) if np.ma.isMaskedArray(image) else None
        self._array = array = _checked(image)
        self._axis = _channel_axis(array.shape, channel_axis, self._tensor is not None)
        dtype = array.dtype
        array = np.require(array, f"{dtype.kind}{min(dtype.itemsize, 8)}", ["C", "W"])
        self._work = torch.float32 if np.can_cast(dtype, np.float32) else torch.float64
        self._missing = missing = find_missing(array, np.ma.getmask(image))
        present = array if missing is None else np.zeros(1) if missing.all() else array[~missing]
        limits = present.min(), present.max()
        if np.isinf(limits).any():
            raise ValueError("the image contains infinity; replace it, or make it NaN if missing")

        low, high = sampled_range(present)
        self.offset = low
        self.whole_numbers = dtype.kind != "f"
        self.white = 255 if dtype == np.uint8 else None  # deeper types are seldom filled
        self.scale = (high - low) or float(limits[1]) - float(limits[0]) or 1.0

        # On CUDA, converting the pixels on the CPU would take longer than denoising them.
        on_cuda = device is not None and device.type == "cuda"
        self._pixels = torch.from_numpy(array).to(device if on_cuda else "cpu")
        planes = self._planes(self._pixels)
        batch = planes.new_empty(planes.shape, dtype=torch.float32)
        self._ranges: dict[tuple[int, ...], tuple[Any, Any]] = {}
        for index in np.ndindex(planes.shape[:-2]):
            plane = planes[index].to(self._work, copy=True)
            values = plane if missing is None else plane[~self._gaps(index)]
            self._ranges[index] = values.aminmax() if values.numel() else (low, high)
            batch[index] = plane.sub_(self.offset).div_(self.scale).clamp_(-FARTHEST, FARTHEST)
            if missing is not None:
                batch[index] = filled(batch[index][None, None], self._gaps(index)[None, None])[0, 0]
        self.batch = batch.view(-1, *planes.shape[-3:])

    def image(self, mean: Tensor, strength: float, bounds: Bounds) -> np.ndarray | Tensor:
        """The image moved by `strength` towards `mean`, with missing values as they were."""
        out = torch.empty_like(self._pixels)
        planes, targets = self._planes(self._pixels), self._planes(out)
        before, after = (x.to(out.device).reshape(planes.shape) for x in (self.batch, mean))
        for index in np.ndindex(planes.shape[:-2]):
            # Adding the change to the original keeps the digits that float32 cannot hold.
            given = planes[index].to(self._work)
            if self._missing is not None:
                given = given.where(
                    ~self._gaps(index), before[index].to(given) * self.scale + self.offset
                )
            plane = (after[index] - before[index]).to(given).mul_(strength * self.scale).add_(given)
            if bounds == "positive":  # which holds for the mean, and not for the input
                plane = plane.maximum((1 - strength) * given)
            plane = plane if out.is_floating_point() else _rounded(plane)
            targets[index] = plane.clamp_(*self._limits(index if bounds == "range" else None))
            del given, plane  # before the next two are made
        if self._tensor is not None and self._missing is None:
            return out.to(self._tensor)
        array = out.cpu().numpy().astype(self._array.dtype, copy=False)
        if self._missing is not None:
            np.copyto(array, self._array, where=self._missing)
        return self._masked(array) if self._tensor is None else torch.tensor(array).to(self._tensor)

    def floats(self, values: Tensor) -> np.ndarray | Tensor:
        """Values shaped like `batch`, in the image's layout. The two may share memory.

        They are NaN where the image is, and 0 at its other missing values.
        """
        out = self.in_layout(values)
        if self._missing is not None:
            blank = torch.where(self._pixels.to(self._work).isnan(), torch.nan, 0).to(out)
            out = blank.where(torch.tensor(self._missing, device=out.device), out)
        return (
            self._masked(out.cpu().numpy()) if self._tensor is None else out.to(self._tensor.device)
        )

    def everywhere(self, values: Tensor) -> np.ndarray | Tensor:
        """As `floats`, but with values also where the image has none."""
        out = self.in_layout(values)
        return out.cpu().numpy() if self._tensor is None else out.to(self._tensor.device)

    def missing(self) -> Tensor | None:
        """Where `batch` was filled in, or None if nowhere."""
        if self._missing is None:
            return None
        return self._planes(torch.from_numpy(self._missing)).reshape(self.batch.shape)

    def cropped(self, rows: slice, columns: slice) -> "Canvas":
        """A part of the image, with the units and the range of the whole."""
        window, part = [slice(None)] * (self._array.ndim - 1), copy.copy(self)
        window[-2:] = rows, columns
        window.insert(0 if self._axis is None else self._axis % self._array.ndim, slice(None))
        at = tuple(window) if self._array.ndim > 2 else (rows, columns)
        part.batch = self.batch[..., rows, columns]
        for name in ("_array", "_pixels", "_mask", "_missing"):
            setattr(part, name, None if (full := getattr(self, name)) is None else full[at])
        return part

    def in_layout(self, values: Tensor) -> Tensor:
        """From the shape of `batch` to that of the image."""
        planes = values.reshape(self._planes(self._pixels).shape)
        return planes.squeeze(-3) if self._axis is None else planes.movedim(-3, self._axis)

    def as_batch(self, values: Tensor) -> Tensor:
        """A value for each channel, each pixel or each value of the image, to go with `batch`."""
        planes = self._planes(self._pixels).shape
        if values.shape == planes[-3:-2]:
            return values.view(-1, 1, 1)
        if values.shape == planes[-2:]:
            return values
        try:
            return self._planes(values.expand(self._pixels.shape)).reshape(self.batch.shape)
        except RuntimeError as error:
            raise ValueError(
                f"a noise parameter of shape {tuple(values.shape)} does not fit an image of shape "
                f"{self._array.shape}: give one value for each channel, each pixel or each of both"
            ) from error

    def _masked(self, array: np.ndarray) -> np.ndarray:
        return array if self._mask is None else np.ma.array(array, mask=self._mask.copy())

    def _gaps(self, index: tuple[int, ...]) -> Tensor:
        """Where one plane is missing."""
        assert self._missing is not None
        return self._planes(torch.from_numpy(self._missing))[index].to(self._pixels.device)

    def _planes(self, pixels: Tensor) -> Tensor:
        """A (..., C, H, W) view."""
        return pixels.unsqueeze(-3) if self._axis is None else pixels.movedim(self._axis, -3)

    def _limits(self, index: tuple[int, ...] | None) -> tuple[float, float]:
        """Those of one plane's own values, or else of the type."""
        dtype = self._pixels.dtype
        info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
        low, high = map(float, (info.min, info.max) if index is None else self._ranges[index])
        # The largest 64-bit integers round up as floats, and would wrap round on the way back.
        return low, math.nextafter(high, 0) if high > info.max else high


def _rounded(plane: Tensor) -> Tensor:
    """Whole numbers, dithered if the counts are so low that rounding would move their mean."""
    sample = plane[:: len(plane) // 1024 | 1]  # of the rows, so that a large plane is not copied
    mean = sample.mean()
    if abs(sample.round().mean() - mean) <= 0.004 * abs(mean) or abs(mean) > 125:
        return plane.round_()
    rows, columns = (torch.arange(side).to(plane) for side in plane.shape)
    return plane.add_((0.5 + 0.7548777 * rows[:, None] + 0.5698403 * columns) % 1).floor_()


def _checked(image: ArrayLike | Tensor) -> np.ndarray:
    if isinstance(image, Tensor):
        image = (image.float() if image.dtype == torch.bfloat16 else image).numpy(force=True)
    if getattr(image, "mode", None) in ("P", "PA"):
        raise ValueError("the image holds a palette's indices; convert it to RGB first")
    array = np.asarray(image)
    if array.dtype.kind in "US":
        raise ValueError("the image must be an array of pixels; for a path, use denoise_file")
    if array.dtype.kind not in "iuf":
        raise ValueError(f"the image must hold integers or floats, not {array.dtype}")
    if array.ndim < 2:
        raise ValueError(f"the image needs a height and a width, but its shape is {array.shape}")
    if not array.size:
        raise ValueError(f"the image is empty: its shape is {array.shape}")
    return array


def _channel_axis(shape: tuple[int, ...], given: ChannelAxis, tensor: bool) -> int | None:
    if given is None or (given == "auto" and len(shape) == 2):
        return None
    if given != "auto":
        if (
            not isinstance(given, int | np.integer)
            or len(shape) < 3
            or not -len(shape) <= given < len(shape)
        ):
            raise ValueError(f"channel_axis={given!r} does not fit an image of shape {shape}")
        return int(given)
    axis, sides = (-3, shape[-2:]) if tensor else (-1, shape[-3:-1])
    if shape[axis] > 4 and shape[axis] >= min(*sides, 64):
        raise ValueError(
            f"the shape {shape} is ambiguous: pass channel_axis=0 or -1 to say where the channels "
            "are, or channel_axis=None for a stack of grey images"
        )
    return axis
