"""From the command line's words to the options of `denoise`. Torch loads only if they need it."""

import re
from argparse import Namespace
from dataclasses import replace
from typing import Any

import scoreprior as sp


def denoise_options(arguments: Namespace) -> dict[str, Any]:
    return {
        "noise": None if arguments.noise is None else parse_noise(arguments.noise),
        "prior": sp.load_prior(arguments.prior) if arguments.prior else None,
        "method": arguments.method,
        "strength": arguments.strength,
        "device": arguments.device,
    }


def parse_noise(text: str) -> "sp.NoiseModel":
    """The model for a text such as `poisson:0.2+filter+gaussian:10`, read from left to right."""
    model = None
    try:
        for term in re.split(r"\+(?=[a-z])", text.lower().replace(" ", "")):
            name, _, numbers = term.partition(":")
            rows = [[float(n) for n in row.split(",")] for row in numbers.split("/") if row]
            model = _extended(model, name, rows)
    except ValueError as error:
        raise ValueError(f"cannot use the noise {text!r}: {error}; see --help") from error
    assert model is not None
    return model


def _extended(model: "sp.NoiseModel | None", name: str, rows: list[list[float]]) -> "sp.NoiseModel":
    from scoreprior.noise.kernels import PAPER

    match model, name, rows:
        case None, "gaussian", [[sigma, *slope]] if len(slope) < 2:
            return sp.Gaussian(sigma, sum(slope))
        case None, "gamma" | "poisson" | "rayleigh" | "rician" | "nakagami", [[parameter]]:
            return getattr(sp, name.capitalize())(parameter)
        case sp.Gaussian(kernel=None) as gaussian, "filter", _:
            return replace(gaussian, kernel=rows or PAPER)
        case sp.NoiseModel() as inner, "filter", _:
            return sp.Filtered(inner, rows or PAPER)
        case sp.NoiseModel() as inner, "gaussian", [[sigma]]:
            return sp.PlusGaussian(inner, sigma)
    raise ValueError(f"{name!r} is unknown, out of place, or has the wrong count of numbers")
