"""The commands and their options. Nothing heavy is imported, so `--help` answers at once."""

import argparse
from dataclasses import asdict
from pathlib import Path

from scoreprior.training.recipe import SMALL

COMMANDS = {
    "denoise": "Denoise image files.",
    "evaluate": "Measure PSNR, SSIM and time over a folder of noisy and clean pairs.",
    "train": "Train a prior on clean photos, or a score on noisy ones. Repeat it to resume.",
    "demo": "Open the denoiser in a browser, on this computer only.",
}
NOISE_HELP = """\
noise models, with numbers in the file's own units:
  gaussian:25               std 25
  gaussian:25,0.1           std 25 + 0.1 x
  gamma:26                  speckle of 26 looks
  poisson:0.2               0.2 photons a unit
  rayleigh:0.3              x (1 + r), with r of scale 0.3
  rician:10                 MRI: the magnitude of complex noise of std 10
  nakagami:1                amplitude speckle of 1 look
  MODEL+filter              then the papers' 3x3 blur: of the noise alone
                            if MODEL is gaussian, else of the whole image
  MODEL+filter:.2,.6,.2     the same with your kernel; split its rows by /
  MODEL+gaussian:10         then white noise: poisson:0.2+filter+gaussian:10
"""


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scoreprior", description="Denoise images with a score prior."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    denoise, evaluate, train, demo = (
        commands.add_parser(name, help=text, description=text) for name, text in COMMANDS.items()
    )

    denoise.add_argument(
        "inputs", nargs="+", type=Path, metavar="IN", help="image files or folders"
    )
    denoise.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="a folder or, for one image, a .png, .tif, .jpg or .webp file "
        "(default: a lossless NAME_denoised file beside each input)",
    )
    denoise.add_argument(
        "--std",
        action="store_true",
        help="also save the uncertainty, as a float TIFF ending in _std.tif",
    )
    denoise.add_argument("--overwrite", action="store_true", help="replace files that exist")
    evaluate.add_argument(
        "folder", type=Path, help="holds NAME_noisy and NAME_clean images, or noisy/ beside clean/"
    )
    for sub in (denoise, evaluate):
        sub.add_argument("--noise", metavar="MODEL", help="the noise, if known: see below")
        sub.add_argument(
            "--method",
            choices=["tweedie", "scoredvi", "scoredvi-paper"],
            default="tweedie",
            help="one pass (default); better on odd noise, and 10 times slower; or as published, "
            "at minutes for each 256 pixels square",
        )
        sub.add_argument(
            "--strength",
            type=strength,
            default=1.0,
            help="0 to 2, or a pair for brightness and colour such as 0.6,1; "
            "above 1 assumes that much more noise (default: 1)",
        )
        sub.add_argument(
            "--prior",
            metavar="NAME",
            help="a folder from `train`, a Hub repository, or a bundled "
            "score such as score-gamma (default: the bundled prior)",
        )

    train.add_argument("photos", type=Path, help="a folder of images, with its subfolders")
    train.add_argument(
        "--noise", metavar="MODEL", help="the images have this noise: learn its score (see below)"
    )
    train.add_argument(
        "--loss",
        choices=["ar-dae", "noisier2noise", "neighbor2neighbor"],
        help="with --noise (default: ar-dae)",
    )
    train.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="the prior's folder"
    )
    origin = train.add_mutually_exclusive_group()
    origin.add_argument(
        "--start", metavar="PRIOR", help="tune a trained prior, such as 'default', at a low rate"
    )
    origin.add_argument(
        "--full",
        action="store_true",
        help="train the bundled prior's larger net, by its recipe: for a GPU",
    )
    meanings = {
        "steps": "updates",
        "batch": "crops a step",
        "rate": "peak learning rate",
        "seed": "of all random choices",
    }
    for name, default in asdict(SMALL.recipe).items():
        train.add_argument(
            f"--{name}",
            type=type(default),
            help=f"{meanings[name]} (default for a new, small prior: {default})",
        )
    for sub in (denoise, evaluate, train):
        sub.epilog, sub.formatter_class = NOISE_HELP, argparse.RawDescriptionHelpFormatter
        sub.add_argument("--device", help="cuda, mps or cpu (default: the first that is there)")

    demo.add_argument("--port", type=int, help="(default: the first free one from 7860)")
    demo.add_argument("--examples", type=Path, metavar="FOLDER", help="more images to offer")
    demo.add_argument("--no-browser", action="store_true", help="do not open the page")
    return parser


def strength(text: str) -> float | tuple[float, ...]:
    numbers = tuple(map(float, text.split(",")))
    if len(numbers) > 2 or not all(0 <= number <= 2 for number in numbers):
        raise argparse.ArgumentTypeError(f"{text} is not one or two numbers from 0 to 2")
    return numbers if len(numbers) == 2 else numbers[0]
