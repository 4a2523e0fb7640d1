"""What a release stored opens in every later one. The files in stored/ are never made again."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from conftest import psnr
from skimage import data

import scoreprior as sp
from scoreprior.images import devices
from scoreprior.priors import sources, storage
from scoreprior.priors.bundled import trained

STORED = Path(__file__).parent / "stored"


def version(folder):
    return json.loads((folder / sources.CONFIG).read_text())["format_version"]


@pytest.fixture(params=[False, True], ids=["as stored", "saved again"])
def load(request, tmp_path):
    def load(number):
        folder = STORED / f"prior-{number}"
        assert version(folder) == number
        if request.param:
            sp.load_prior(folder).save_pretrained(tmp_path)
        return sp.load_prior(tmp_path if request.param else folder)

    return load


@pytest.mark.parametrize("number", [1, 2])
def test_every_stored_weight_is_loaded_and_those_added_since_are_zero(load, number):
    stored = safetensors.torch.load_file(STORED / f"prior-{number}" / storage.WEIGHTS)
    loaded = load(number).net.state_dict()
    for name, weight in stored.items():
        assert torch.equal(loaded[name][:, : weight.shape[1]], weight.float())
    counts = [sum(w.count_nonzero() for w in weights.values()) for weights in (stored, loaded)]
    assert counts[0] == counts[1]


def test_a_prior_of_format_1_with_known_noise_gives_what_it_gave_then(monkeypatch, load):
    """The net is tiny and random. `posteriors.npy` is its mean and raw std, blind and not.

    Blind, it now works from the inferred profile, so only a trained net can be compared.
    """
    monkeypatch.setattr(devices, "fast_dtype", lambda _: torch.float32)
    monkeypatch.setattr(trained, "CALIBRATION", 1)
    y = torch.tensor(data.astronaut()[100:116, 200:216]).permute(2, 0, 1)[None] / 255
    gap = (
        torch.stack(load(1).posterior(y, 0.1)).numpy()
        - np.load(STORED / "prior-1/posteriors.npy")[2:]
    )
    assert gap.std() < 5e-4


@pytest.mark.parametrize(("sigma", "blind", "known"), [(10, 30.76, 33.69), (25, 28.40, 29.38)])
def test_a_prior_of_format_2_is_as_good_as_it_was(load, sigma, blind, known):
    """The net is tiny and briefly trained. The figures are those of scoreprior 0.3.0."""
    prior, clean = load(2), np.float64(data.chelsea()[50:242, 100:292])
    noisy = np.random.default_rng(0).normal(clean, sigma)
    for noise, then in ((None, blind), (sp.Gaussian(sigma), known)):
        assert psnr(sp.denoise(noisy, noise=noise, prior=prior).image, clean) > then - 0.05


def test_a_score_of_format_1_opens():
    """If the bundled scores are trained again, keep one of these in stored/."""
    assert version(sources.BUNDLED / "score-gamma") == 1
    assert sp.load_prior("score-gamma").noise == sp.Gamma(26)
