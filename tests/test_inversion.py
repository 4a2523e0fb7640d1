"""Scores and their inversions, against autograd and quadrature."""

import math

import numpy as np
import pytest
import torch
from conftest import CLEAN, FAMILIES, SIXTEEN, draw, psnr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from torch import distributions

import scoreprior as sp

SKEWED = np.array([[0, 0.1, 0.05], [0.2, 0.7, 0], [0, -0.05, 0]])
GRID = torch.linspace(20, 250, 40_001, dtype=torch.float64)
X = 100 + 80 * torch.rand(4, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(1))


def log_rayleigh(x, y):
    law = distributions.Weibull(0.3 * math.sqrt(2) * x, 2.0, validate_args=False)
    return law.log_prob((y - x).clamp(min=1e-300))


LAWS = {
    sp.Gaussian(25): lambda x, y: distributions.Normal(x, 25).log_prob(y),
    sp.Gaussian(25, 0.1): lambda x, y: distributions.Normal(x, 25 + 0.1 * x).log_prob(y),
    sp.Gamma(26): lambda x, y: distributions.Gamma(26, 26 / x).log_prob(y),
    sp.Poisson(0.2, exact=True): lambda x, y: distributions.Poisson(
        0.2 * x, validate_args=False
    ).log_prob(0.2 * y),
    sp.Rayleigh(0.3): log_rayleigh,
}


def gradient(log_density, y):
    y = y.clone().requires_grad_()
    return torch.autograd.grad(log_density(y).sum(), y)[0]


def matrix(kernel):
    basis = np.eye(X.numel()).reshape(-1, *X.shape)
    return torch.tensor(
        np.array([ndimage.convolve(e, kernel, mode="wrap").ravel() for e in basis])
    ).T


def toy(model, y, bumps=((60, 8), (120, 15), (180, 10))):
    """The true score at y and the posterior on GRID, for a prior of Gaussian bumps."""
    prior = torch.stack([distributions.Normal(*bump).log_prob(GRID) for bump in bumps]).logsumexp(0)
    y = torch.tensor([[y]], dtype=torch.float64)
    score = gradient(lambda y: (prior + LAWS[model](GRID, y)).logsumexp(-1), y)
    return y, score, (prior + LAWS[model](GRID, y)).softmax(-1)[0]


@pytest.mark.parametrize("model", LAWS)
def test_the_likelihood_score_is_the_gradient_of_the_log_density(model):
    y = draw(model, X)
    assert torch.allclose(model.likelihood_score(X, y), gradient(lambda y: LAWS[model](X, y), y))


def test_the_papers_half_is_near_the_exact_poisson_score():
    y = draw(sp.Poisson(0.2), X)
    half, exact = (sp.Poisson(0.2, exact).likelihood_score(X, y) for exact in (False, True))
    assert 0 < (half - exact).abs().max() < 1e-4


@pytest.mark.parametrize("added", [0, 10])
def test_correlated_and_mixed_gaussian_scores(added):
    a = matrix(SKEWED) * (25 + 0.1 * X.flatten())
    law = distributions.MultivariateNormal(X.flatten(), a @ a.T + added**2 * torch.eye(len(a)))
    model = sp.Gaussian(25, 0.1, SKEWED)
    model = sp.PlusGaussian(model, added) if added else model
    y = draw(model, X)
    assert torch.allclose(
        model.likelihood_score(X, y), gradient(lambda y: law.log_prob(y.flatten()), y)
    )


def test_a_filtered_score_follows_the_change_of_variables():
    model = sp.Filtered(sp.Gamma(26), SKEWED)
    y, undo = draw(model, X), matrix(SKEWED).inverse()
    truth = gradient(lambda y: LAWS[sp.Gamma(26)](X.flatten(), undo @ y.flatten()), y)
    assert torch.allclose(model.likelihood_score(X, y), truth)


def test_the_mixed_score_is_near_the_true_one():
    x, y = torch.full((1, 3), 100.0).double(), torch.tensor([[80.0, 100, 130]]).double()

    def log_density(y):
        return (
            LAWS[sp.Gamma(26)](x.T, GRID) + distributions.Normal(GRID, 5).log_prob(y.T)
        ).logsumexp(1)

    found = sp.PlusGaussian(sp.Gamma(26), 5).likelihood_score(x, y)
    assert torch.allclose(found, gradient(log_density, y), atol=1e-3)


