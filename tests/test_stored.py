"""What a release stored opens in every later one. The files in stored/ are never made again."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from skimage import data

import scoreprior as sp
from scoreprior.priors import sources, storage, trained

STORED = Path(__file__).parent / "stored"


def version(folder):
    return json.loads((folder / sources.CONFIG).read_text())["format_version"]


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_prior_of_format_1_gives_what_it_gave_then(monkeypatch, tmp_path, saved_again):
    """The net is tiny and random. `posteriors.npy` is its mean and raw std, blind and told."""
    monkeypatch.setattr(storage, "fast_dtype", lambda _: torch.float32)
    monkeypatch.setattr(trained, "CALIBRATION", 1)
    folder = STORED / "prior-1"
    prior = sp.load_prior(folder)
    if saved_again:
        prior.save_pretrained(tmp_path)
        prior = sp.load_prior(tmp_path)
    y = torch.tensor(data.astronaut()[100:116, 200:216]).permute(2, 0, 1)[None] / 255
    found = torch.stack([*prior.posterior(y), *prior.posterior(y, 0.1)])
    assert version(folder) == 1
    assert np.allclose(found, np.load(folder / "posteriors.npy"), rtol=0, atol=5e-4)


def test_a_score_of_format_1_opens():
    """If the bundled scores are trained again, keep one of these in stored/."""
    assert version(sources.BUNDLED / "score-gamma") == 1
    assert sp.load_prior("score-gamma").noise == sp.Gamma(26)
