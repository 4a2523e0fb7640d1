import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from scoreprior.images.filters import convolve, pooled

sides, radii = st.integers(1, 9), st.integers(0, 3)


@given(sides, sides, radii, radii)
def test_convolve_agrees_with_scipy(height, width, rows, columns):
    rng = np.random.default_rng(0)
    x, kernel = (
        rng.normal(size=(2, width, height)),
        rng.normal(size=(2 * rows + 1, 2 * columns + 1)),
    )
    expected = ndimage.correlate(x.mT, kernel[None], mode="nearest")
    assert np.allclose(convolve(torch.tensor(x).mT, torch.tensor(kernel)), expected)


@pytest.mark.parametrize("factor", [1, 2, 3, 4, 12, 16])
def test_pooling_is_torchs_own(factor):
    x = torch.randn(2, 3, 48, 96, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(pooled(x, factor), torch.nn.functional.avg_pool2d(x, factor), atol=1e-6)
