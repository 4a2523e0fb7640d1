"""Noise whose mean is not x: Rician noise, amplitude speckle, and users' own models."""

import numpy as np
import pytest
import torch
from conftest import draw, psnr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from skimage import data

import scoreprior as sp
from scoreprior.cli.options import parse_noise

PHANTOM = torch.tensor(200 * data.shepp_logan_phantom()[::2, ::2]).float()
PHOTO = torch.tensor(data.camera()[100:228, 200:328]).float()
LAWS = [
    (sp.Rician(10), lambda x: stats.rice(x / 10, scale=10)),
    (sp.Nakagami(1), lambda x: stats.nakagami(1, scale=x)),
    (sp.Nakagami(3.5), lambda x: stats.nakagami(3.5, scale=x)),
]
laws = pytest.mark.parametrize(("model", "law"), LAWS)


def scalar(value):
    return torch.tensor([[value]], dtype=torch.float64)


@laws
def test_samples_follow_their_law(model, law):
    drawn = draw(model, torch.full((400, 400), 15.0))
    assert stats.kstest(drawn.flatten(), law(15).cdf).statistic < 0.005


@laws
@given(st.floats(1, 200), st.floats(0.01, 0.99))
def test_the_density_the_score_and_the_moments_are_those_of_the_law(model, law, x, quantile):
    y = scalar(law(x).ppf(quantile)).requires_grad_()
    density = model.log_density(scalar(x), y)
    score, y = torch.autograd.grad(density, y)[0], y.detach()
    assert density.item() == pytest.approx(law(x).logpdf(y.item()))
    assert model.likelihood_score(scalar(x), y).item() == pytest.approx(score.item(), abs=1e-9)
    assert model.invert(y, score).item() == pytest.approx(x, rel=1e-4)
    mean, std = (model.unbias(scalar(value)) for value in (law(x).mean(), law(x).std()))
    assert model.from_mean(mean).item() == pytest.approx(x, rel=1e-3)
    assert model.describe(mean)[0].item() == pytest.approx(std.item(), rel=1e-3)


def test_the_command_line_spells_them():
    assert parse_noise("rician:10") == sp.Rician(10)
    assert parse_noise("nakagami:2+gaussian:3") == sp.PlusGaussian(sp.Nakagami(2), 3)


@pytest.mark.parametrize("method", ["tweedie", "scoredvi"])
def test_the_rician_floor_is_removed(method):
    noisy, air = draw(sp.Rician(15), PHANTOM), PHANTOM == 0
    result = sp.denoise(noisy, noise=sp.Rician(15), method=method)
    assert noisy[air].mean() > 18
    assert 0 <= result.image[air].min() <= result.image[air].mean() < 5
    assert float(result.image[(PHANTOM - 40).abs() < 1].mean()) == pytest.approx(40, abs=1.5)
    assert ((result.image - PHANTOM).abs() <= 1.645 * result.std).float().mean() > 0.75


def test_amplitude_speckle_goes_and_the_brightness_is_restored():
    found = sp.denoise(draw(sp.Nakagami(1), PHOTO), noise=sp.Nakagami(1)).image
    assert float(found.mean() / PHOTO.mean()) == pytest.approx(1, abs=0.015)
    assert psnr(found, PHOTO) > 23


class Bent(sp.NoiseModel):
    """y = curve(x) + sigma n."""

    def __init__(self, curve, sigma):
        self.curve, self.sigma = curve, sigma

    def sample(self, x, generator=None):
        return self.curve(x) + self.sigma * torch.randn(x.shape, generator=generator)

    def likelihood_score(self, x, y):
        return (self.curve(x) - y) / self.sigma**2


@pytest.mark.parametrize(
    "model",
    [
        Bent(torch.sqrt, 0.7),
        Bent(lambda x: x**2 + 100 * x, 4000),
        Bent(lambda x: 1 - (-x / 200).exp(), 0.04),
        Bent(lambda x: 3 * x + 500, 45),
        sp.PlusGaussian(Bent(torch.sqrt, 0.5), 0.5),
    ],
    ids=["root", "square", "saturating", "line", "composite"],
)
def test_a_users_model_may_have_any_increasing_mean(model):
    result = sp.denoise(draw(model, PHOTO), noise=model)
    assert result.noise is model
    assert float(result.image.mean() / PHOTO.mean()) == pytest.approx(1, abs=0.015)
    assert psnr(result.image, PHOTO) > 28
    assert ((result.image - PHOTO).abs() <= 1.645 * result.std).float().mean() > 0.8


def test_a_mean_that_falls_and_bends_is_refused():
    model = Bent(lambda x: 100 / (1 + x), 1)
    with pytest.raises(ValueError, match="must grow"):
        sp.denoise(draw(model, PHOTO), noise=model)


@pytest.mark.parametrize("shape", [(3,), (128, 128), (128, 128, 1), (128, 128, 3)])
def test_a_gaussians_std_may_differ_by_channel_and_pixel(shape):
    clean = np.float64(data.astronaut()[:128, 150:278])
    sigma = np.linspace(3, 40, np.prod(shape)).reshape(shape)
    full = sigma[..., None] if len(shape) == 2 else sigma
    noisy = np.random.default_rng(0).normal(clean, full)
    mapped, even = (sp.denoise(noisy, noise=sp.Gaussian(s)) for s in (sigma, rms(sigma)))
    calm = np.broadcast_to(full < 10, clean.shape)
    assert psnr(mapped.image[calm], clean[calm]) > psnr(even.image[calm], clean[calm]) + 0.5
    assert mapped.noise == sp.Gaussian(sigma) != even.noise
    assert np.allclose(noisy + full**2 * mapped.score, mapped.image, atol=0.01)


def test_no_score_is_fitted_to_a_map_of_stds():
    with pytest.raises(ValueError, match="one sigma"):
        sp.fit_score(PHOTO, noise=sp.Gaussian(np.ones(PHOTO.shape)))


def rms(x):
    return np.sqrt(np.mean(x**2))
