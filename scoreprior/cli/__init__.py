"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import argparse
import logging
import signal
import statistics
import sys
import warnings
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import scoreprior
from scoreprior.training.recipe import FULL, SMALL, TUNING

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


def main(argv: list[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    for decoder in ("tifffile", "imagecodecs"):  # the reader turns what matters into errors
        logging.getLogger(decoder).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", category=UserWarning, module="PIL")
    warnings.formatwarning = lambda message, *_, **__: f"scoreprior: {message}\n"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are removed
    try:
        failures = arguments.run(arguments) or []
    except (ValueError, OSError) as error:
        failures = [str(error)]
    except KeyboardInterrupt:
        print("scoreprior: stopped", file=sys.stderr)
        return 130
    for failure in failures:
        print(f"scoreprior: {failure}", file=sys.stderr)
    return int(bool(failures))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scoreprior", description="Denoise images with a score prior."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        return sub

    denoise, evaluate = command("denoise", _denoise), command("evaluate", _evaluate)
    train, demo = command("train", _train), command("demo", _demo)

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
            help="one pass (default); better on real photos, and 12 times slower; or as published, "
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
            help="default-small (faster), a folder from `train`, a Hub repository, or a bundled "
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


def _noise(arguments: argparse.Namespace) -> Any:
    if arguments.noise is None:
        return None
    return import_module("scoreprior.noise.spelling").parse(arguments.noise)


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    prior = arguments.prior and scoreprior.load_prior(arguments.prior)
    return {
        "noise": _noise(arguments),
        "prior": prior or None,
        "method": arguments.method,
        "strength": arguments.strength,
        "device": arguments.device,
    }


def _denoise(arguments: argparse.Namespace) -> list[str]:
    """Denoise image files."""
    from scoreprior.cli.batch import denoise_many

    return denoise_many(
        arguments.inputs,
        arguments.output,
        arguments.std,
        arguments.overwrite,
        **_options(arguments),
    )


def _evaluate(arguments: argparse.Namespace) -> None:
    """Measure PSNR, SSIM and time over a folder of noisy and clean pairs."""
    from scoreprior.cli.evaluation import evaluate

    row = "{:8.2f} {:8.2f} {:7.4f} {:8.3f}  {}"
    scores: list[tuple[float, ...]] = []
    for name, score in evaluate(arguments.folder, **_options(arguments)):
        if not scores:
            print("noisy dB       dB    SSIM  seconds  image")
        scores.append(score)
        print(row.format(*score, name), flush=True)
    print(row.format(*map(statistics.fmean, zip(*scores, strict=True)), f"mean of {len(scores)}"))


def _train(arguments: argparse.Namespace) -> None:
    """Train a prior on clean photos, or a score on noisy ones. Repeat the command to resume."""
    from scoreprior.scores import fitting
    from scoreprior.training import folder, prior_task

    plan = TUNING if arguments.start else FULL if arguments.full else SMALL
    settings = {name: getattr(arguments, name) for name in asdict(plan.recipe)}
    plan, noise = plan._replace(recipe=plan.recipe.but(**settings)), _noise(arguments)
    folder.check_target(arguments.output)
    task: Any
    if noise is not None and (arguments.full or arguments.start):
        raise ValueError("--full and --start are for clean photos, and cannot go with --noise")
    if noise is not None:
        task = fitting.score_task(arguments.photos, noise, arguments.loss or "ar-dae", **settings)
    elif arguments.loss:
        raise ValueError("--loss is for noisy images, and needs --noise")
    else:
        start = arguments.start and scoreprior.TrainedPrior.from_pretrained(arguments.start)
        task = prior_task.PriorTask(folder.clean_photos(arguments.photos), plan, start or None)
    folder.train(task, arguments.output, arguments.device)
    print(arguments.output)


def _demo(arguments: argparse.Namespace) -> None:
    """Open the denoiser in a browser, on this computer only."""
    if not find_spec("gradio"):
        raise ValueError('the demo needs gradio: in the clone, run pip install ".[demo]"')
    import_module("scoreprior_demo.app").launch(
        arguments.port, not arguments.no_browser, arguments.examples
    )
