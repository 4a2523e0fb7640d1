"""The validation set, by which runs are chosen: python scripts/validate.py [PRIOR [SCENES]]

It adds each kind of simulated noise to photos that no net was trained on, and denoises them blind.
The factor is what the std needs for 90% coverage: 1 means that it is calibrated as it stands.
"""

import sys

import torch
from skimage import data

import scoreprior as sp
from scoreprior.training.randomness import Random
from scoreprior.training.simulation.scenes import SHARES, Scene

PHOTOS = ["astronaut", "chelsea", "coffee", "hubble_deep_field", "immunohistochemistry", "rocket"]


def measured(scene: Scene, prior: sp.Prior) -> tuple[float, torch.Tensor]:
    """The gain in dB, and a sample of the errors in stds. An error of one grey level is free."""
    result = sp.denoise(scene.noisy, prior=prior)
    least = 1e-20 if (scene.noisy != scene.clean).any() else 255**-2
    before, after = ((y - scene.clean).square().mean() + least for y in (scene.noisy, result.image))
    errors = (result.image - scene.clean - scene.drift).abs() / result.std
    return float(10 * (before / after).log10()), errors[0, ::3, ::3].nan_to_num(0)


def main(name: str = "default", count: str = "60") -> None:
    prior = sp.load_prior(name)
    photos = [torch.tensor(getattr(data, photo)()).permute(2, 0, 1) for photo in PHOTOS]
    print("kind        gain dB   least  coverage  factor")
    for kind in SHARES:
        scenes = (kind(photos, Random(f"validate {i}")) for i in range(int(count)))
        blind = (scene for scene in scenes if scene.sigma is None)
        gains, errors = zip(*(measured(scene, prior) for scene in blind), strict=True)
        error = torch.stack(errors)
        print(
            f"{kind.__name__:12}{sum(gains) / len(gains):7.2f}{min(gains):8.2f}"
            f"{(error < 1.645).float().mean():10.2f}{error.quantile(0.9) / 1.645:8.2f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
