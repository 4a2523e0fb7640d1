"""NaN, masked values and no-data marks."""

import numpy as np
import pytest
import torch
from conftest import CLEAN, NOISY, psnr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from skimage import data

import scoreprior as sp
from scoreprior.images.filling import filled
from scoreprior.images.missing import no_data_marks

GONE = (np.random.default_rng(0).random(NOISY.shape) < 0.02) | (np.arange(160) < 20)[:, None]
MARKED = {
    "NaN": np.where(GONE, np.nan, NOISY),
    "masked": np.ma.array(np.where(GONE, 255, NOISY), mask=GONE),
    "-9999": np.where(GONE, -9999, np.int16(NOISY)),
    "65535": np.where(GONE, 65535, np.uint16(NOISY)),
    "lowest float": np.where(GONE, np.finfo("f4").min, np.float32(NOISY)),
}
WAYS = {
    "blind": {},
    "told": {"noise": sp.Gaussian(20)},
    "scoredvi": {"method": "scoredvi"},
    "learned": {"prior": "score-gaussian"},
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", MARKED)
def test_missing_values_come_back_and_spoil_nothing(kind, way):
    image = MARKED[kind]
    found, whole = (sp.denoise(y, **WAYS[way]).image for y in (image, NOISY))
    assert (type(found), found.dtype) == (type(image), image.dtype)
    assert np.asarray(found)[GONE].tobytes() == np.asarray(image)[GONE].tobytes()
    assert np.array_equal(np.ma.getmask(found), np.ma.getmask(image))
    assert psnr(found[~GONE], CLEAN[~GONE]) > psnr(whole[~GONE], CLEAN[~GONE]) - 0.4


def test_what_lies_under_a_mask_takes_no_part():
    first, second = (
        sp.denoise(np.ma.array(np.where(GONE, hidden, NOISY), mask=GONE))
        for hidden in (0.0, np.inf)
    )
    assert np.array_equal(first.image.compressed(), second.image.compressed())
    assert first.noise == second.noise
    assert first.noise.sigma == pytest.approx(20, rel=0.1)


def test_the_std_is_missing_in_the_same_way():
    nan, masked, marked = (sp.denoise(MARKED[kind]).std for kind in ("NaN", "masked", "-9999"))
    assert np.array_equal(np.isnan(nan), GONE)
    assert np.array_equal(masked.mask, GONE)
    assert np.array_equal(marked == 0, GONE)


def test_a_tensor_keeps_its_nan():
    y = torch.tensor(MARKED["NaN"]).permute(2, 0, 1).bfloat16()
    found = sp.denoise(y).image
    assert found.dtype == y.dtype and torch.equal(found.isnan(), y.isnan())


@given(hnp.arrays(bool, st.tuples(st.integers(1, 40), st.integers(1, 40), st.integers(1, 3))))
def test_any_part_may_be_missing(gone):
    image = np.where(gone, np.nan, np.random.default_rng(0).normal(size=gone.shape))
    assert np.array_equal(np.isnan(sp.denoise(image).image), gone)


@given(hnp.arrays(bool, st.tuples(st.integers(1, 40), st.integers(1, 40))))
def test_a_filling_is_a_mean_of_what_is_there(gone):
    gone[0, 0] = False
    x, missing = 5 + torch.rand(1, 1, *gone.shape), torch.tensor(gone)[None, None]
    found = filled(x.masked_fill(missing, torch.nan), missing)
    assert torch.equal(found[~missing], x[~missing])
    assert x[~missing].min() - 1e-5 <= found.min() <= found.max() <= x[~missing].max() + 1e-5


def test_marks_are_found_beside_data_of_any_width():
    heights = np.random.default_rng(0).uniform(0, 8848, 10000).round()
    heights[:9], heights[9:6000] = -32768, -9999
    assert no_data_marks(heights) == [-32768, -9999]


@pytest.mark.parametrize(
    "values",
    [
        data.camera(),
        np.append(data.camera() // 8 + 100, [0, 0, 255, 255]),  # salt and pepper
        np.random.default_rng(0).poisson(0.01, 9999),
        np.append(np.arange(100), 1e6),  # a lone hot pixel
        np.tile([0, 65535], 99),
    ],
)
def test_real_values_are_not_taken_for_marks(values):
    assert no_data_marks(values) == []
