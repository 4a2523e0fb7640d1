"""Both optimisers, on images."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from conftest import CLEAN, NOISY, add_noise, draw, psnr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

import scoreprior as sp
from scoreprior.cli import main
from scoreprior.denoising import job
from scoreprior.dvi import fast
from scoreprior.dvi.paper import noise_std
from scoreprior.images.filters import blur
from scoreprior.priors.views import Shrunk, Turned
from scoreprior.priors.white import CallablePrior
from scoreprior.training.randomness import Random
from scoreprior.training.simulation.scenes import camera, microscope, phone

SMALL = {"width": 16, "depth": 3, "samples": 1, "components": 2}
BOTH = [sp.ScoreDVI(), sp.PaperScoreDVI(steps=12, **SMALL)]
both = pytest.mark.parametrize("method", BOTH, ids=["fast", "paper"])
PHOTOS = [torch.tensor(x).permute(2, 0, 1) for x in (data.coffee(), data.chelsea())]


def scenes(kind, count):
    return [kind([PHOTOS[i % 2]], Random(i)) for i in range(count)]


def against_one_pass(pictures):
    """ScoreDVI's gains in dB, and each method's coverage."""
    gains, covered = [], []
    for y, x, *_, drift in pictures:
        results = [sp.denoise(y, method=method) for method in ("tweedie", "scoredvi")]
        gains.append(psnr(results[1].image, x) - psnr(results[0].image, x))
        covered.append(
            [((r.image - x - drift).abs() <= 1.645 * r.std).float().mean() for r in results]
        )
    return gains, covered


kinds = pytest.mark.parametrize("kind", [phone, camera, microscope])


@kinds
def test_it_adds_to_one_pass_on_cameras_and_both_have_honest_error_bars(kind):
    gains, covered = against_one_pass(scenes(kind, 9))
    assert np.mean(gains) > 0
    assert min(gains) > -0.5
    assert np.mean(covered, 0) == pytest.approx([0.9, 0.9], abs=0.06)


def test_it_does_not_blur_the_edges_of_very_bright_spots():
    spots = microscope(PHOTOS[:1], Random(14))
    assert spots.clean.max() > 20 * spots.clean.median()
    assert against_one_pass([spots])[0][0] > -1


def test_all_tiles_share_one_profile_of_the_noise(monkeypatch):
    sizes, infer = [], job.infer_profile
    monkeypatch.setattr(fast, "TILE", 64)
    monkeypatch.setattr(job, "infer_profile", lambda y: sizes.append(y.shape) or infer(y))
    assert list(sp.ScoreDVI(steps=1).iterate(NOISY[:64]))[-1].tiles == 3
    assert sizes == [(1, 3, 64, 160)]


def test_the_states_follow_a_level_that_varies():
    y = CLEAN + np.linspace(5, 30, 160)[:, None] * np.random.default_rng(0).normal(size=CLEAN.shape)
    states = list(sp.ScoreDVI().iterate(y))
    last = states[-1]
    assert [s.step for s in states] == list(range(1, len(states) + 1))
    assert len(states) < sp.ScoreDVI().steps
    assert list(last.terms) == ["L1", "L2", "L3", "L4", "L5"]
    assert last.noise.mean((0, 2))[[32, 128]] == pytest.approx([10, 25], rel=0.2)
    assert np.allclose(last.weights.sum(0), 1, atol=1e-5)


def test_known_noise_is_used_and_light_is_kept():
    x = torch.tensor(CLEAN).permute(2, 0, 1).float()
    model = sp.Rayleigh(0.3)
    one, many = (sp.denoise(draw(model, x), noise=model, method=m) for m in ("tweedie", "scoredvi"))
    assert psnr(many.image, x) > psnr(one.image, x)
    counts = np.random.default_rng(0).poisson(CLEAN[..., 1] / 20).astype(float)
    assert sp.denoise(counts, method="scoredvi").image.mean() == pytest.approx(
        counts.mean(), rel=0.003
    )


def test_the_published_method_denoises():
    x, y = CLEAN[32:80, 48:96], NOISY[32:80, 48:96]
    result = sp.denoise(y, method=sp.PaperScoreDVI(steps=100, rate=3e-3, beta=0.01, **SMALL))
    assert psnr(result.image, x) > psnr(y, x) + 3


def test_a_stuck_fit_is_run_again(monkeypatch):
    monkeypatch.setattr("scoreprior.dvi.paper.STUCK", 0)
    method = sp.PaperScoreDVI(steps=2, restarts=2, **SMALL)
    assert len(list(method.iterate(NOISY[:16, :16]))) == 6


def test_the_noise_level_behind_lambda_is_not_fooled_by_correlation():
    noise = blur(torch.randn(1, 3, 256, 256, generator=torch.Generator().manual_seed(0)), 1.0)
    assert noise_std(0.5 + 0.1 * noise / noise.std()) == pytest.approx(0.1, rel=0.08)


@both
@pytest.mark.parametrize(
    "image",
    [
        np.zeros((20, 24, 3), np.uint8),
        np.full((20, 24), 255, np.uint8),
        np.full((20, 24, 3), (33, 25, 23), np.uint8),
        np.pad(NOISY[:12, :12], ((8, 0), (12, 0), (0, 0)), constant_values=255),
        CLEAN[:40, :40],
        np.full((1, 1), 3.5),
        NOISY[:3, :50, :2].astype(np.uint16) * 16,
    ],
    ids=["black", "white", "flat", "saturated", "clean", "pixel", "strip"],
)
def test_odd_images_stay_finite_and_near_where_they_were(method, image):
    for state in method.iterate(image):
        assert np.isfinite([state.mean, state.variance, state.noise]).all()
        assert np.isfinite(list(state.terms.values())).all()
    result = sp.denoise(image, method=method)
    assert (result.image.shape, result.image.dtype) == (image.shape, image.dtype)
    assert abs(result.image.mean() - image.mean()) <= 0.1 * np.ptp(image)


def test_a_clean_image_is_left_alone():
    assert psnr(sp.denoise(CLEAN, method="scoredvi").image, CLEAN) > 40


@pytest.mark.parametrize("kind", [sp.ScoreDVI, sp.PaperScoreDVI])
def test_image_wise_fusion_shares_its_weights(kind):
    for fusion in ("pixel", "image"):
        weights = next(kind(fusion=fusion).iterate(NOISY[:32, :32])).weights
        assert (np.ptp(weights, axis=(1, 2)).max() == 0) == (fusion == "image")


@both
def test_any_priors_can_be_fused(method):
    calls = []

    def smooth(x, sigma):
        calls.append(sigma)
        return blur(x, 0.8)

    fused = type(method)(**vars(method) | {"priors": ["default", smooth, smooth]})
    state = next(fused.iterate(NOISY[:32, :32]))
    assert len(state.weights) == 3
    assert calls and all(0 < sigma < 1 for sigma in calls)


def test_tiles_leave_no_seam(monkeypatch):
    y = add_noise(data.astronaut()[:200, :260])
    whole = sp.denoise(np.float32(y), method="scoredvi").image
    monkeypatch.setattr(fast, "TILE", 144)
    states = list(sp.ScoreDVI().iterate(y))
    assert (states[0].tile, states[-1].tile, states[-1].tiles) == (1, 4, 4)
    assert np.allclose(states[0].mean[150:], y[150:], atol=1e-3)
    gap = np.abs(states[-1].mean - whole)[4:-4, 4:-4]  # the outer edge is no seam
    assert max(gap.mean((0, 2)).max(), gap.mean((1, 2)).max()) < 0.7


@both
def test_steps_repeat_on_any_thread_in_any_grad_mode(method):
    y, before = CLEAN[:32, :32].copy(), torch.random.get_rng_state()
    y[np.random.default_rng(0).random(y.shape) < 0.05] = 0  # impulses, which take several sweeps
    wanted = [state.mean for state in itertools.islice(method.iterate(y), 2)]
    assert torch.is_grad_enabled() and torch.equal(torch.random.get_rng_state(), before)
    states = method.iterate(y)
    with torch.inference_mode():
        assert np.allclose(next(states).mean, wanted[0], atol=0.1)
    with ThreadPoolExecutor(1) as pool:
        assert np.allclose(pool.submit(next, states).result().mean, wanted[1], atol=0.5)


@given(st.integers(0, 7))
def test_a_view_turns_its_result_back(turn):
    y = torch.rand(1, 3, 5, 8)
    seen = []
    view = Turned(CallablePrior(lambda x, sigma: seen.append(x) or 2 * x), turn)
    assert torch.equal(view(y, 0.1), 2 * y)
    assert (seen[0].shape == y.shape and torch.equal(seen[0], y)) == (turn == 0)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: sp.denoise(NOISY, method="dvi"), "scoredvi-paper"),
        (lambda: sp.ScoreDVI(fusion="both"), "pixel"),
        (lambda: sp.ScoreDVI(steps=0), "steps"),
        (lambda: sp.ScoreDVI(priors="default"), "list"),
        (lambda: sp.PaperScoreDVI(beta=-1), "beta"),
        (lambda: sp.PaperScoreDVI(samples=2.5), "whole number"),
        (lambda: sp.PaperScoreDVI(decay=1), "decay"),
    ],
)
def test_bad_settings_are_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_the_command_line_takes_the_method(folder):
    Image.fromarray(NOISY).save("a.png")
    assert main(["denoise", "a.png", "--method", "scoredvi"]) == 0
    assert np.array_equal(Image.open("a_denoised.png"), sp.denoise(NOISY, method="scoredvi").image)


@both
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_agrees_with_the_cpu(method):
    cpu, gpu = (sp.denoise(NOISY, method=method, device=d).image for d in ("cpu", "cuda"))
    assert psnr(gpu, CLEAN) == pytest.approx(psnr(cpu, CLEAN), abs=0.1 if method is BOTH[0] else 2)


def test_scarce_photons_keep_their_light():
    x = data.camera()[80:176, 180:276] * 0.005
    y = np.random.default_rng(0).poisson(x).astype(float)
    one, many = (sp.denoise(y, noise=sp.Poisson(1), method=m) for m in ("tweedie", "scoredvi"))
    assert many.image.mean() == pytest.approx(y.mean(), rel=1e-3)
    assert psnr(many.image, x) > psnr(one.image, x) - 0.2


def test_no_data_marks_and_a_large_offset_do_no_harm():
    y = np.float32(NOISY)
    plain = sp.denoise(y, method="scoredvi")
    *_, state = sp.ScoreDVI().iterate(NOISY + 1e10)
    assert psnr(state.mean - 1e10, plain.image) > 45
    y[:30, :40] = np.finfo("f4").min
    marked = sp.denoise(y, method="scoredvi")
    assert np.array_equal(marked.image[:30, :40], y[:30, :40])
    assert psnr(marked.image[48:], plain.image[48:]) > 40
    assert np.median(marked.std[48:]) == pytest.approx(np.median(plain.std[48:]), rel=0.2)


def test_a_shrunken_view_that_removes_nothing_has_no_say():
    x, y = (torch.tensor(image / 255).float().movedim(2, 0)[None] for image in (CLEAN, NOISY))
    far = Shrunk(lambda small: small, 0.5)._corrected(y, x, 0 * x + 1)[0]
    assert torch.equal(far, x)
    assert not torch.equal(Shrunk(sp.load_prior(), 0.5)(y), sp.load_prior()(y))
