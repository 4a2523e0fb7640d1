"""Quality against time, beside other denoisers: python tests/bench/quality.py KODAK SIDD PLOT.png

KODAK holds clean PNGs, and SIDD holds NAME_noisy and NAME_clean pairs. It prints the table of
docs/benchmarks.md and draws its plot. Nothing else should be running.
"""

import statistics
import sys
import time
from pathlib import Path

import bm3d
import matplotlib.pyplot as plt
import numpy as np
from sixteen import crop
from skimage.restoration import denoise_nl_means

import scoreprior as sp
from scoreprior.cli.evaluate import find_pairs, psnr

SIGMA, REAL_PAIRS = 25, 20
# These expect white noise. On a phone's, each does best when told this multiple of the true std.
OVERSTATED = {"Diffusion prior": 2.5, "BM3D": 2.5, "Non-local means": 1.5}


def ours(told=False, **options):
    def method(y, sigma):
        noise = sp.Gaussian(sigma) if told else None
        return sp.denoise(y, noise=noise, device="cpu", **options).image

    return method


def non_local_means(y, sigma):
    """With the window and the ratio of h to sigma that suited the Kodak crops best."""
    return denoise_nl_means(y, 5, 10, 0.5 * sigma, sigma=sigma, channel_axis=-1)


def methods():
    """Each is given the noisy image and a std. The first two work blind, and ignore the std."""
    return {
        "Default": ours(),
        "ScoreDVI": ours(method="scoredvi"),
        "Diffusion prior": ours(told=True, prior=sp.load_prior("google/ddpm-cifar10-32")),
        "BM3D": lambda y, sigma: 255 * bm3d.bm3d_rgb(y / 255, sigma / 255),
        "Non-local means": non_local_means,
    }


def pixels(path):
    return crop(path).permute(1, 2, 0).contiguous().numpy()


def measure(method, pairs, factor):
    """The mean PSNR and the median seconds."""
    scores, times = [], []
    for y, x in pairs:
        sigma, start = factor * float((y - x).std()), time.perf_counter()
        estimate = method(y, sigma)
        times.append(time.perf_counter() - start)
        scores.append(psnr(estimate.clip(0, 255), x, 255))
    return statistics.fmean(scores), statistics.median(times)


def plot(results, titles, path):
    figure, axes = plt.subplots(1, len(titles), figsize=(9, 3.6), layout="constrained")
    for column, (axis, title) in enumerate(zip(axes, titles, strict=True)):
        for name, cells in results.items():
            score, seconds = cells[column]
            axis.scatter(seconds, score, color="0.4" if name in OVERSTATED else "C0")
            axis.annotate(name, (seconds, score), (0, 6), textcoords="offset points", ha="center")
        axis.set(title=title, xscale="log", xlabel="seconds for 256 x 256 pixels", ylabel="dB")
        axis.xaxis.set_major_formatter("{x:g}")
        axis.margins(0.25, 0.15)
        axis.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def main(kodak, sidd, path):
    rng, real = np.random.default_rng(0), list(find_pairs(sidd).values())
    clean = map(pixels, sorted(kodak.glob("*.png")))
    sets = {
        f"White noise, std {SIGMA}": [(np.float32(rng.normal(x, SIGMA)), x) for x in clean],
        "Phone noise": [
            tuple(map(pixels, real[i * len(real) // REAL_PAIRS])) for i in range(REAL_PAIRS)
        ],
    }
    results = {}
    print("| Method |", " | ".join(f"{title}: dB | Seconds" for title in sets), "|")
    for name, method in methods().items():
        white, phone = sets.values()
        results[name] = [measure(method, white, 1), measure(method, phone, OVERSTATED.get(name, 1))]
        cells = (f"{score:.2f} | {seconds:.2g}" for score, seconds in results[name])
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    plot(results, sets, path)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
