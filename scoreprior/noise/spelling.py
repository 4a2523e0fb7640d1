"""Noise models as the command line spells them, such as `poisson:0.2+filter+gaussian:10`."""

import re
from dataclasses import replace

from scoreprior.noise import (
    Filtered,
    Gamma,
    Gaussian,
    Nakagami,
    NoiseModel,
    PlusGaussian,
    Poisson,
    Rayleigh,
    Rician,
)
from scoreprior.noise.kernels import PAPER


def parse(text: str) -> NoiseModel:
    """The model that `text` spells, read from left to right."""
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


def _extended(model: NoiseModel | None, name: str, rows: list[list[float]]) -> NoiseModel:
    match model, name, rows:
        case None, "gaussian", [[sigma, *slope]] if len(slope) < 2:
            return Gaussian(sigma, sum(slope))
        case None, "gamma", [[alpha]]:
            return Gamma(alpha)
        case None, "poisson", [[rate]]:
            return Poisson(rate)
        case None, "rayleigh", [[sigma]]:
            return Rayleigh(sigma)
        case None, "rician", [[sigma]]:
            return Rician(sigma)
        case None, "nakagami", [[looks]]:
            return Nakagami(looks)
        case Gaussian(kernel=None) as gaussian, "filter", _:
            return replace(gaussian, kernel=rows or PAPER)
        case NoiseModel() as inner, "filter", _:
            return Filtered(inner, rows or PAPER)
        case NoiseModel() as inner, "gaussian", [[sigma]]:
            return PlusGaussian(inner, sigma)
    raise ValueError(f"{name!r} is unknown, out of place, or has the wrong count of numbers")
