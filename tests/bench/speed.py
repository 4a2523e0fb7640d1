"""Time and memory through the API and the command line.

    python tests/bench/speed.py [--device cuda] [--huge]

Linux only, and nothing else should be running.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from skimage import data

import scoreprior as sp

PATIENCE = 6  # seconds: a call is repeated, up to nine times, until these have passed


def seconds(work):
    """The median. A first call that sets the device up is left out, unless it is the only one."""
    times = []
    while len(times) < 9 and sum(times) < PATIENCE:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times)


def photo(height, width):
    noisy = data.astronaut() + 10 * np.random.default_rng(0).standard_normal((512, 512, 3))
    tiles = (height // 512 + 1, width // 512 + 1, 1)
    return np.tile(noisy.clip(0, 255).astype(np.uint8), tiles)[:height, :width].copy()


def command_line(image, device):
    """Seconds and peak GB, from a JPEG to a PNG, with start-up."""
    code = "from scoreprior.cli import main; main(); print(open('/proc/self/status').read())"
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "in.jpg"
        Image.fromarray(image).save(source, quality=95)
        start = time.perf_counter()
        status = subprocess.check_output(
            [sys.executable, "-c", code, "denoise", source, "--device", device], text=True
        )
        return time.perf_counter() - start, int(status.split("VmHWM:")[1].split()[0]) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--huge", action="store_true", help="add 120 MP, which needs 8 GB")
    options = parser.parse_args()
    sizes = [(256, 256), (1024, 1024), (3024, 4032), *[(9500, 12632)] * options.huge]
    denoise = partial(sp.denoise, device=options.device)
    plain = sp.TrainedPrior.from_pretrained("default")
    with patch("scoreprior.priors.bundled.network.has_integers", return_value=False):
        denoise(photo(64, 64), prior=plain)

    print(f"{os.cpu_count()} cores, torch {torch.__version__}")
    print("| Pixels | Colour | Grey | Noise given | Floats | ScoreDVI | A draw | Command | GB |")
    for height, width in sizes:
        image = photo(height, width)
        calls = [
            partial(denoise, image),
            partial(denoise, image[..., 1]),
            partial(denoise, image, noise=sp.Poisson(1)),
            partial(denoise, image, prior=plain),
            partial(denoise, image, method="scoredvi"),
            denoise(image).sample,
        ]
        cells = [f"{seconds(call):.3g}" if height < 5000 else "" for call in calls]
        cells += [f"{value:.3g}" for value in command_line(image, options.device)]
        print(f"| {width} x {height} |", " | ".join(cells), "|", flush=True)

    steps = sp.PaperScoreDVI().iterate(photo(256, 256), device=options.device)
    step = seconds(lambda: next(steps).mean)
    print(f"ScoreDVI as published at 256 px: {step:.3f} s a step")


if __name__ == "__main__":
    main()
