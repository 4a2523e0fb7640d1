"""What fast ScoreDVI infers of strange noise, and its results against exact Gaussian posteriors."""

import numpy as np
import pytest
import torch
from conftest import psnr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from skimage import data

import scoreprior as sp
from scoreprior.dvi.elbo import Q
from scoreprior.dvi.fast import error_of_mean
from scoreprior.dvi.noise_model import Noise
from scoreprior.noise import bands, kernels, power
from scoreprior.priors.base import profile_of
from scoreprior.training.randomness import Random
from scoreprior.training.simulation.cameras import quantise, raw_camera

CLEAN = np.float64(data.chelsea()[40:168, 120:248])
ONE_VIEW = sp.ScoreDVI(priors=["default"])
HUM = np.array([27, 19]) / 128  # cycles a pixel, down and across


def noisy(kind, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(CLEAN, 5)
    match kind:
        case "hum":
            phase = 2 * np.pi * np.tensordot(HUM, np.indices((128, 128)), 1) + rng.uniform(0, 7)
            return y + 15 * np.sin(phase)[..., None]
        case "bands":
            return y + 10 * rng.normal(size=(128, 1, 1))
        case "tails":
            return CLEAN + 8 * rng.standard_t(2, CLEAN.shape).clip(-20, 20)
        case "impulses":
            return np.where(rng.random(y.shape) < 0.04, 255 * (CLEAN < 128), y)
    return y + 100 * gaussian_filter(rng.normal(size=(128, 128, 1)), 1.5)


def white_prior(x, sigma):
    return sp.load_prior()(x, sigma)


@settings(max_examples=6)
@given(st.sampled_from(["hum", "bands", "tails", "impulses"]), st.integers(0, 10**6))
def test_each_sweep_lowers_the_objective_until_they_converge(kind, seed):
    objectives = [state.objective for state in ONE_VIEW.iterate(noisy(kind, seed))]
    assert 2 <= len(objectives) < ONE_VIEW.steps
    assert (np.diff(objectives) < 0).all()


@pytest.mark.parametrize("kind", ["hum", "tails", "impulses"])
def test_the_sweeps_gain_on_the_default_priors_blind_pass(kind):
    start, *_, end = ONE_VIEW.iterate(noisy(kind))
    assert psnr(end.mean, CLEAN) > psnr(start.mean, CLEAN) + 0.3


def test_a_planted_spectrum_is_recovered_and_can_be_sampled_and_passed_back():
    y = noisy("hum")
    *_, state = ONE_VIEW.iterate(y)
    peak = np.array(np.unravel_index(state.spectrum.argmax(), (128, 128))) - 64
    assert abs(peak @ HUM) == pytest.approx(128 * HUM @ HUM)

    model = sp.denoise(y, method=ONE_VIEW).noise
    flat = torch.full((128, 128), 100.0)
    drawn = torch.fft.rfft2(model.sample(flat, torch.Generator().manual_seed(0)) - flat).abs()
    assert drawn[27, 19] > 3 * drawn.median()
    assert psnr(sp.denoise(y, noise=model, method=ONE_VIEW).image, CLEAN) > psnr(y, CLEAN) + 5


def test_a_told_kernel_is_used_at_every_frequency():
    """The bands that one pass is told cannot show which way a ripple runs."""
    offsets = np.indices((65, 65)) - 32
    kernel = np.cos(2 * np.pi * np.tensordot(HUM, offsets, 1)) * np.exp(-(offsets**2).sum(0) / 300)
    kernel *= 2 / np.linalg.norm(kernel)
    kernel[32, 32] += 1
    model, x = sp.Gaussian(5, kernel=kernel), torch.tensor(CLEAN).permute(2, 0, 1)
    y = model.sample(x, torch.Generator().manual_seed(0))
    once, annealed = (sp.denoise(y, noise=model, method=m).image for m in ("tweedie", ONE_VIEW))
    assert psnr(annealed, x) > psnr(once, x) + 1


def test_planted_impulses_are_found():
    y = noisy("impulses")
    *_, state = ONE_VIEW.iterate(y)
    hit = abs(y - CLEAN) > 60
    assert np.mean((state.noise > 35) == hit) > 0.99
    assert np.median(state.noise[~hit]) < 12


@pytest.mark.parametrize("kind", ["hum", "bands", "grain"])
def test_a_prior_that_knows_only_white_noise_is_enough(kind):
    y = noisy(kind)
    assert (
        psnr(sp.denoise(y, prior=white_prior, method="scoredvi").image, CLEAN) > psnr(y, CLEAN) + 4
    )


def test_a_poor_prior_gets_little_weight():
    y = np.random.default_rng(0).normal(CLEAN, 20)
    method = sp.ScoreDVI(priors=["default", lambda x, sigma: x])
    assert psnr(sp.denoise(y, method=method).image, CLEAN) > psnr(sp.denoise(y).image, CLEAN) - 0.05


@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_the_likelihood_is_that_of_a_multivariate_normal(seed):
    """With fixed precisions, a sure image, and a residual too fine to count as a slow bias."""
    generator = torch.Generator().manual_seed(seed)
    spectrum = torch.fft.fft2(kernels.wrapped(kernels.PAPER, torch.zeros(16, 16))).abs().square()
    residual = 0.1 * torch.randn(1, 1, 16, 16, generator=generator)
    residual -= residual.mean()
    profile = profile_of(residual, 0 * residual + 0.1)._replace(
        exact_power=spectrum.expand(2, -1, -1)
    )
    noise = Noise.of_profile(profile)
    found = noise.terms(residual, noise.moments(0 * residual, 0 * residual + 1e-12))

    mixing = kernels.apply(kernels.PAPER, torch.eye(256).view(256, 16, 16).double()).flatten(1)
    normal = torch.distributions.MultivariateNormal(
        torch.zeros(256).double(), 0.01 * mixing @ mixing.T
    )
    # A Gamma precision has E log phi below log E phi, by about 1 / (2 alpha).
    wanted = -normal.log_prob(residual.flatten().double()) + 256 / (4 * 16)
    assert float(found["L1"]) == pytest.approx(float(wanted), rel=0.003, abs=0.5)
    assert float(found["L3"]) == pytest.approx(0, abs=0.05)


def test_the_std_is_the_true_error_of_an_average_of_priors():
    """Four estimates share an error of variance 3, and each adds one of variance 1."""
    generator = torch.Generator().manual_seed(0)
    shared, own = (torch.randn(count, 10**5, generator=generator) for count in (1, 4))
    mu, one = 3**0.5 * shared + own, torch.ones(4, 1)
    predicted = error_of_mean(Q(mu, 4 * one, one, one, one / 4, one)).square().mean()
    assert float(predicted) == pytest.approx(float(mu.mean(0).square().mean()), rel=0.02)


def test_the_power_fitted_to_bands_has_those_bands():
    spectrum = bands.of_correlations(0.5, 0.6)
    found = power.to_bands(power.from_bands(spectrum[0], 3), 3)
    assert torch.allclose(found, spectrum, rtol=0.1)


class Wiener(sp.Prior):
    """Pixels that are independent, with a mean of 0.5 and a std of 0.1, under white noise."""

    def posterior(self, y, sigma=None, **_):
        gain = 0.01 / (0.01 + sigma**2)
        return 0.5 + gain * (y - 0.5), (gain * sigma**2).sqrt().expand_as(y)


def gaussian_problem(model):
    """On 0..1 exactly, so that the prior sees the image's own units."""
    generator = torch.Generator().manual_seed(0)
    y = model.sample(0.5 + 0.1 * torch.randn(64, 64, generator=generator), generator)
    y += 0.5 - y.mean()
    y[0, :2] = torch.tensor([0.0, 1.0])
    return y.clamp(0, 1)


def test_draws_under_a_gaussian_prior_have_the_exact_posterior():
    y = gaussian_problem(sp.Gaussian(0.08))
    draws = sp.denoise(y, noise=sp.Gaussian(0.08), prior=Wiener()).sample(20)
    mean, std = Wiener().posterior(y, torch.tensor(0.08))
    errors = (draws - mean) / std
    assert float(errors.std()) == pytest.approx(1, abs=0.02)
    assert float(errors.mean(0).std()) == pytest.approx(20**-0.5, rel=0.05)
    assert abs(float((errors * errors.roll(1, 2)).mean())) < 0.02


SLANTED = sp.Gaussian(0.08, kernel=[[0.1, 0.2, 0.0], [0.3, 0.8, 0.1], [0.0, 0.1, -0.05]])


def exact_mean(y):
    noise = torch.fft.fft2(0.08 * kernels.wrapped(SLANTED.kernel, 0 * y)).abs().square()
    return 0.5 + torch.fft.ifft2(torch.fft.fft2(y - 0.5) * 0.01 / (0.01 + noise)).real


def test_annealing_a_gaussian_prior_gives_the_exact_mean_under_any_kernel():
    class Annealed(Wiener):
        def bearable(self, spectrum):
            return spectrum.min()

        def given(self, y, noise):
            variance = noise.level[0, 0, 0, 0] ** 2 * noise.power()
            mean = 0.5 + power.filtered(y - 0.5, 0.01 / (0.01 + variance))
            return mean, self.posterior(y, noise.level)[1]

    y = gaussian_problem(SLANTED)
    (state,) = sp.ScoreDVI().iterate(y, noise=SLANTED, prior=Annealed())
    assert torch.allclose(state.mean, exact_mean(y), atol=1e-4)


def test_a_gaussian_denoiser_of_white_noise_comes_near_that_mean():
    """It is not exact, since noise is added at the weaker frequencies before each pass."""
    model, y = SLANTED, gaussian_problem(SLANTED)

    # A callable is handed the image with its range, bar a thousandth at each end, scaled to 1.
    spread = 0.1 / float(y.flatten().quantile(torch.tensor([0.001, 0.999])).diff())

    def shrink(x, sigma):
        return x.mean().lerp(x, spread**2 / (spread**2 + sigma**2))

    exact = exact_mean(y)
    found = sp.denoise(y, noise=model, prior=shrink, method="scoredvi").image
    once = sp.denoise(y, noise=model, prior=shrink).image
    assert (found - exact).std() < 0.3 * min((exact - y).std(), (once - exact).std())


def test_the_sweeps_do_not_undo_a_strength_above_one():
    y = np.random.default_rng(0).normal(CLEAN, 10)
    usual, more = (sp.denoise(y, method=ONE_VIEW, strength=s).image for s in (1, 1.8))
    assert (y - more).std() > 1.05 * (y - usual).std()


def test_a_sweep_keeps_the_priors_correction_of_dark_clipped_photos():
    """The prior reads that bias from the clipped values and the sensor's mosaic."""
    dark = torch.tensor(data.astronaut()[:192, 150:342]).permute(2, 0, 1) / 255 * 0.15
    forced, losses = sp.ScoreDVI(priors=["default"], tolerance=0, steps=2), []
    for seed in range(6):
        y, x = raw_camera(dark, Random(seed), 0.15)
        start, *later = forced.iterate((255 * quantise(y)).round().byte())
        losses += [psnr(start.mean, 255 * x) - psnr(state.mean, 255 * x) for state in later]
    assert len(losses) > 3
    assert max(losses) < 1
