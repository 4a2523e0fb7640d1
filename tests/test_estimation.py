"""The noise, as read from one image, and the score that goes with it."""

import numpy as np
import pytest
import torch
from conftest import KERNEL, SIXTEEN, draw
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

import scoreprior as sp
from scoreprior.noise import kernels
from scoreprior.noise.spectra import correlations, shaping_kernel
from scoreprior.noise.stabilising import Stabiliser

X = torch.tensor(data.coffee()[60:316, 160:416]).permute(2, 0, 1).float()


@settings(max_examples=16)
@given(
    st.one_of(
        st.builds(sp.Gaussian, st.floats(8, 50)),
        st.builds(sp.Gamma, st.floats(8, 80)),
        st.builds(sp.Poisson, st.floats(0.05, 0.5)),
        st.builds(sp.Rayleigh, st.floats(0.25, 0.5)),
    )
)
def test_the_family_and_its_level_are_found(model):
    found = sp.estimate_noise(draw(model, X))
    assert type(found) is type(model)
    level = next(iter(vars(model)))
    assert getattr(found, level) == pytest.approx(getattr(model, level), rel=0.15)
    assert getattr(found, "kernel", None) is None


def test_poisson_plus_gaussian_noise_is_found_in_any_units():
    y = draw(sp.PlusGaussian(sp.Poisson(0.2), 15), X)
    for gain in (1, 1 / 255, 257):
        found = sp.estimate_noise(y * gain)
        assert (found.inner.rate, found.sigma) == pytest.approx((0.2 / gain, 15 * gain), rel=0.15)


def test_correlated_noise_comes_back_with_its_std_and_its_correlation():
    y = draw(sp.Gaussian(25, kernel=KERNEL), X)
    found = sp.estimate_noise(y)
    assert found.sigma == pytest.approx(float((y - X).std()), rel=0.1)
    assert (correlations(draw(found, 0 * X)) - correlations(y - X)).abs().max() < 0.12


@pytest.mark.parametrize(
    "image", [np.zeros((40, 40)), np.full((1, 1), 7), np.eye(3), np.arange(900.0)[None] - 1e3]
)
def test_an_image_without_noise_still_has_a_model_and_a_score(image):
    result = sp.denoise(image)
    assert result.noise.describe(torch.tensor([[image.mean()]]))[0] <= 0.5 * np.ptp(image) + 1e-3
    assert np.isfinite(result.score).all()


@given(st.floats(0.3, 3))
def test_a_shaping_kernel_can_always_be_inverted(width):
    offsets = torch.arange(-4.0, 5)
    bell = (-(offsets[:, None] ** 2 + offsets**2) / (2 * width**2)).exp()
    taps = shaping_kernel(bell, 0.5, 0.003)
    x = X[0, :32, :32].double()
    assert torch.allclose(kernels.apply(taps, kernels.apply(taps, x), inverse=True), x)


def test_the_score_is_tweedies_for_gaussian_noise():
    y = draw(sp.Gaussian(25), X).permute(1, 2, 0).numpy()
    told, blind = sp.denoise(y, noise=sp.Gaussian(25)), sp.denoise(y)
    assert np.allclose(y + 625 * told.score, told.image, atol=1e-2)
    assert np.corrcoef(told.score.flat, blind.score.flat)[0, 1] > 0.98


@pytest.mark.parametrize("model", SIXTEEN, ids=range(1, 17))
def test_every_model_gives_a_finite_score_that_points_to_the_clean_image(model):
    x = X[:, :48, :48] + 10
    y = draw(model, x)
    score = sp.denoise(y, noise=model).score
    assert score.isfinite().all()
    assert (score.sign() * (x - model.unbias(y))).mean() > 0


@pytest.mark.parametrize("model", [sp.Gamma(26), sp.Poisson(0.2), sp.Gaussian(10, 0.1)])
def test_stabilised_noise_has_unit_std_and_the_inverse_is_unbiased(model):
    x = torch.tensor([60.0, 120, 240]).view(3, 1, 1).expand(3, 256, 256)
    z = draw(model, x)
    transform = Stabiliser(model, z)
    t = transform.forward(z)
    assert t.std((1, 2)).tolist() == pytest.approx([1] * 3, abs=0.04)
    assert transform.inverse(t.mean((1, 2))).tolist() == pytest.approx([60, 120, 240], rel=0.004)


@given(st.integers(0, 250), st.integers(0, 250), st.sampled_from([2, 20, 40, 48]), st.booleans())
def test_a_small_clean_crop_gets_a_model_that_keeps_its_brightness(top, left, side, grey):
    crop = (data.camera() if grey else data.chelsea())[top : top + side, left : left + side]
    assert sp.estimate_noise(crop).unbias(torch.ones(4, 4)).mean() == pytest.approx(1)


def test_a_mixtures_score_is_that_of_a_gaussian_with_its_moments():
    model, x = sp.PlusGaussian(sp.Filtered(sp.Poisson(0.2), KERNEL), 10), X[0, :4, :4].double()
    matrix = kernels.apply(KERNEL, torch.eye(16).double().view(16, 4, 4)).flatten(1).T
    covariance = matrix @ (5 * x).flatten().diag() @ matrix.T + 100 * torch.eye(16)
    y = draw(model, x)
    wanted = torch.linalg.solve(covariance, matrix @ x.flatten() - y.flatten())
    assert torch.allclose(model.finite_score(x, y).flatten(), wanted, atol=1e-3)