@pytest.mark.parametrize("model", LAWS)
def test_the_score_is_the_posterior_mean_of_the_likelihood_score(model):
    y, score, posterior = toy(model, 140.0)
    mean = (posterior * model.likelihood_score(GRID[None], y).nan_to_num()).sum()
    assert float(mean) == pytest.approx(float(score), abs=1e-4)


@pytest.mark.parametrize(
    ("model", "there", "back"),
    [
        (sp.Gaussian(25), torch.clone, torch.clone),
        (sp.Gamma(26), torch.reciprocal, torch.reciprocal),
        (sp.Poisson(0.2, exact=True), torch.log, torch.exp),
    ],
)
@pytest.mark.parametrize("level", [55.0, 140.0, 200.0])
def test_inversion_gives_the_arithmetic_harmonic_or_geometric_mean(model, there, back, level):
    y, score, posterior = toy(model, level)
    assert float(model.invert(y, score)) == pytest.approx(float(back(posterior @ there(GRID))))


@pytest.mark.parametrize("model", list(LAWS)[1:])
def test_the_gap_to_the_posterior_mean_shrinks_with_the_posterior_variance(model):
    gaps = []
    for width in (4, 2, 1):
        y, score, posterior = toy(model, 140.0, [(105, width)])
        gaps.append(abs(float(model.invert(y, score)) - float(posterior @ GRID)))
    assert [gaps[0] / gaps[1], gaps[1] / gaps[2]] == pytest.approx([4, 4], rel=0.25)


@given(st.sampled_from([*SIXTEEN, sp.Filtered(sp.Rayleigh(0.3), SKEWED)]), st.integers(0, 999))
def test_invert_undoes_the_likelihood_score(model, seed):
    y = model.sample(X, torch.Generator().manual_seed(seed))
    assert torch.allclose(model.invert(y, model.likelihood_score(X, y)), X, rtol=1e-4)


@pytest.mark.parametrize("model", SIXTEEN)
def test_zeros_and_wild_scores_give_finite_estimates(model):
    y = torch.tensor([0.0, 1, 255]).repeat(5, 1)
    assert (
        model.invert(y, torch.tensor([[-1e3], [-1], [0], [0.1], [1e3]]).expand_as(y))
        .isfinite()
        .all()
    )


class Own(sp.NoiseModel):
    """A model with only the two required methods, borrowed from one whose answers are known."""

    def __init__(self, twin):
        self.twin = twin

    def sample(self, x, generator=None):
        return self.twin.sample(x, generator)

    def likelihood_score(self, x, y):
        return self.twin.likelihood_score(x, y)


@pytest.mark.parametrize("twin", [*FAMILIES, sp.Gaussian(10, 0.1)])
def test_the_general_solver_agrees_with_the_closed_forms(twin):
    y = draw(twin, X)
    assert torch.allclose(Own(twin).invert(y, twin.likelihood_score(X, y)), X)


@pytest.mark.parametrize("twin", [*FAMILIES, sp.Gaussian(25, kernel=SKEWED)])
@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: sp.PlusGaussian(model, 10)])
def test_an_own_model_denoises_as_well_as_its_built_in_twin(twin, wrap):
    noisy = draw(wrap(twin), torch.tensor(CLEAN[..., 0]).float()).numpy()
    own, built_in = (
        psnr(sp.denoise(noisy, noise=wrap(m)).image, CLEAN[..., 0]) for m in (Own(twin), twin)
    )
    assert own == pytest.approx(built_in, abs=0.1)


def test_an_own_model_with_a_curved_mean_is_straightened():
    class Squared(Own):
        def sample(self, x, generator=None):
            return super().sample(x.square() / 255, generator)

    model, x = Squared(sp.Gaussian(5)), torch.tensor([60.0, 120, 240])
    assert model.unbias(x.square() / 255).tolist() == pytest.approx(x.tolist(), rel=0.01)


def test_the_exponential_family_form_is_noise2score():
    class Speckle(sp.ExponentialFamily):
        sample = staticmethod(sp.Gamma(26).sample)
        H = H_inverse = staticmethod(torch.reciprocal)
        T = staticmethod(lambda y: -26 * y)
        log_b = staticmethod(lambda y: 25 * y.log())

    y, score, posterior = toy(sp.Gamma(26), 140.0)
    assert float(Speckle().invert(y, score)) == pytest.approx(1 / float(posterior @ (1 / GRID)))
    assert torch.allclose(
        Speckle().likelihood_score(X, X + 9), gradient(lambda y: LAWS[sp.Gamma(26)](X, y), X + 9)
    )
