"""The range of an image's own values, apart from hot pixels and no-data marks."""

import numpy as np

SAMPLE = 4096
BULK = 0.02  # the share at each end that the bulk leaves out
REACH = 6  # how many widths of the bulk a value may lie outside it


def inlier_range(sample: np.ndarray) -> tuple[float, float]:
    """The least and greatest of the values that are not far outside the rest."""
    values = sample.astype(np.float64)
    # Saturation and no-data marks can be any share of the image, but they are its extremes.
    inner = values[(values > values.min()) & (values < values.max())]
    low, high = np.quantile(inner, [BULK, 1 - BULK]) if inner.size > 16 else (0, 0)
    if high > low:
        values = values[np.abs(values - (low + high) / 2) <= (REACH + 0.5) * (high - low)]
    return float(values.min()), float(values.max())


def sampled_range(values: np.ndarray) -> tuple[float, float]:
    """`inlier_range`, from an even sample of any array."""
    return inlier_range(values.flat[:: values.size // SAMPLE | 1])


def peak(values: np.ndarray) -> float:
    """The largest magnitude, outliers apart."""
    return max(map(abs, sampled_range(values)))


def outliers(values: np.ndarray) -> np.ndarray:
    """Where the values lie more than the whole of `sampled_range` outside it."""
    low, high = sampled_range(values)
    return (np.abs(values - (low + high) / 2) > 1.5 * (high - low)) & (high > low)
