"""Noise models: how a clean image x becomes a noisy image y."""

from scoreprior.noise.base import NoiseModel
from scoreprior.noise.composite import Filtered, PlusGaussian
from scoreprior.noise.exponential import ExponentialFamily
from scoreprior.noise.families import Gamma, Gaussian, Poisson, Rayleigh

__all__ = [
    "ExponentialFamily",
    "Filtered",
    "Gamma",
    "Gaussian",
    "NoiseModel",
    "PlusGaussian",
    "Poisson",
    "Rayleigh",
]
