"""Priors on disk: a folder with `config.json` and `model.safetensors`."""

import functools
import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from scoreprior.atomic import replacing
from scoreprior.priors.network import Denoiser
from scoreprior.priors.prior import Prior

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent / "weights"
DEFAULT = "default"
CONFIG, WEIGHTS = "config.json", "model.safetensors"


def load_prior(name: str | Path = DEFAULT) -> Prior:
    """The bundled prior, called "default", or the one in a folder that `scoreprior train` wrote."""
    return _bundled() if name == DEFAULT else _load(Path(name))


@functools.cache
def _bundled() -> Prior:
    return _load(BUNDLED / DEFAULT)


def _load(folder: Path) -> Prior:
    if not (folder / CONFIG).is_file():
        raise ValueError(f"{folder} is not a prior: give a folder with a {CONFIG}, or {DEFAULT!r}")
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        if config["format_version"] != FORMAT_VERSION:
            raise ValueError(
                f"its format is version {config['format_version']} and this scoreprior reads "
                f"version {FORMAT_VERSION}; upgrade scoreprior"
            )
        with torch.random.fork_rng([]):  # building a net draws numbers, which are the caller's
            net = Denoiser(**config["network"])
        net.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except (
        OSError,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
        safetensors.SafetensorError,
    ) as error:
        reason = (
            f"{CONFIG} lacks {error}"
            if isinstance(error, KeyError)
            else " ".join(str(error).split())
        )
        raise ValueError(f"cannot load the prior in {folder}: {reason}") from error
    return Prior(net.requires_grad_(False))


def save_prior(net: Denoiser, folder: Path, training: dict[str, Any]) -> None:
    """Store a net in half precision, with a record of how it was trained."""
    weights = {name: weight.half().contiguous().cpu() for name, weight in net.state_dict().items()}
    config = {"format_version": FORMAT_VERSION, "network": net.settings, "training": training}
    with replacing(folder / CONFIG) as text, replacing(folder / WEIGHTS) as tensors:
        tensors.write_bytes(safetensors.torch.save(weights))
        text.write_text(json.dumps(config, indent=2) + "\n")
