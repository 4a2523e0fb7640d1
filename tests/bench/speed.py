"""Time and memory through the API and the command line, and the default call beside BM3D.

    pip install -e ".[bench]"
    python tests/bench/speed.py [--huge]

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

import bm3d
import numpy as np
import torch
from PIL import Image
from skimage import data

import scoreprior as sp


def seconds(work, runs):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def photo(height, width):
    noisy = data.astronaut() + 10 * np.random.default_rng(0).standard_normal((512, 512, 3))
    tiles = (height // 512 + 1, width // 512 + 1, 1)
    return np.tile(noisy.clip(0, 255).astype(np.uint8), tiles)[:height, :width].copy()


def command_line(image):
    """Seconds and peak GB, from a JPEG to a PNG, with start-up."""
    code = "from scoreprior.cli import main; main(); print(open('/proc/self/status').read())"
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "in.jpg"
        Image.fromarray(image).save(source, quality=95)
        start = time.perf_counter()
        status = subprocess.check_output(
            [sys.executable, "-c", code, "denoise", source, "--device", "cpu"], text=True
        )
        return time.perf_counter() - start, int(status.split("VmHWM:")[1].split()[0]) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--huge", action="store_true", help="add 120 MP, which needs 8 GB")
    sizes = [(256, 256), (1024, 1024), (3024, 4032), *[(9500, 12632)] * parser.parse_args().huge]
    denoise, plain = partial(sp.denoise, device="cpu"), sp.TrainedPrior(sp.load_prior().net)
    with patch("scoreprior.priors.storage.fast_dtype", return_value=torch.float32):
        denoise(photo(64, 64), prior=plain)

    print(f"{os.cpu_count()} cores, torch {torch.__version__}")
    print("| Pixels | Colour | Grey | Told the noise | In float32 | ScoreDVI | Command line | GB |")
    for height, width in sizes:
        image, runs = photo(height, width), 5 if height < 2000 else 1
        calls = [
            partial(denoise, image),
            partial(denoise, image[..., 1]),
            partial(denoise, image, noise=sp.Poisson(1)),
            partial(denoise, image, prior=plain),
            partial(denoise, image, method="scoredvi"),
        ]
        times = [f"{seconds(call, runs):.3g}" if height < 5000 else "" for call in calls]
        print(
            "|",
            " | ".join([f"{width} x {height}", *times, *(f"{v:.3g}" for v in command_line(image))]),
            "|",
        )

    image = photo(256, 256)
    hub, steps = sp.load_prior("google/ddpm-cifar10-32"), sp.PaperScoreDVI().iterate(image)
    print(f"The Hub's prior at 256 px: {seconds(partial(denoise, image, prior=hub), 3):.2f} s")
    print(f"ScoreDVI as published at 256 px: {seconds(partial(next, steps), 7):.2f} s a step")
    ours = seconds(partial(denoise, image), 9)
    theirs = seconds(partial(bm3d.bm3d_rgb, image / 255, 10 / 255), 3)
    print(f"BM3D at 256 px: {theirs:.2f} s, {theirs / ours:.0f} times as long")


if __name__ == "__main__":
    main()
