"""load_prior(): any prior or learned score, by name."""

import functools
import json
from collections.abc import Callable
from pathlib import Path

from torch import Tensor

from scoreprior.priors.base import Prior
from scoreprior.priors.bundled.score import Score
from scoreprior.priors.bundled.trained import TrainedPrior
from scoreprior.priors.diffusion import load_diffusion
from scoreprior.priors.sources import CONFIG, DEFAULT, NAMES, locate
from scoreprior.priors.storage import holds_our_net, load_errors
from scoreprior.priors.white import CallablePrior

PriorLike = Prior | Score | Callable[[Tensor, float], Tensor] | str | Path | None


def load_prior(name: str | Path = DEFAULT, *, revision: str | None = None) -> Prior | Score:
    """Load a prior or a learned score. Only safetensors are read, and no repository's code runs.

    Args:
        name: "default", a bundled score such as "score-gamma", a
            folder, or a Hub repository. The last two hold one of our nets, or an unconditional
            pixel-space diffusers model.
        revision: A Hub repository's branch, tag or commit.

    Raises:
        ValueError: It is missing, out of reach, damaged, or of a kind that gives no image score.
    """
    return _bundled(name) if name in NAMES and revision is None else _load(name, revision)


def as_prior(prior: PriorLike) -> Prior | Score:
    """Whatever `denoise` takes as its prior."""
    if isinstance(prior, str | Path | None):
        return load_prior(DEFAULT if prior is None else prior)
    if isinstance(prior, Prior | Score):
        return prior
    if not callable(prior):
        raise ValueError(f"prior must be a name, a folder or a denoiser(x, sigma), not {prior!r}")
    return CallablePrior(prior)


def _load(name: str | Path, revision: str | None = None) -> Prior | Score:
    folder = locate(name, revision)
    if not holds_our_net(folder):
        return load_diffusion(folder, name, revision)
    with load_errors(name):
        kind = json.loads((folder / CONFIG).read_bytes()).get("kind")
    return (Score if kind == Score.kind else TrainedPrior).from_folder(folder, name)


_bundled = functools.cache(_load)
