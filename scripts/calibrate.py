"""The factor that each method's std needs for 90% coverage: python scripts/calibrate.py

It adds simulated noise to photos that the net was not trained on, since it errs less on those
that it knows. A factor of 1 means that the method is calibrated as it stands.
"""

import torch
from skimage import data

import scoreprior as sp
from scoreprior.training.dice import Dice
from scoreprior.training.simulate import simulate

PHOTOS = ["astronaut", "chelsea", "coffee", "hubble_deep_field", "immunohistochemistry", "rocket"]
SCENES = {"tweedie": 600, "scoredvi": 150}

if __name__ == "__main__":
    photos = [torch.tensor(getattr(data, name)()).permute(2, 0, 1) for name in PHOTOS]
    for method, count in SCENES.items():
        scenes, errors = (simulate(photos, Dice(f"calibrate {i}")) for i in range(count)), []
        for scene in scenes:
            if scene.sigma is None and scene.noisy is not scene.clean:
                result = sp.denoise(scene.noisy, method=method)
                error = result.image - scene.clean - scene.drift
                errors.append((error.abs() / result.std)[0, ::3, ::3])
        print(f"{method}: {torch.stack(errors).quantile(0.9) / 1.645:.3f}")
