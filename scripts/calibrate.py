"""The factor that each method's std needs for 90% coverage: python scripts/calibrate.py PHOTOS

It uses simulated noise alone. A factor of 1 means that the method is calibrated as it stands.
"""

import sys
from pathlib import Path

import torch

import scoreprior as sp
from scoreprior.training.dice import Dice
from scoreprior.training.folder import clean_photos
from scoreprior.training.simulate import simulate

SCENES = {"tweedie": 600, "scoredvi": 150}

if __name__ == "__main__":
    photos = clean_photos(Path(sys.argv[1]))
    for method, count in SCENES.items():
        scenes, errors = (simulate(photos, Dice(f"calibrate {i}")) for i in range(count)), []
        for scene in scenes:
            if scene.sigma is None and scene.noisy is not scene.clean:
                result = sp.denoise(scene.noisy, method=method)
                error = result.image - scene.clean - scene.drift
                errors.append((error.abs() / result.std)[0, ::3, ::3])
        print(f"{method}: {torch.stack(errors).quantile(0.9) / 1.645:.3f}")
