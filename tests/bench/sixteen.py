"""The sixteen noise models by every route: python tests/bench/sixteen.py FOLDER RESULTS.json

It adds each noise to the clean images in FOLDER, and prints the table of docs/benchmarks.md.
Each figure is saved when it is measured, so repeating the command resumes.
"""

import argparse
import hashlib
import json
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

import scoreprior as sp
from scoreprior import course
from scoreprior.cli.evaluate import psnr
from scoreprior.cli.options import parse_noise
from scoreprior.io.atomic import atomic_write
from scoreprior.io.folders import image_files
from scoreprior.noise import kernels
from scoreprior.noise.stabilising import Stabiliser

FAMILIES = ["gamma:26", "poisson:0.2", "rayleigh:0.3"]
MODELS = [
    *(m + f for m in ["gaussian:25", "gaussian:25,0.098", *FAMILIES] for f in ("", "+filter")),
    *(m + f + "+gaussian:10" for m in FAMILIES for f in ("", "+filter")),
]


def learned(loss):
    def route(noisy, model):
        score = sp.fit_score(noisy, noise=model, loss=loss)
        return [sp.denoise(y, prior=score).image for y in noisy]

    return route


def bm3d_stabilised(noisy, model):
    """Gain and blur are undone and the variance made constant. BM3D is told the spectrum left."""
    import bm3d

    np.trapz = np.trapezoid  # bm4d still uses the name that NumPy removed

    for y in noisy:
        z = model.unbias(y)
        transform = Stabiliser(model, z, floor=0.1)
        t = transform.forward(z).permute(1, 2, 0).numpy()
        level = torch.full((1024, 1024), float(z.mean()))
        flat = model.unbias(model.sample(level, torch.Generator().manual_seed(0)))
        spectrum = 1.0
        if abs(transform.neighbours) > 0.01:
            patches = ((flat - flat.mean()) / flat.std()).view(64, 16, 64, 16).transpose(1, 2)
            power = torch.fft.fft2(patches).abs().square().mean((0, 1))
            taps = torch.fft.fftshift(torch.fft.ifft2(power.sqrt() / 16).real)
            impulse = torch.eye(1, y[0].numel()).view_as(y[0])
            response = kernels.apply(taps.numpy(), impulse)
            spectrum = impulse.numel() * torch.fft.fft2(response).abs().square().numpy()
        yield transform.inverse(torch.tensor(bm3d.bm3d_rgb(t, spectrum))).permute(2, 0, 1)


# Each column's method, and whether it applies to a model.
ROUTES = {
    "Noisy": (lambda noisy, _: noisy, lambda _: True),
    "Pretrained": (
        lambda noisy, model: [sp.denoise(y, noise=model).image for y in noisy],
        lambda _: True,
    ),
    "Learned score": (learned("ar-dae"), lambda _: True),
    "Noisier2Noise": (learned("noisier2noise"), lambda name: name in MODELS[:2]),
    "Neighbor2Neighbor": (learned("neighbor2neighbor"), lambda name: "filter" not in name),
    "BM3D": (bm3d_stabilised, lambda _: True),
}


def whole(path):
    """A (3, H, W) tensor on 0..255. A grey image gets three equal channels."""
    return course.from_file(path).expand(3, -1, -1).contiguous()


def crop(path):
    image = whole(path)
    top, left = (max(0, side - 256) // 2 for side in image.shape[1:])
    return image[:, top : top + 256, left : left + 256].contiguous()


def table(clean, models, columns, results):
    """Its lines. Saved figures count only for the very same pixels."""
    pixels = hashlib.sha256(b"".join(x.numpy().tobytes() for x in clean)).hexdigest()[:12]
    done = json.loads(results.read_text()) if results.exists() else {}
    yield f"| Model, dB | {' | '.join(columns)} |\n" + "|---" * (1 + len(columns)) + "|"
    for name in models:
        model, row = parse_noise(name), done.setdefault(f"{name} on {pixels}", {})
        generator = torch.Generator().manual_seed(0)
        noisy = [model.sample(x, generator) for x in clean]
        for column in columns:
            route, applies = ROUTES[column]
            if applies(name) and column not in row:
                pairs = zip(route(noisy, model), clean, strict=True)
                scores = [psnr(e.clamp(0, 255).numpy(), x.numpy(), 255) for e, x in pairs]
                row[column] = np.mean(scores)
                with atomic_write(results) as scratch:
                    scratch.write_text(json.dumps(done))
        cells = [f"{row[column]:.2f}" if column in row else "" for column in columns]
        yield f"| `{name}` | {' | '.join(cells)} |"


def main():
    rows = "\n".join(f"{number:4}  {name}" for number, name in enumerate(MODELS, 1))
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"rows, as the paper numbers them:\n{rows}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, numbers = parser.add_argument, range(1, 17)
    add("folder", type=Path, help="of clean images")
    add("results", type=Path, help="a JSON file, which keeps the figures")
    add("--rows", nargs="+", type=int, choices=numbers, default=numbers, metavar="N", help="1-16")
    add(
        "--columns",
        nargs="+",
        choices=ROUTES,
        default=[*ROUTES],
        metavar="NAME",
        help="%(choices)s",
    )
    add("--whole", action="store_true", help="whole images, and not their central 256 pixels")
    given = parser.parse_args()
    if "BM3D" in given.columns and not find_spec("bm3d"):
        parser.error('BM3D needs `pip install -e ".[bench]"`; or leave it out of --columns')
    try:
        clean = [(whole if given.whole else crop)(path) for path in image_files(given.folder)]
        for line in table(clean, [MODELS[n - 1] for n in given.rows], given.columns, given.results):
            print(line, flush=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
