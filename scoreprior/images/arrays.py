"""From a caller's array, of any type, range and layout, to a float batch near 0..1, and back."""

from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from scoreprior.ranges import sampled_range

ChannelAxis = int | Literal["auto"] | None
FARTHEST = 1e5  # outliers are held this many ranges out, so that float32 can square them


class Canvas:
    """A caller's image, with the layout and units that its results must come back in.

    `batch` is (image - offset) / scale, shaped (B, C, H, W). One scale serves the whole array.
    """

    def __init__(self, image: ArrayLike | Tensor, channel_axis: ChannelAxis = "auto") -> None:
        self._tensor = image if isinstance(image, Tensor) else None
        self._array = _checked(image)
        self._axis = _channel_axis(self._array.shape, channel_axis, self._tensor is not None)
        self._work = np.result_type(self._array.dtype, np.float32)
        limits = self._array.min(), self._array.max()
        for name, found in (("NaN", np.isnan), ("infinity", np.isinf)):
            if found(limits).any():
                raise ValueError(
                    f"the image contains {name}; replace it first, as with np.nan_to_num"
                )

        low, high = sampled_range(self._array)
        self.offset = low
        self.white = (
            255 if self._array.dtype == np.uint8 else None
        )  # deeper types are seldom filled
        self.scale = (high - low) or float(limits[1]) - float(limits[0]) or 1.0

        planes = self._planes(self._array)
        batch = np.empty(planes.shape, np.float32)
        for index in np.ndindex(planes.shape[:-2]):
            batch[index] = self._normalised(planes[index])
        self.batch = torch.from_numpy(batch.reshape(-1, *planes.shape[-3:]))

    def image(self, mean: Tensor, strength: float, bounded: bool) -> np.ndarray | Tensor:
        """The image moved by `strength` towards `mean`; if `bounded`, within each plane's range."""
        out = np.empty(self._array.shape, self._array.dtype)
        planes, targets = self._planes(self._array), self._planes(out)
        before, after = (x.cpu().numpy().reshape(planes.shape) for x in (self.batch, mean))
        whole = out.dtype.kind in "iu"
        for index in np.ndindex(planes.shape[:-2]):
            # Adding the change to the original keeps the digits that float32 cannot hold.
            plane = np.multiply(
                after[index] - before[index], strength * self.scale, dtype=self._work
            )
            plane += planes[index]
            plane = _rounded(plane) if whole else plane
            targets[index] = plane.clip(
                *self._bounds(planes[index] if bounded else None), out=plane
            )
        return out if self._tensor is None else torch.from_numpy(out).to(self._tensor)

    def floats(self, values: Tensor) -> np.ndarray | Tensor:
        """Values shaped like `batch`, in the image's layout. The two may share memory."""
        planes = values.cpu().numpy().reshape(self._planes(self._array).shape)
        out = planes.squeeze(-3) if self._axis is None else np.moveaxis(planes, -3, self._axis)
        return out if self._tensor is None else torch.from_numpy(out).to(self._tensor.device)

    def _planes(self, array: np.ndarray) -> np.ndarray:
        """A (..., C, H, W) view."""
        return array[..., None, :, :] if self._axis is None else np.moveaxis(array, self._axis, -3)

    def _normalised(self, plane: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            plane = np.subtract(plane, self.offset, dtype=self._work)
            plane /= self.scale
        return plane.clip(-FARTHEST, FARTHEST, out=plane)

    def _bounds(self, plane: np.ndarray | None) -> tuple[float, float]:
        dtype = self._array.dtype
        info = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        low, high = map(
            float, (info.min, info.max) if plane is None else (plane.min(), plane.max())
        )
        # The largest 64-bit integers round up as floats, and would wrap round on the way back.
        return low, float(np.nextafter(high, 0)) if dtype.kind != "f" and high > info.max else high


def _rounded(plane: np.ndarray) -> np.ndarray:
    """Whole numbers, dithered if the counts are so low that rounding would move their mean."""
    nearest, mean = np.rint(plane), plane.mean()
    if abs(nearest.mean() - mean) <= 0.004 * abs(mean) or abs(mean) > 125:
        return nearest
    rows, columns = np.ogrid[: plane.shape[0], : plane.shape[1]]
    return np.floor(plane + (0.5 + 0.7548777 * rows + 0.5698403 * columns) % 1)


def _checked(image: ArrayLike | Tensor) -> np.ndarray:
    if isinstance(image, Tensor):
        image = (image.float() if image.dtype == torch.bfloat16 else image).numpy(force=True)
    if np.ma.is_masked(image):
        raise ValueError("the image has masked values; fill them first")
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
        return given
    axis, sides = (-3, shape[-2:]) if tensor else (-1, shape[-3:-1])
    if shape[axis] > 4 and shape[axis] >= min(*sides, 64):
        raise ValueError(
            f"the shape {shape} is ambiguous: pass channel_axis=0 or -1 to say where the channels "
            "are, or channel_axis=None for a stack of grey images"
        )
    return axis
