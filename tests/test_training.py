"""The simulator, the loss and the loop."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from conftest import CLEAN, NOISY, psnr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from skimage import data

import scoreprior as sp
from scoreprior.cli import main
from scoreprior.training import estimator_task, loop, prior_task
from scoreprior.training import folder as training_folder
from scoreprior.training.loop import Trainer
from scoreprior.training.losses import posterior_loss
from scoreprior.training.muon import muon_step, orthogonalise
from scoreprior.training.packing import packed
from scoreprior.training.prior_task import PriorTask
from scoreprior.training.randomness import Random
from scoreprior.training.recipe import Plan, Recipe
from scoreprior.training.simulation import cameras, fields, finishing, scenes

PHOTO = torch.tensor(data.coffee()).permute(2, 0, 1)
TINY = Plan({"widths": (16, 16), "depths": (1, 0), "gated": (1, 1)}, Recipe(75, 4), 32, 1, 2)
seeds = st.integers(0, 10**6)


@given(seeds, st.sampled_from([PHOTO, 0 * PHOTO, 0 * PHOTO + 255, PHOTO[:, :64, :70]]))
def test_scenes_are_finite_and_follow_from_their_seed(seed, photo):
    scene, again = (scenes.simulate([photo], Random(seed)) for _ in range(2))
    assert scene.noisy.shape == scene.clean.shape
    assert scene.noisy.isfinite().all() and scene.clean.isfinite().all()
    assert torch.equal(scene.noisy, again.noisy)


@given(seeds, st.sampled_from([scenes.modelled, scenes.general, scenes.instrument]))
def test_a_known_std_is_the_true_one(seed, kind):
    scene = kind([PHOTO], Random(seed))
    clipped = torch.equal(scene.noisy, cameras.quantise(scene.noisy))  # which hides some noise
    if scene.sigma is not None and not clipped:
        error = scene.noisy - scene.clean
        assert float(error.square().mean() / scene.sigma.square().mean()) == pytest.approx(
            1, abs=0.3
        )


@given(seeds)
def test_demosaicing_keeps_the_samples_and_restores_a_plane(seed):
    rng = Random(seed)
    plane = rng.normal(3, 1, 1) + rng.normal(1) * torch.linspace(0, 1, 16).expand(3, 16, 16)
    masks, mosaic = cameras.bayer_masks(plane, rng), rng.normal(16, 16)
    assert torch.allclose((cameras.demosaic(mosaic, masks, rng) * masks).sum(0), mosaic, atol=1e-5)
    error = cameras.demosaic((plane * masks).sum(0), masks, rng) - plane
    assert error[:, 3:-3, 3:-3].abs().max() < 1e-5


@given(seeds)
def test_a_noiseless_camera_returns_the_scene(seed):
    scene = PHOTO[:, :64, :64] / 255
    assert (cameras.raw_camera(scene, Random(seed), 0)[0] - scene).abs().max() < 1 / 255


@given(st.floats(0, 3), st.floats(0.1, 2))
def test_the_light_that_clipping_adds_agrees_with_quadrature(signal, std):
    added = stats.norm(signal, std).expect(lambda y: -y, ub=0)
    found = cameras.clipping_bias(torch.tensor(signal), torch.tensor(std))
    assert float(found) == pytest.approx(added, abs=1e-5)


@given(seeds)
def test_a_vivid_reference_is_the_mean_of_its_clipped_frames(seed):
    x = torch.tensor([0.5, 0.3, 0.15]).view(3, 1, 1).expand(3, 96, 96)
    y, mean = finishing._vivid(x + 0.03 * Random(0).normal(3, 96, 96), x, Random(seed))
    assert torch.allclose(y.mean((1, 2)), mean.mean((1, 2)), atol=1e-3)


def test_crops_keep_the_input_and_the_target_in_register(monkeypatch):
    """The scene is flat, so the target is the opposite of the noise that the net sees."""
    clean = torch.full((3, 192, 192), 0.5)
    scene = scenes.Scene(clean + 0.1 * Random(0).normal(3, 192, 192), clean, clean / 5)
    monkeypatch.setattr(prior_task, "simulate", lambda *_: scene)
    task = PriorTask([PHOTO], TINY)
    batches = [maps.float() for maps, _ in task.batches(0, [task.prepared(task[0])])]
    for maps in batches:
        target, detail = maps[:, :12], maps[:, sum(prior_task.MAP_CHANNELS) :][:, :12]
        assert (target + detail).std() < 0.1
        assert float(target.std()) == pytest.approx(1.1, abs=0.25)
    assert len({float(maps[:, :12].sum()) for maps in batches}) > 20


@given(seeds, st.sampled_from([PHOTO, 0 * PHOTO, 0 * PHOTO + 255]))
def test_what_the_nets_learn_from_fits_half_precision(seed, photo):
    scene = scenes.simulate([photo], Random(seed))
    item = packed([scene], Random(seed))
    for task in (PriorTask([photo], TINY), estimator_task.EstimatorTask([photo], TINY.recipe)):
        assert all(part.isfinite().all() for part in task.prepared(item))


@given(seeds, st.sampled_from([1, 3]))
def test_a_field_of_noise_has_unit_variance(seed, channels):
    field = fields.unit_noise(channels, Random(seed))
    assert field.shape == (channels, 192, 192)
    assert float(field.square().mean()) == pytest.approx(1, rel=1e-3)


def test_the_estimator_learns():
    task = estimator_task.EstimatorTask([PHOTO], Recipe(150, 6, 0.01))
    trainer, unseen = Trainer(task, torch.device("cpu")), task.prepared(task[99])
    before = task.loss(trainer.net, unseen, 0).item()
    list(trainer.run())
    assert task.loss(trainer.net, unseen, 0).item() < 0.8 * before


def test_drift_widens_the_std_and_leaves_the_mean():
    clean, drift = torch.zeros(2, 1, 1, 1), torch.tensor([0.1, 0.3]).view(2, 1, 1, 1)
    mean, std = torch.zeros(()).requires_grad_(), drift.square().mean().sqrt().requires_grad_()
    loss = posterior_loss(mean.expand_as(clean), std.expand_as(clean), clean, drift, 0)
    assert [float(g) for g in torch.autograd.grad(loss, (mean, std))] == pytest.approx(
        [0, 0], abs=1e-4
    )


def test_the_loss_is_least_at_the_posterior_mean_and_std():
    """The posterior is skewed and differs from crop to crop, which would fool a log-MSE loss."""
    clean = torch.tensor([0.0, 0, 0, 0.8]).view(4, 1, 1, 1)
    mean, std = clean.mean().requires_grad_(), clean.std(correction=0).requires_grad_()
    loss = posterior_loss(mean.expand_as(clean), std.expand_as(clean), clean, 0, 0)
    assert [float(g) for g in torch.autograd.grad(loss, (mean, std))] == pytest.approx(
        [0, 0], abs=1e-4
    )


def test_orthogonalise_approaches_the_polar_factor():
    matrix = Random(0).normal(16, 64)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrix[None])[0] - left @ right, 2) < 0.35


def test_one_huge_gradient_does_not_steer_the_steps_after_it():
    weight, velocity = torch.zeros(2, 4, 8, 1, 1)
    usual = Random(0).normal(4, 8, 1, 1)
    for gradient in [usual] * 50 + [-1e6 * usual] + [usual] * 3:
        before = weight.clone()
        muon_step([weight], [gradient], [velocity], 0.01)
    assert ((weight - before) * usual).sum() < 0


def test_a_stiff_weight_that_oscillates_does_not_stall_the_others():
    stiff, gentle, *velocities = torch.zeros(4, 1, 1)
    for _ in range(2000):
        gradients = 1e3 * (stiff - 0.0123), torch.full((1, 1), -0.01)
        muon_step([stiff, gentle], gradients, velocities, 0.003)
    assert min(abs(float(velocity)) for velocity in velocities) > 1e-8
    assert gentle > 3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_compiled_run_learns_as_a_plain_one_does(monkeypatch):
    def losses():
        return list(Trainer(PriorTask([PHOTO], TINY), torch.device("cuda")).run())

    plain = losses()
    monkeypatch.setattr(loop, "MIN_STEPS_TO_COMPILE", 0)
    assert losses() == pytest.approx(plain, abs=0.1)


@pytest.mark.parametrize("origin", [["--start", "default"], ["--full"]], ids=["start", "full"])
def test_the_bundled_net_is_tuned_or_made_anew(folder, monkeypatch, origin):
    monkeypatch.setattr(prior_task, "STEPS_PER_ROUND", 2)
    Image.fromarray(data.coffee()).save("coffee.png")
    bundled, before = sp.load_prior(), sp.denoise(NOISY).image
    assert main(["train", ".", "-o", "mine", "--steps", "2", "--batch", "2", *origin]) == 0
    mine, tuned = sp.load_prior("mine"), "--start" in origin
    assert mine.net.settings == bundled.net.settings
    assert mine.training.get("start") == (bundled.training if tuned else None)
    assert (40 < psnr(sp.denoise(NOISY, prior=mine).image, before) < 100) == tuned
    assert mine.card != bundled.card
    assert np.array_equal(sp.denoise(NOISY, prior=sp.TrainedPrior(bundled.net)).image, before)


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--start", "score-gamma"], "not a prior"), (["--full", "--noise", "gaussian:5"], "clean")],
)
def test_a_wrong_origin_is_named(folder, capsys, options, cause):
    assert main(["train", ".", "-o", "mine", *options]) == 1
    assert cause in capsys.readouterr().err
    assert not Path("mine").exists()


@pytest.mark.parametrize(("dtype", "gain"), [("f4", 1), ("f4", 1 / 255), ("u2", 16), ("u2", 257)])
def test_every_page_is_trained_on_with_all_its_grey_levels(folder, dtype, gain):
    stack = np.stack([data.camera(), data.camera().T])
    tifffile.imwrite("stack.tif", (stack * float(gain)).astype(dtype), photometric="minisblack")
    assert np.array_equal([photo[0] for photo in training_folder.clean_photos(folder)], stack)


def test_a_damaged_checkpoint_is_named(folder, capsys):
    Image.fromarray(data.camera()).save("camera.png")
    Path("mine").mkdir()
    Path("mine", training_folder.CHECKPOINT).touch()
    assert main(["train", ".", "-o", "mine"]) == 1
    assert "checkpoint.safetensors is damaged" in capsys.readouterr().err


def test_training_learns_and_resumes_to_the_same_weights(folder, monkeypatch, capsys):
    Path("photos/more").mkdir(parents=True)
    Image.fromarray(data.coffee()).save("photos/coffee.png")
    Image.fromarray(data.camera()).save("photos/more/grey.png")
    command = ["train", "photos", "--steps", "100", "--batch", "6", "--device", "cpu", "-o"]
    assert main([*command, "straight"]) == 0
    assert psnr(sp.denoise(NOISY, prior="straight").image, CLEAN) > psnr(NOISY, CLEAN) + 1.5
    assert main([*command, "straight"]) == 1
    assert "already holds a prior" in capsys.readouterr().err

    def stop_after_a_round(trainer, run=Trainer.run):
        yield next(run(trainer))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(training_folder, "SECONDS_BETWEEN_CHECKPOINTS", -1)
        patch.setattr(Trainer, "run", stop_after_a_round)
        assert main([*command, "resumed"]) == 130
    assert main([*command, "resumed", "--seed", "1"]) == 1
    assert "other settings" in capsys.readouterr().err
    assert main([*command, "resumed"]) == 0
    assert " 0/100" not in capsys.readouterr().err
    assert (
        Path("resumed/model.safetensors").read_bytes()
        == Path("straight/model.safetensors").read_bytes()
    )
