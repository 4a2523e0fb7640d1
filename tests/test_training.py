"""The simulator, the loss and the loop."""

from pathlib import Path

import pytest
import torch
from conftest import CLEAN, NOISY, psnr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

import scoreprior as sp
from scoreprior.cli import main
from scoreprior.training import cameras, simulate
from scoreprior.training import folder as training_folder
from scoreprior.training.dice import Dice
from scoreprior.training.loop import Trainer
from scoreprior.training.losses import posterior_loss
from scoreprior.training.muon import orthogonalise

PHOTO = torch.tensor(data.coffee()).permute(2, 0, 1)
seeds = st.integers(0, 10**6)


@given(seeds, st.sampled_from([PHOTO, 0 * PHOTO, 0 * PHOTO + 255, PHOTO[:, :64, :70]]))
def test_scenes_are_finite_and_follow_from_their_seed(seed, photo):
    scene, again = (simulate.simulate([photo], Dice(seed)) for _ in range(2))
    assert scene.noisy.shape == scene.clean.shape
    assert scene.noisy.isfinite().all() and scene.clean.isfinite().all()
    assert torch.equal(scene.noisy, again.noisy)


@given(seeds, st.sampled_from([simulate.modelled, simulate.structured]))
def test_the_net_is_told_the_truth(seed, kind):
    scene = kind(PHOTO, Dice(seed))
    if scene.sigma is not None:
        error = scene.noisy - scene.clean
        assert float(error.square().mean() / scene.sigma.square().mean()) == pytest.approx(
            1, abs=0.3
        )


@given(seeds)
def test_demosaicing_keeps_the_samples_and_restores_a_plane(seed):
    dice = Dice(seed)
    plane = dice.normal(3, 1, 1) + dice.normal(1) * torch.linspace(0, 1, 16).expand(3, 16, 16)
    masks, mosaic = cameras.bayer_masks(plane, dice), dice.normal(16, 16)
    assert torch.allclose((cameras.demosaic(mosaic, masks, dice) * masks).sum(0), mosaic, atol=1e-5)
    error = cameras.demosaic((plane * masks).sum(0), masks, dice) - plane
    assert error[:, 3:-3, 3:-3].abs().max() < 1e-5


@given(seeds)
def test_a_noiseless_camera_returns_the_scene(seed):
    scene = PHOTO[:, :64, :64] / 255
    assert (cameras.raw_camera(scene, Dice(seed), 0)[0] - scene).abs().max() < 1 / 255


def test_the_loss_is_least_at_the_posterior_mean_and_std():
    """The posterior is skewed and differs from crop to crop, which would fool a log-MSE loss."""
    clean = torch.tensor([0.0, 0, 0, 0.8]).view(4, 1, 1, 1)
    mean, std = clean.mean().requires_grad_(), clean.std(correction=0).requires_grad_()
    loss = posterior_loss(mean.expand_as(clean), std.expand_as(clean), clean)
    assert [float(g) for g in torch.autograd.grad(loss, (mean, std))] == pytest.approx(
        [0, 0], abs=1e-4
    )


def test_orthogonalise_approaches_the_polar_factor():
    matrix = Dice(0).normal(16, 64)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrix[None])[0] - left @ right, 2) < 0.35


def test_training_learns_and_resumes_to_the_same_weights(folder, monkeypatch, capsys):
    Path("photos/more").mkdir(parents=True)
    Image.fromarray(data.coffee()).save("photos/coffee.png")
    Image.fromarray(data.camera()).save("photos/more/grey.png")
    command = ["train", "photos", "--steps", "100", "--batch", "6", "--device", "cpu", "-o"]
    assert main([*command, "straight"]) == 0
    assert psnr(sp.denoise(NOISY, prior="straight").image, CLEAN) > psnr(NOISY, CLEAN) + 0.3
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
