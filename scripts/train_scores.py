"""Make the bundled scores: python scripts/train_scores.py PHOTOS OUT [FAMILY...]

Each photo is given one draw of noise, and the net sees only those noisy copies.
"""

import sys
from pathlib import Path

import torch

import scoreprior as sp
from scoreprior.scores.fitting import score_task
from scoreprior.training.folder import clean_photos, train

MODELS = {
    "gaussian": sp.Gaussian(25),
    "gamma": sp.Gamma(26),
    "poisson": sp.Poisson(0.2),
    "rayleigh": sp.Rayleigh(0.3),
}
STEPS = 12_000

if __name__ == "__main__":
    source, out, *families = sys.argv[1:]
    photos = clean_photos(Path(source))
    for family in families or MODELS:
        generator = torch.Generator().manual_seed(0)
        noisy = [MODELS[family].sample(photo.float(), generator) for photo in photos]
        train(score_task(noisy, MODELS[family], steps=STEPS), Path(out, f"score-{family}"), None)
