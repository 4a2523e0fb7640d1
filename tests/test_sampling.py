"""Posterior draws, and gradients through the prior."""

import numpy as np
import pytest
import torch
from conftest import CLEAN, NOISY, psnr
from scipy.ndimage import laplace

import scoreprior as sp

X, Y = np.float64(CLEAN[:96, :96]), np.float32(NOISY[:96, :96])


@pytest.mark.parametrize("noise", [None, sp.Gaussian(25)], ids=["blind", "told"])
def test_draws_scatter_as_the_error_does_and_have_more_detail_than_the_mean(noise):
    y = np.random.default_rng(0).normal(X, 25)
    result = sp.denoise(y, noise=noise)
    draws = result.sample(4)
    assert draws.shape == (4, *y.shape) and draws.dtype.kind == "f"
    assert np.sqrt(draws.var(0, ddof=1).mean()) == pytest.approx((result.image - X).std(), rel=0.25)
    assert psnr(draws.mean(0), X) > psnr(result.image, X) - 1.5
    assert laplace(draws[0].mean(2)).std() > 1.05 * laplace(result.image.mean(2)).std()


def test_draws_follow_from_their_seed_and_keep_the_layout():
    result = sp.denoise(torch.tensor(NOISY[:24, :32]).permute(2, 0, 1)[None])
    first, again, other = result.sample(2), result.sample(2), result.sample(2, seed=1)
    assert first.shape == (2, 1, 3, 24, 32)
    assert torch.equal(first, again) and not torch.equal(first, other)
    grey = sp.denoise(np.dstack([Y[:24, :24, 0]] * 3)).sample(1)
    assert np.array_equal(grey[..., 0], grey[..., 2])


def test_draws_fill_in_missing_pixels():
    y = Y.copy()
    y[40:44, 40:60] = np.nan
    draws = sp.denoise(y).sample(2)
    assert np.isfinite(draws).all()
    assert np.sqrt(np.mean((draws - X)[:, 40:44, 40:60] ** 2)) < X.std() / 2


def test_draws_of_a_magnitude_image_have_no_noise_floor():
    x, model = torch.zeros(64, 64).index_fill(1, torch.arange(32), 100), sp.Rician(10)
    y = model.sample(x, torch.Generator().manual_seed(0))
    draws = sp.denoise(y, noise=model).sample(2)
    assert draws.min() >= 0 and draws[..., 40:].mean() < 0.5 * y[:, 40:].mean()


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(ValueError, match="whole number"):
        sp.denoise(Y[:16, :16]).sample(0)
    with pytest.raises(ValueError, match="learned score"):
        sp.denoise(Y, prior="score-gaussian").sample(1)


def test_the_gradient_agrees_with_a_finite_difference():
    prior, y = sp.load_prior(), torch.tensor(Y[:48, :48] / 255).permute(2, 0, 1)[None]
    step = 0.002 * torch.randn(y.shape, generator=torch.Generator().manual_seed(0))
    (gradient,) = torch.autograd.grad(prior(y.requires_grad_(), 0.1), y, step)
    change = (prior(y + step, 0.1) - prior(y - step, 0.1)).detach() / 2
    assert float((gradient * step).sum()) == pytest.approx(float((change * step).sum()), rel=0.05)
    assert 0.01 < float((gradient * step).sum() / step.square().sum()) < 0.4


@pytest.mark.parametrize("method", ["tweedie", "scoredvi"])
@pytest.mark.parametrize(
    "image",
    [np.full((1, 1), 3.5), np.zeros((9, 20, 3)), np.pad(Y[:20, :20, 0], 30), Y[:2, :40] * 1e6],
    ids=["pixel", "black", "framed", "strip"],
)
def test_draws_of_odd_images_stay_near_them(image, method):
    draw = sp.denoise(image, method=method).sample(1)[0]
    assert np.abs(draw - image).max() <= 0.6 * np.ptp(image) + 1e-3


def test_a_std_that_is_a_fifth_too_low_costs_little():
    """Langevin steps rely on this, or each step's excess of noise would stay."""
    y = np.random.default_rng(0).normal(X, 25)
    right, low = (psnr(sp.denoise(y, noise=sp.Gaussian(std)).image, X) for std in (25, 20))
    assert low > right - 0.3
