"""Pictures and noise unlike those of the benchmarks: no error is added, and the noise goes."""

import numpy as np
import pytest
import torch
from conftest import CLEAN, KERNEL, draw, psnr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data, transform

import scoreprior as sp
from scoreprior.noise.light import keep_light

ROWS, COLUMNS = np.indices((128, 128))
GREY = data.camera()[100:228, 200:328] / 255
PHOTO = np.float64(data.rocket()[150:406, 190:446])
SHAPES = {
    "photo": GREY,
    "colour": CLEAN / 255,
    "soft": ndimage.gaussian_filter(GREY, 2.5),
    "step": 1.0 * (ROWS + COLUMNS / 3 > 70),
    "stars": np.exp(-((ROWS % 43 - 20) ** 2 + (COLUMNS % 37 - 20) ** 2) / 12),
    "waves": (1 + np.sin(ROWS / 9) * np.cos(COLUMNS / 13)) / 2,
    "print": data.page()[40:168, :128] / 255,
}


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


def coverage(result, clean, where=...):
    return np.mean((np.abs(result.image - clean) <= 1.645 * result.std)[where])


@settings(max_examples=60)
@given(st.sampled_from(list(SHAPES)), st.floats(0, 6), st.booleans(), st.integers(0, 999))
def test_told_the_true_noise_the_error_never_exceeds_the_inputs(shape, power, counted, seed):
    """The picture's range is from 1 to a million stds of the noise."""
    rng, clean = np.random.default_rng(seed), SHAPES[shape] * 10**power
    if counted:
        clean = (clean + 1) * 10**power
        noisy, model = np.float64(rng.poisson(clean)), sp.Poisson(1)
    else:
        noisy, model = rng.normal(clean), sp.Gaussian(1)
    result = sp.denoise(noisy, noise=model)
    # Where nothing can be gained, the two errors differ by chance, in the fourth digit.
    assert rms(result.image - clean) <= 1.001 * rms(noisy - clean)


@pytest.mark.parametrize("noise", [None, sp.Poisson(1)])
def test_a_dim_room_is_denoised_beside_a_window(noise):
    clean = (500 * (CLEAN / 255) ** 2.2 + 5) * np.where(np.arange(160) < 40, 1000, 1)[:, None]
    noisy, room = np.float64(np.random.default_rng(0).poisson(clean)), np.s_[:, 48:]
    result = sp.denoise(noisy, noise=noise)
    assert rms((result.image - clean)[room]) < 0.7 * rms((noisy - clean)[room])
    assert coverage(result, clean, room) > 0.75


@pytest.mark.parametrize("noise", [None, sp.Poisson(1)])
def test_a_bright_stain_does_not_print_through_on_a_dim_one(noise):
    clean = np.dstack([20 * GREY, 2e3 * GREY.T, 5e4 * CLEAN[:, :128, 1] / 255]) + 1
    noisy = np.float64(np.random.default_rng(0).poisson(clean))
    error = sp.denoise(noisy, noise=noise).image - clean
    assert rms(error[..., 0]) < 0.45 * rms((noisy - clean)[..., 0])


def test_precise_data_is_not_spoilt_blind():
    clean = 4e4 * SHAPES["soft"]
    noisy = np.random.default_rng(0).normal(clean, 3)
    assert rms(sp.denoise(noisy).image - clean) < 1.02 * rms(noisy - clean)


def test_a_clean_code_of_single_pixels_is_kept():
    code = np.pad(255 * np.random.default_rng(1).integers(2, size=(41, 41), dtype=np.uint8), 6)
    assert psnr(sp.denoise(code).image, code) > 40


def blurred(rng, *widths):
    field = ndimage.gaussian_filter(rng.normal(size=PHOTO.shape[:2]), widths)[..., None]
    return field / field.std()


STRANGE = {
    "bands": lambda rng: PHOTO + rng.normal(0, 6, PHOTO.shape) + rng.normal(0, 12, (256, 1, 1)),
    "hum": lambda rng: rng.normal(PHOTO, 4) + 12 * np.sin(np.arange(256) * 1.1)[:, None],
    "grain": lambda rng: PHOTO + 12 * blurred(rng, 1, 1),
    "streaks": lambda rng: PHOTO + 12 * blurred(rng, 4, 0),
    "impulses": lambda rng: np.where(rng.random(PHOTO.shape) < 0.04, 255, rng.normal(PHOTO, 3)),
    "speckle": lambda rng: PHOTO * np.hypot(*(blurred(rng, 1, 1) for _ in "ri")) / 1.2533,
}


UNMET = pytest.mark.xfail(reason="hum along an axis is taken for stripes, and upright lines go too")


@pytest.mark.parametrize("kind", [pytest.param(k, marks=[UNMET] * (k == "hum")) for k in STRANGE])
def test_strange_noise_goes_and_the_std_covers_what_is_left(kind):
    noisy = STRANGE[kind](np.random.default_rng(0))
    result = sp.denoise(noisy)
    assert psnr(result.image, PHOTO) > psnr(noisy, PHOTO) + 5
    assert coverage(result, PHOTO) > 0.75


def test_an_enlarged_photo_is_denoised():
    clean = np.float64(CLEAN[:64, :64])
    noisy, clean = (
        transform.rescale(x, 4, order=3, channel_axis=2)
        for x in (np.random.default_rng(0).normal(clean, 15), clean)
    )
    assert psnr(sp.denoise(noisy).image, clean) > psnr(noisy, clean) + 4


def test_keeping_the_light_puts_no_clipping_bias_back():
    clean = np.where(COLUMNS < 64, 10.0, 128)
    noisy = np.random.default_rng(0).normal(clean, 50).clip(0, 255).round()
    dark = np.s_[:, :48]
    assert noisy[dark].mean() > 24
    assert sp.denoise(noisy).image[dark].mean() == pytest.approx(10, abs=5)
    kept = keep_light(*(torch.tensor(x)[None, None] for x in (clean, noisy)))[0, 0]
    assert float(kept[dark].mean()) == pytest.approx(10, abs=0.1)


def test_a_model_that_needs_light_gives_no_negative_result():
    model = sp.Filtered(sp.Poisson(0.2), KERNEL)
    noisy = draw(model, torch.tensor(255 * data.shepp_logan_phantom()[::3, ::3]))
    assert sp.denoise(noisy, noise=model).image.min() == 0
    mixed = sp.PlusGaussian(model, 10)
    noisy = draw(mixed, noisy.clamp(min=0))
    assert torch.equal(sp.denoise(noisy, noise=mixed, strength=0).image, noisy)
