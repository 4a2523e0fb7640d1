"""Missing data: NaN, masked values and no-data marks. They take no part, and stay unchanged."""

import numpy as np

from scoreprior.images.ranges import even_sample

MAX_MARKS = 2  # at each end of the range
MIN_LEVELS = 256  # between a mark and the data, so that black and white in 8 bits are no marks


def find_missing(array: np.ndarray, masked: np.ndarray | np.bool_) -> np.ndarray | None:
    """Where the array is missing, or None if nowhere."""
    missing = masked | np.isnan(array) if array.dtype.kind == "f" else masked
    present = array[~missing] if missing.any() else array
    for mark in no_data_marks(present):
        missing = missing | (array == mark)
    return np.array(missing, order="C") if missing.any() else None


def no_data_marks(values: np.ndarray) -> list[np.generic]:
    """Values such as -9999, which repeat exactly and lie farther from the rest than it is wide."""
    if not values.size:
        return []
    distinct = np.unique(np.append(even_sample(values), [values.min(), values.max()]))
    distinct = distinct[np.isfinite(distinct)]
    levels = distinct.astype(np.float64) / 2  # halved, so that differences are finite
    far: list[np.generic] = []
    for below in range(MAX_MARKS + 1):
        for above in range(MAX_MARKS + 1):
            rest = levels[below : len(levels) - above]
            if len(rest) < 2:
                continue
            reach = max(rest[-1] - rest[0], MIN_LEVELS * float(np.diff(rest).min()))
            apart = np.maximum(rest[0] - levels, levels - rest[-1]) > reach
            if apart.sum() == below + above > len(far):
                far = list(distinct[apart])
    return [value for value in far if np.count_nonzero(values == value) > 1]
