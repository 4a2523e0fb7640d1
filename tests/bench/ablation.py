"""What each part of fast ScoreDVI adds: python tests/bench/ablation.py KODAK REAL

REAL holds a folder of NAME_noisy and NAME_clean images for each real-noise set.
"""

import sys
from pathlib import Path

import bm3d
import numpy as np
from PIL import Image
from scipy import fft, ndimage

import scoreprior as sp

SIDE, IMAGES = 160, 2
np.trapz = np.trapezoid  # bm3d still calls it by its old name


def grain(rng, channels, widths):
    field = ndimage.gaussian_filter(rng.normal(size=(SIDE, SIDE, channels)), (*widths, 0))
    return 15 * field / field.std()


def ripple(rng):
    down, across = np.indices((SIDE, SIDE, 1))[:2]
    return 15 * np.sin(1.1 * down + 0.7 * across + rng.uniform(0, 7))


KINDS = {
    "hum": lambda x, rng: rng.normal(x, 5) + ripple(rng),
    "row bands": lambda x, rng: rng.normal(x, 8) + rng.normal(0, 10, (SIDE, 1, 1)),
    "impulses": lambda x, rng: np.where(
        rng.random((SIDE, SIDE, 1)) < 0.05, rng.choice([0, 255], (SIDE, SIDE, 1)), rng.normal(x, 5)
    ),
    "heavy tails": lambda x, rng: x + 8 * rng.standard_t(2, x.shape),
    "streaks": lambda x, rng: x + grain(rng, 3, (0, 3)),
    "film grain": lambda x, rng: x + grain(rng, 1, (1.2, 1.2)),
}


def centre(path):
    image = np.atleast_3d(Image.open(path)).astype(float)
    top, left = ((side - SIDE) // 2 for side in image.shape[:2])
    return image[top : top + SIDE, left : left + SIDE]


def spread(paths):
    paths = sorted(paths)
    return paths[len(paths) // (2 * IMAGES) :: len(paths) // IMAGES][:IMAGES]


def opponent(x, transform=fft.dct):
    return transform(x, axis=-1, norm="ortho")


def periodogram(noise):
    return np.abs(fft.fft2(opponent(noise - noise.mean((0, 1))), axes=(0, 1))) ** 2


def gains(y, x, power):
    """In dB: of one pass, of the start, after the sweeps, and of BM3D told this power."""
    start, end = (sp.denoise(y, method=sp.ScoreDVI(steps=steps)).image for steps in (1, 8))
    told = bm3d.bm3d(opponent(y) / 255, power / 255**2 + 1e-6)
    results = sp.denoise(y).image, start, end, 255 * opponent(np.atleast_3d(told), fft.idct)
    return [10 * np.log10(np.mean((y - x) ** 2) / np.mean((r - x) ** 2)) for r in results]


def report(name, cases):
    row = np.mean([gains(*case) for case in cases], 0)
    print(f"| {name} |", " | ".join(f"{gain:.2f}" for gain in row), "|", flush=True)


def main(kodak, real):
    rng = np.random.default_rng(0)
    for name, kind in KINDS.items():
        cases = []
        for x in map(centre, spread(Path(kodak).glob("*.png"))):
            y, *others = (kind(x, rng).clip(0, 255).round() for _ in range(31))
            cases.append((y, x, np.mean([periodogram(other - x) for other in others], 0)))
        report(name, cases)
    for folder in sorted(path for path in Path(real).iterdir() if path.is_dir()):
        cases = []
        for path in spread(folder.glob("*_noisy.*")):
            y, x = centre(path), centre(path.with_name(path.name.replace("_noisy", "_clean")))
            cases.append(
                (y, x, ndimage.gaussian_filter(periodogram(y - x), (3, 3, 0), mode="wrap"))
            )
        report(folder.name, cases)


if __name__ == "__main__":
    main(*sys.argv[1:])
