"""The noise's profile: its spectrum in bands, and its level as inferred from a picture."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data

import scoreprior as sp
from scoreprior.noise import bands
from scoreprior.priors.bundled import inference
from scoreprior.priors.bundled.patterns import pattern

PHOTO = np.float64(data.chelsea()[:256, :320])


def batch(image):
    return torch.tensor(np.atleast_3d(image), dtype=torch.float32).permute(2, 0, 1)[None]


def normal(shape, widths=0):
    field = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=shape), widths, mode="wrap"
    )
    return field / field.std()


def inferred_std(noisy):
    return 255 * inference.infer_profile(batch(noisy / 255)).level[0].permute(1, 2, 0).numpy()


@given(st.floats(0, 3), st.floats(0, 3))
def test_bands_are_the_variances_of_a_haar_transform(down, across):
    noise = normal((64, 64), (down, across))
    low, wanted = noise, []
    for shift in (1, 2, 4, 8):
        rows = [(low + sign * np.roll(low, shift, 0)) / 2**0.5 for sign in (1, -1)]
        (low, sideways), (upright, both) = (
            [(part + sign * np.roll(part, shift, 1)) / 2**0.5 for sign in (1, -1)] for part in rows
        )
        wanted += [np.mean(band**2) for band in (upright, sideways, both)]
    wanted = np.array([*wanted, np.mean(low**2)]) / np.mean(noise**2)
    found = bands.of_sample(batch(noise))
    assert found[0, 0].numpy() == pytest.approx(wanted, rel=1e-3, abs=1e-6)
    assert torch.allclose(found[..., bands.TRANSPOSED], bands.of_sample(batch(noise.T)), atol=1e-4)


@given(st.floats(-0.3, 0.9), st.floats(0, 1))
def test_correlations_survive_a_trip_through_the_bands(neighbours, channels):
    found = bands.correlations(bands.of_correlations(neighbours, channels))
    assert list(map(float, found)) == pytest.approx([neighbours, channels], abs=0.005)


@pytest.mark.parametrize("widths", [0, (0, 3, 0), (1.2, 1.2, 0)])
def test_the_level_and_the_spectrum_are_inferred(widths):
    noise = normal(PHOTO.shape, widths)
    found = inference.infer_profile(batch(PHOTO + 15 * noise) / 255)
    assert float(found.level.median()) * 255 == pytest.approx(15, rel=0.15)
    shares = [
        s * torch.tensor([4.0**-k for k in [1] * 3 + [2] * 3 + [3] * 3 + [4] * 4])
        for s in (found.spectrum, bands.of_sample(batch(noise)))
    ]
    assert (shares[0] - shares[1]).abs().sum() < 0.35


@pytest.mark.parametrize("most_blocks", [40, 12], ids=["whole", "sampled"])
def test_the_level_follows_brightness_and_place(monkeypatch, most_blocks):
    monkeypatch.setattr(inference, "MAX_BLOCKS", most_blocks)
    photo = np.tile(PHOTO, (2, 2, 1))
    for std in (0.15 * photo + 2, np.linspace(8, 30, 640)[:, None]):
        ratio = inferred_std(photo + std * normal(photo.shape)) / std
        assert np.quantile(ratio, [0.1, 0.9]) == pytest.approx([1, 1], abs=0.3)


def test_a_blank_border_says_nothing_of_the_noise_beside_it():
    noisy = PHOTO + 15 * normal(PHOTO.shape)
    noisy[:, :192] = 128
    assert np.median(inferred_std(noisy)[:, 200:]) == pytest.approx(15, rel=0.1)


def test_a_pattern_is_told_from_white_noise():
    white = normal((192, 192))
    hum = np.sin(np.tensordot([0.9, 1.3], np.indices(white.shape), 1)) * 2**0.5
    for planted in (hum, normal((192, 1))):
        found = pattern(batch((white + planted) / 2**0.5))[0, 0].numpy() * 2**0.5
        assert np.mean((found - planted) ** 2) < 0.25


def test_what_is_reported_is_what_was_removed():
    soft = ndimage.gaussian_filter(PHOTO, (2, 2, 0))
    for widths in (0, (0.8, 0.8, 0)):
        noisy = soft + 12 * normal(PHOTO.shape, widths)
        result = sp.denoise(noisy)
        assert result.noise.sigma == pytest.approx((noisy - result.image).std(), rel=0.12)
        assert len(str(result.noise)) < 80


def test_noise_that_differs_by_place_is_reported_as_a_map_and_can_be_passed_back():
    std = np.where(np.arange(320) < 160, 5, 30)[:, None]
    noisy = PHOTO + std * normal(PHOTO.shape)
    blind = sp.denoise(noisy)
    assert np.median(blind.noise.sigma[:, [40, 280]], (0, 2)) == pytest.approx([5, 30], rel=0.2)
    assert len(str(blind.noise)) < 80
    assert (sp.denoise(noisy, noise=blind.noise).image - blind.image).std() < 1.5
