"""Scores learned from noisy images: the loss, fitting, the bundled four, and their folders."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from conftest import CLEAN, KERNEL, SIXTEEN, draw, psnr
from hypothesis import given
from hypothesis import strategies as st

import scoreprior as sp
from scoreprior.cli import main
from scoreprior.noise.records import from_record, to_record
from scoreprior.priors.bundled import score as score_module
from scoreprior.priors.bundled.score import ScoreNet
from scoreprior.scores import losses as noisy_only
from scoreprior.scores.fitting import score_task

X = torch.tensor(CLEAN).permute(2, 0, 1).float()
BUNDLED = {
    "gaussian": sp.Gaussian(25),
    "gamma": sp.Gamma(26),
    "poisson": sp.Poisson(0.2),
    "rayleigh": sp.Rayleigh(0.3),
}


def gain(y, **options):
    return psnr(sp.denoise(y, **options).image, X) - psnr(y, X)


class Linear(ScoreNet):
    """step = -slope w, on data of mean zero and unit noise."""

    def __init__(self, slope):
        super().__init__(1, 1.0, [1.0, 0, 0], None, False, widths=[1])
        self.slope = slope

    def outputs(self, w):
        return -self.slope * w, 0 * w


def best_slope(loss, w, progress):
    slopes = torch.linspace(0, 1, 51)
    losses = [loss(Linear(s), w, progress, torch.Generator().manual_seed(1)) for s in slopes]
    return float(slopes[torch.stack(losses).argmin()])


@pytest.mark.parametrize("progress", [0, 0.5, 0.999])
def test_ar_dae_is_least_at_the_score_of_the_blurred_data(progress):
    w = 2 * torch.randn(8, 1, 96, 96, generator=torch.Generator().manual_seed(0))
    a = 1 - 0.8 * progress
    found = best_slope(noisy_only.ar_dae, w, progress) / (1 + a**2)
    assert found == pytest.approx(1 / (4 + a**2), abs=0.015)


def test_noisier2noise_is_least_at_the_posterior_mean_of_the_noisier_image():
    w = 2 * torch.randn(8, 1, 96, 96, generator=torch.Generator().manual_seed(0))
    signal = 3  # the variance of x
    assert 1 - best_slope(noisy_only.noisier2noise, w, 0) == pytest.approx(
        signal / (signal + 2), abs=0.02
    )


def test_neighbor2neighbor_is_least_at_the_posterior_mean_if_neighbours_are_equal():
    generator = torch.Generator().manual_seed(0)
    x = 3**0.5 * torch.randn(8, 1, 48, 48, generator=generator)
    w = x.kron(torch.ones(1, 1, 2, 2)) + torch.randn(8, 1, 96, 96, generator=generator)
    assert 1 - best_slope(noisy_only.neighbor2neighbor, w, 0) == pytest.approx(3 / 4, abs=0.02)


@pytest.mark.parametrize("model", SIXTEEN, ids=range(1, 17))
def test_the_net_is_given_the_variance_of_whitened_noise(model):
    task = score_task(draw(model, X), model)
    net = task.new_net()
    noise = sp.PlusGaussian(model, task.added) if task.added else model
    w = net.whiten(draw(noise, torch.full((256, 256), 150.0)))
    error = w - w.mean()
    assert float(net.variance(w.mean())) == pytest.approx(float(error.var()), rel=0.08)
    assert abs(float((error * error.roll(1, 0)).mean() / error.var())) < 0.08
    assert bool(task.added) == (not isinstance(model, sp.Gaussian | sp.PlusGaussian))


@pytest.mark.parametrize(
    ("model", "loss", "least"),
    [
        (sp.Gaussian(25), "ar-dae", 4),
        (sp.Filtered(sp.Rayleigh(0.3), KERNEL), "ar-dae", 11),
        (sp.Gaussian(25), "noisier2noise", 4),
        (sp.Gamma(26), "neighbor2neighbor", 3),
    ],
)
def test_a_score_learned_from_one_image_denoises_it(model, loss, least):
    y = draw(model, X)
    before = torch.random.get_rng_state()
    with torch.inference_mode():
        score = sp.fit_score(y, noise=model, loss=loss, steps=100)
    assert torch.equal(torch.random.get_rng_state(), before)
    assert gain(y, noise=model, prior=score) > least


@pytest.mark.parametrize("family", BUNDLED)
def test_a_bundled_score_knows_its_noise_and_is_what_gets_inverted(family):
    model, score = BUNDLED[family], sp.load_prior(f"score-{family}")
    y = draw(model, X)
    result = sp.denoise(y, prior=score)
    assert result.noise == score.noise == model
    assert result.std is None
    assert psnr(result.image, X) > psnr(y, X) + 8
    assert torch.equal(result.image, sp.denoise(y, noise=model, prior=score).image)
    if not score.added:
        assert torch.allclose(result.image, y + 25**2 * score(y[None])[0], atol=0.5)


def test_a_bundled_score_obeys_steins_identity():
    """E[s(y) (y - x)] = -E[div of (y - x) given y] is -1 + J, and E[s^2] sigma^2 = 1 - J."""
    y = draw(sp.Gaussian(25), X)
    s = sp.load_prior("score-gaussian")(y[None])[0]
    assert float(-(s * (y - X)).mean()) == pytest.approx(float(625 * s.square().mean()), abs=0.04)


def test_tiles_leave_no_seam(monkeypatch):
    y, score = draw(sp.Gamma(26), X), sp.load_prior("score-gamma")
    untiled = sp.denoise(y, prior=score).image
    monkeypatch.setattr(score_module, "TILE", 64)
    assert (sp.denoise(y, prior=score).image - untiled).abs().mean((0, 1)).max() < 0.5


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (X, {"noise": sp.Gaussian(10)}, "fitted to Gaussian.*25.*not Gaussian.*10"),
        (X / 255, {}, "same units"),
        (X * 257, {}, "same units"),
        (X[0], {}, "colour"),
        (X, {"method": "scoredvi"}, "no prior for ScoreDVI"),
    ],
)
def test_a_score_refuses_what_it_was_not_fitted_to(image, options, cause):
    with pytest.raises(ValueError, match=cause):
        sp.denoise(image, prior="score-gaussian", **options)


@pytest.mark.parametrize(
    ("images", "options", "cause"),
    [
        ([], {}, "no images"),
        (X[:, :20], {}, "32 pixels"),
        (X / 255, {}, "own units"),
        (X, {"loss": "l2"}, "ar-dae"),
        (X, {"steps": 0}, "positive"),
        (X, {"steps": 2.5}, "integers"),
        (X, {"noise": 25}, "noise model"),
        ("nowhere", {}, "nowhere"),
    ],
)
def test_fitting_refuses_bad_input(images, options, cause):
    with pytest.raises(ValueError, match=cause):
        sp.fit_score(images, **{"noise": sp.Gaussian(25)} | options)


@given(st.sampled_from([*SIXTEEN, sp.Poisson(np.float32(2), exact=True)]))
def test_a_noise_model_survives_json(model):
    assert from_record(json.loads(json.dumps(to_record(model)))) == model


def test_the_command_line_fits_saves_and_uses_a_score(folder, capsys):
    model = sp.Poisson(0.2)
    Path("noisy").mkdir()
    tifffile.imwrite("noisy/a.tif", draw(model, X[1]).numpy())
    assert main(["train", "noisy", "--noise", "poisson:0.2", "--steps", "100", "-o", "s"]) == 0
    assert main(["denoise", "noisy/a.tif", "--prior", "s", "-o", "out.tif"]) == 0
    assert psnr(tifffile.imread("out.tif"), X[1]) > psnr(draw(model, X[1]), X[1]) + 3
    fitted = sp.fit_score("noisy", noise=model, steps=100)
    same = sp.denoise(tifffile.imread("noisy/a.tif"), prior=fitted).image
    assert psnr(same, tifffile.imread("out.tif")) > 50

    tifffile.imwrite("noisy/a_denoised.tif", same)
    with pytest.warns(UserWarning, match="skipped a_denoised.tif in noisy: named as a result"):
        assert len(score_task("noisy", model).images) == 1
    Path("noisy/a_denoised.tif").unlink()

    assert main(["denoise", "noisy/a.tif", "--prior", "s", "--std"]) == 1
    assert "gives no std" in capsys.readouterr().err
    assert sorted(path.name for path in Path("noisy").iterdir()) == ["a.tif"]


def test_a_score_for_a_model_of_your_own_is_saved_without_it(tmp_path):
    class Mine(sp.NoiseModel):
        sample = staticmethod(sp.Gamma(26).sample)
        likelihood_score = staticmethod(sp.Gamma(26).likelihood_score)

    y = draw(Mine(), X[:, :48, :48] + 30)
    score = sp.fit_score(y, noise=Mine(), steps=5)
    score.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="model of your own"):
        sp.denoise(y, prior=tmp_path)
    loaded = sp.denoise(y, noise=Mine(), prior=tmp_path).image
    assert psnr(loaded, sp.denoise(y, prior=score).image) > 45


def test_few_photons_are_refused_and_some_are_enough():
    counts = draw(sp.Poisson(1), X[1] / 24)
    score = sp.fit_score(counts, noise=sp.Poisson(1), steps=100)
    assert float(sp.denoise(counts, prior=score).image.mean() / counts.mean()) == pytest.approx(
        1, abs=0.08
    )
    with pytest.raises(ValueError, match=r"3 photons.*bundled prior"):
        sp.fit_score(draw(sp.Poisson(1), X / 255), noise=sp.Poisson(1))
    with pytest.raises(ValueError, match="3 photons"):
        sp.denoise(draw(sp.Poisson(0.2), X / 16), prior="score-poisson")


@pytest.mark.parametrize("mark", [65535, -9999, -3e38])
def test_outliers_are_kept_and_reach_neither_their_neighbours_nor_training(mark):
    y = draw(sp.Gamma(26), X)
    marked = y.clone()
    marked[:, 40, 40] = mark
    before, after = (sp.denoise(image, prior="score-gamma").image for image in (y, marked))
    assert after[:, 40, 40].tolist() == pytest.approx([mark] * 3)
    after[:, 40, 40] = before[:, 40, 40]
    assert (after - before).abs().max() < 40
    assert score_task(marked, sp.Gamma(26)).images[0].abs().max() < 30
