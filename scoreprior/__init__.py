"""Image denoising with score functions.

Names are imported on first use, so that `scoreprior --help` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scoreprior.course.toy import Toy as Toy
    from scoreprior.denoising import denoise as denoise
    from scoreprior.denoising import estimate_noise as estimate_noise
    from scoreprior.denoising.result import Result as Result
    from scoreprior.denoising.states import PaperScoreDVI as PaperScoreDVI
    from scoreprior.denoising.states import ScoreDVI as ScoreDVI
    from scoreprior.denoising.states import State as State
    from scoreprior.io.files import denoise_file as denoise_file
    from scoreprior.noise import ExponentialFamily as ExponentialFamily
    from scoreprior.noise import Filtered as Filtered
    from scoreprior.noise import Gamma as Gamma
    from scoreprior.noise import Gaussian as Gaussian
    from scoreprior.noise import Nakagami as Nakagami
    from scoreprior.noise import NoiseModel as NoiseModel
    from scoreprior.noise import PlusGaussian as PlusGaussian
    from scoreprior.noise import Poisson as Poisson
    from scoreprior.noise import Rayleigh as Rayleigh
    from scoreprior.noise import Rician as Rician
    from scoreprior.priors.base import Prior as Prior
    from scoreprior.priors.bundled.score import Score as Score
    from scoreprior.priors.bundled.trained import TrainedPrior as TrainedPrior
    from scoreprior.priors.loading import load_prior as load_prior
    from scoreprior.scores.fitting import fit_score as fit_score

_MODULES = {
    "denoising": ["denoise", "estimate_noise"],
    "denoising.states": ["PaperScoreDVI", "ScoreDVI", "State"],
    "io.files": ["denoise_file"],
    "noise.base": ["NoiseModel"],
    "noise.composite": ["Filtered", "PlusGaussian"],
    "noise.exponential": ["ExponentialFamily"],
    "noise.families": ["Gamma", "Poisson", "Rayleigh"],
    "noise.gaussian": ["Gaussian"],
    "noise.magnitudes": ["Nakagami", "Rician"],
    "denoising.result": ["Result"],
    "priors.base": ["Prior"],
    "priors.loading": ["load_prior"],
    "priors.bundled.score": ["Score"],
    "priors.bundled.trained": ["TrainedPrior"],
    "course.toy": ["Toy"],
    "scores.fitting": ["fit_score"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("scoreprior.course.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'scoreprior' has no attribute {name!r}")
    return getattr(import_module(f"scoreprior.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
