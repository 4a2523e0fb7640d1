"""The sixteen noise models by every route: python tests/bench/sixteen.py KODAK RESULTS.json

KODAK holds clean PNGs, whose central 256 pixels are used. Each figure is saved when it is
measured, so repeating the command resumes. It prints the table of docs/benchmarks.md.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import scoreprior as sp
from scoreprior.cli.evaluate import psnr
from scoreprior.cli.options import parse_noise
from scoreprior.io.atomic import replacing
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
            response = kernels.apply(taps.numpy(), torch.eye(1, 256**2).view(256, 256))
            spectrum = 256**2 * torch.fft.fft2(response).abs().square().numpy()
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


def crop(path):
    image = np.array(Image.open(path).convert("RGB"), np.float32)
    top, left = ((side - 256) // 2 for side in image.shape[:2])
    return torch.tensor(image[top : top + 256, left : left + 256]).permute(2, 0, 1).contiguous()


def main(folder, results):
    clean = [crop(path) for path in sorted(folder.glob("*.png"))]
    done = json.loads(results.read_text()) if results.exists() else {}
    print("| Model, dB |", " | ".join(ROUTES), "|\n" + "|---" * (1 + len(ROUTES)) + "|")
    for name in MODELS:
        model, row = parse_noise(name), done.get(name, {})
        generator = torch.Generator().manual_seed(0)
        noisy = [model.sample(x, generator) for x in clean]
        for column, (route, applies) in ROUTES.items():
            if applies(name) and column not in row:
                pairs = zip(route(noisy, model), clean, strict=True)
                scores = [psnr(e.clamp(0, 255).numpy(), x.numpy(), 255) for e, x in pairs]
                row[column] = np.mean(scores)
                with replacing(results) as scratch:
                    scratch.write_text(json.dumps(done := done | {name: row}))
        cells = [f"{row[column]:.2f}" if column in row else "" for column in ROUTES]
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
