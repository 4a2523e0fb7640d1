"""The range of an image's own values, and the one rule for those that lie far outside it."""

import numpy as np

SAMPLE = 4096
BULK = 0.02  # the share at each end that the bulk leaves out
REACH = 6  # how many widths of the bulk a value may lie outside it


def even_sample(values: np.ndarray) -> np.ndarray:
    return values.flat[:: values.size // SAMPLE | 1]


def sampled_range(array: np.ndarray) -> tuple[float, float]:
    """The least and greatest of the values that are not far outside the rest."""
    values = even_sample(array).astype(np.float64)
    # Saturation can be any share of the image, but it is the image's extreme.
    inner = values[(values > values.min()) & (values < values.max())]
    low, high = np.quantile(inner, [BULK, 1 - BULK]) if inner.size > 16 else (0, 0)
    if high > low:
        values = values[np.abs(values - (low + high) / 2) <= (REACH + 0.5) * (high - low)]
    return float(values.min()), float(values.max())


def peak(values: np.ndarray) -> float:
    """The largest magnitude, outliers apart."""
    return max(map(abs, sampled_range(values)))


def inlier_bounds(values: np.ndarray) -> tuple[float, float]:
    """A value is an outlier if it lies more than the whole of `sampled_range` outside it.

    The bundled prior has no need of this. Methods that expect values near 0..1 let outliers pass.
    """
    low, high = sampled_range(values)
    return (2 * low - high, 2 * high - low) if high > low else (-np.inf, np.inf)
