import numpy as np
import pytest
from hypothesis import settings
from skimage import data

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
