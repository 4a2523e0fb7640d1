import numpy as np
import pytest
import torch
from hypothesis import settings
from skimage import data

import scoreprior as sp

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


def psnr(estimate, truth, peak=255):
    error = np.mean((np.float64(estimate) - np.float64(truth)) ** 2)
    return 10 * np.log10(peak**2 / error) if error else np.inf


def add_noise(clean, sigma=20, seed=0):
    noisy = clean + sigma * np.random.default_rng(seed).standard_normal(clean.shape)
    return noisy.clip(0, 255).round().astype(np.uint8)


CLEAN = data.astronaut()[40:168, 140:300]
NOISY = add_noise(CLEAN)
CLEAN.flags.writeable = NOISY.flags.writeable = False


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


KERNEL = np.array([[0.05, 0.1, 0.05], [0.1, 0.4, 0.1], [0.05, 0.1, 0.05]])
FAMILIES = [sp.Gamma(26), sp.Poisson(0.2), sp.Rayleigh(0.3)]
FILTERED = [sp.Filtered(model, KERNEL) for model in FAMILIES]
SIXTEEN = [
    *(sp.Gaussian(25, slope, kernel) for slope in (0, 25 / 255) for kernel in (None, KERNEL)),
    *FAMILIES,
    *FILTERED,
    *(sp.PlusGaussian(model, 10) for model in FAMILIES + FILTERED),
]


def draw(model, x):
    return model.sample(x, torch.Generator().manual_seed(0))
