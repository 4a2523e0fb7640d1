"""Noise models: how a clean image x becomes a noisy image y."""

from scoreprior.noise.base import NoiseModel
from scoreprior.noise.composite import Filtered, PlusGaussian
from scoreprior.noise.exponential import ExponentialFamily
from scoreprior.noise.families import Gamma, Poisson, Rayleigh
from scoreprior.noise.gaussian import Gaussian
from scoreprior.noise.magnitudes import Nakagami, Rician

__all__ = [
    "ExponentialFamily",
    "Filtered",
    "Gamma",
    "Gaussian",
    "Nakagami",
    "NoiseModel",
    "PlusGaussian",
    "Poisson",
    "Rayleigh",
    "Rician",
]
