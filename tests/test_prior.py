"""The bundled prior: tiles, precision, being told the noise, and storage."""

import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from conftest import CLEAN, NOISY, add_noise, psnr
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

import scoreprior as sp
from scoreprior.images import devices
from scoreprior.images.tiles import tiles
from scoreprior.priors import method, sources
from scoreprior.priors.bundled import network
from scoreprior.priors.white import CallablePrior

IN_FLOATS = sp.TrainedPrior.from_pretrained("default")
with pytest.MonkeyPatch.context() as patch:  # a net keeps the form in which it first ran
    patch.setattr(network, "has_integers", lambda _: False)
    IN_FLOATS(torch.rand(1, 1, 16, 16), 0.1)


def batch(image):
    return torch.tensor(np.atleast_3d(image) / 255, dtype=torch.float32).permute(2, 0, 1)[None]


@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from([16, 48, 128]))
def test_tiles_cover_each_pixel_once(height, width, size):
    index, seen = np.arange(height * width).reshape(height, width), []
    for rows, columns in tiles(height, width, size, 32, 16):
        assert rows.window.start % 16 == columns.window.start % 16 == 0
        window = index[rows.window, columns.window]
        assert max(window.shape) <= size + 64
        assert np.array_equal(window[rows.inner, columns.inner], index[rows.core, columns.core])
        seen += list(index[rows.core, columns.core].flat)
    assert sorted(seen) == list(range(height * width))


@settings(max_examples=6)
@given(st.integers(130, 300), st.integers(130, 300), st.sampled_from([5, 15, 30]), st.booleans())
def test_tiled_and_whole_results_agree(height, width, sigma, told):
    """In floats, since integers round differently at every pixel, which is no seam."""
    noisy = np.float32(add_noise(data.astronaut()[:height, :width], sigma))
    noise = sp.Gaussian(sigma) if told else None
    whole = sp.denoise(noisy, noise=noise, prior=IN_FLOATS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(method, "TILE", 96)
        tiled = sp.denoise(noisy, noise=noise, prior=IN_FLOATS)
    gap = np.abs(tiled.image - whole.image)
    assert max(gap.mean((0, 2)).max(), gap.mean((1, 2)).max()) < 0.4  # along the worst seam
    assert np.abs(tiled.std / whole.std - 1).mean() < 0.02


def test_float32_and_bfloat16_agree(monkeypatch):
    results = []
    monkeypatch.setattr(network, "has_integers", lambda _: False)
    for dtype in (torch.float32, torch.bfloat16):
        monkeypatch.setattr(devices, "fast_dtype", lambda _, dtype=dtype: dtype)
        results.append(sp.TrainedPrior.from_pretrained("default")(batch(NOISY)).numpy())
    assert 55 < psnr(*results, peak=1) < 100


def test_the_prior_believes_the_sigma_it_is_told():
    net, y = sp.load_prior(), batch(NOISY)
    removed = [float((net(y, sigma / 255) - y).std()) * 255 for sigma in (0, 4, 20)]
    assert removed[0] == 0
    assert removed[1] < 6
    assert 16 < removed[2] < 21


def test_sigma_can_be_a_map():
    net, y = sp.load_prior(), batch(NOISY)
    sigma = torch.zeros(1, 1, *y.shape[2:])
    sigma[..., 80:] = 20 / 255
    mean = net(y, sigma)
    assert torch.equal(mean[..., :80], y[..., :80])
    assert psnr(mean[..., 100:], batch(CLEAN)[..., 100:], 1) > psnr(NOISY, CLEAN) + 7


def test_the_std_agrees_with_second_order_tweedie():
    """Cov[x | y] = sigma^2 dG/dy, whose mean diagonal a random probe estimates."""
    net, sigma, generator = sp.load_prior(), 25 / 255, torch.Generator().manual_seed(0)
    x = batch(CLEAN)
    y = x + sigma * torch.randn(x.shape, generator=generator)
    probe, step = torch.randn(x.shape, generator=generator), 0.1 * sigma
    slope = (probe * (net(y + step * probe, sigma) - net(y - step * probe, sigma))).mean() / (
        2 * step
    )
    assert float(net.posterior(y, sigma)[1].square().mean()) == pytest.approx(
        float(sigma**2 * slope), rel=0.3
    )


def test_each_image_of_a_batch_can_have_its_own_sigma():
    net, y = sp.load_prior(), batch(NOISY[:32, :3])
    together = net(y.repeat(3, 1, 1, 1), torch.tensor([0, 0.02, 0.1]))
    alone = torch.cat([net(y, sigma) for sigma in (0, 0.02, 0.1)])
    assert torch.allclose(together, alone, rtol=0, atol=1e-6)  # float32 rounds by batch size


@pytest.mark.parametrize("prior", [sp.load_prior(), CallablePrior(lambda x, sigma: x)])
@pytest.mark.parametrize("sigma", [-0.1, float("nan"), torch.ones(7)])
def test_an_impossible_sigma_is_refused(prior, sigma):
    with pytest.raises(ValueError, match="sigma must be"):
        prior(batch(NOISY), sigma)


def test_a_saved_prior_gives_the_same_result(tmp_path):
    sp.load_prior().save_pretrained(tmp_path)
    assert np.array_equal(sp.denoise(NOISY, prior=tmp_path).image, sp.denoise(NOISY).image)


@pytest.mark.parametrize("damage", ["newer", "renamed", "cut", "nan", "text"])
def test_a_prior_that_does_not_fit_is_refused(tmp_path, damage):
    shutil.copytree(sources.BUNDLED / "default", tmp_path, dirs_exist_ok=True)
    config, weights = tmp_path / "config.json", tmp_path / "model.safetensors"
    if damage == "newer":
        config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 99}))
    elif damage == "renamed":
        tensors = safetensors.torch.load(weights.read_bytes())
        tensors["other"] = tensors.pop("unet.head.weight")
        safetensors.torch.save_file(tensors, weights)
    elif damage == "nan":
        tensors = safetensors.torch.load(weights.read_bytes())
        tensors["unet.tail.weight"][0, 0] = torch.nan
        safetensors.torch.save_file(tensors, weights)
    elif damage == "cut":
        weights.write_bytes(weights.read_bytes()[:5000])
    else:
        config.write_text("widths: 3")
    cause = {"newer": "version 99.*upgrade", "renamed": "unet.head.weight"}.get(
        damage, "cannot load"
    )
    with pytest.raises(ValueError, match=cause):
        sp.load_prior(tmp_path)
