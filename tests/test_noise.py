"""Noise models against scipy's distributions and filters, and telling the prior about them."""

import numpy as np
import pytest
import torch
from conftest import CLEAN, KERNEL, SIXTEEN, draw, psnr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

import scoreprior as sp
from scoreprior.noise import kernels

FLAT = torch.full((400, 400), 100.0, dtype=torch.float64)


@pytest.mark.parametrize(
    ("model", "law"),
    [
        (sp.Gaussian(25, 0.1), stats.norm(100, 35)),
        (sp.Gamma(26), stats.gamma(26, scale=100 / 26)),
        (sp.Rayleigh(0.3), stats.rayleigh(100, 30)),
        (sp.PlusGaussian(sp.Gaussian(3), 4), stats.norm(100, 5)),
    ],
)
def test_samples_follow_their_law(model, law):
    assert stats.kstest(draw(model, FLAT).flatten(), law.cdf).statistic < 0.005


def test_poisson_samples_follow_their_law():
    counts = (draw(sp.Poisson(0.2), FLAT) * 0.2).round().long().flatten().bincount().numpy()
    assert np.abs(counts / counts.sum() - stats.poisson(20).pmf(range(len(counts)))).max() < 0.002


@pytest.mark.parametrize("model", SIXTEEN)
def test_the_stated_moments_are_those_of_the_samples(model):
    error = model.unbias(draw(model, FLAT)) - FLAT
    variance, covariance = (float(moment.mean()) for moment in model.covariance(FLAT))
    assert abs(error.mean()) < 0.3
    assert float(error.var()) == pytest.approx(variance, rel=0.02)
    assert float((error * error.roll(1, 0)).mean()) == pytest.approx(
        covariance, abs=0.02 * variance
    )


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 9))
def test_a_kernel_is_a_circular_convolution_that_can_be_undone(seed, height, width):
    rng = np.random.default_rng(seed)
    kernel, x = rng.uniform(-0.05, 0.05, (3, 5)), torch.from_numpy(rng.normal(size=(height, width)))
    kernel[1, 2] = 1
    y = kernels.apply(kernel, x)
    assert np.allclose(y, ndimage.convolve(x, kernel, mode="wrap"))
    assert np.allclose(kernels.apply(kernel, y, inverse=True), x)


@pytest.mark.parametrize("model", SIXTEEN)
def test_being_told_the_noise_is_no_worse_than_guessing_it(model):
    noisy = draw(model, torch.tensor(CLEAN, dtype=torch.float32).permute(2, 0, 1)).permute(1, 2, 0)
    told, blind = (psnr(sp.denoise(noisy.numpy(), noise=n).image, CLEAN) for n in (model, None))
    assert told > max(blind - 0.1, psnr(noisy.numpy(), CLEAN) + 4)


def test_noise_parameters_are_in_the_images_units():
    noisy = draw(sp.Poisson(0.2), torch.tensor(CLEAN[..., 0], dtype=torch.float32)).numpy()
    levels = sp.denoise(noisy, noise=sp.Poisson(0.2)).image
    assert psnr(sp.denoise(noisy / 255, noise=sp.Poisson(51)).image * 255, levels) > 55


@pytest.mark.parametrize("photons", [0.1, 1, 3])
def test_scarce_photons_are_smoothed_and_not_lost(photons):
    clean = CLEAN[..., 0] * (photons / CLEAN[..., 0].mean())
    counts = np.float32(np.random.default_rng(0).poisson(clean))
    result = sp.denoise(counts, noise=sp.Poisson(1)).image
    assert result.mean() == pytest.approx(counts.mean(), rel=0.01)
    assert psnr(result, clean) > psnr(counts, clean) + 8


@pytest.mark.parametrize("model", [sp.Gaussian(3), sp.Gaussian(80), SIXTEEN[14]])
def test_a_flat_picture_has_no_noise_to_lose_whatever_is_given(model):
    flat = np.full((40, 40, 3), 100.0)
    assert np.allclose(sp.denoise(flat, noise=model).image, flat, atol=0.01)


def test_a_page_of_a_stack_has_the_spectrum_of_its_own_brightness():
    model = sp.PlusGaussian(sp.Filtered(sp.Gamma(26), KERNEL), 3)
    clean = torch.tensor(CLEAN[:48, :48, 1]) * torch.tensor([0.05, 1]).view(2, 1, 1)
    noisy = draw(model, clean)
    together = sp.denoise(noisy, noise=model, channel_axis=None).image
    for page, found in zip(noisy, together, strict=True):
        alone = sp.denoise(page, noise=model).image
        assert (found - alone).std() < 0.03 * (page - alone).std()


def test_known_noise_survives_a_large_offset():
    noisy = draw(sp.Gaussian(20), torch.tensor(CLEAN[..., 0]).double()).numpy()
    near, far = (sp.denoise(noisy + c, noise=sp.Gaussian(20)).image - c for c in (0, 1e10))
    assert psnr(far, near) > 55


@pytest.mark.parametrize("model", SIXTEEN)
def test_black_stays_black(model):
    result = sp.denoise(np.zeros((20, 20), np.uint8), noise=model)
    assert result.image.max() <= 2
    assert np.isfinite(result.std).all()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: sp.Gaussian(0), "sigma must be finite and greater than 0"),
        (lambda: sp.Gaussian(1, slope=-1), "slope"),
        (lambda: sp.Gamma(float("nan")), "alpha"),
        (lambda: sp.Poisson(-1), "rate"),
        (lambda: sp.Filtered(sp.Gamma(26), np.ones((3, 3)) / 9), "cannot be inverted"),
        (lambda: sp.Gaussian(1, kernel=[1, 2]), "2-D"),
    ],
)
def test_bad_parameters_are_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
