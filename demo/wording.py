"""Noise models in words."""

from typing import Any

import numpy as np

import scoreprior as sp


def in_words(model: Any) -> str:
    """What `estimate_noise` found."""
    match model:
        case sp.Gaussian(sigma=sigma, kernel=kernel, curve=curve):
            kind = f"{'correlated' if kernel else 'white'} Gaussian noise"
            if np.ndim(sigma):
                low, high = np.quantile(sigma, [0.05, 0.95])
                return f"{kind} whose std goes from {low:.3g} to {high:.3g} across the picture"
            return f"{kind} of std {sigma:.3g}" + ", which changes with brightness" * bool(curve)
        case sp.Gamma(alpha=alpha):
            return f"Gamma noise with alpha {alpha:.3g}"
        case sp.Poisson(rate=rate):
            return f"Poisson noise of {rate:.3g} photons a level"
        case sp.Rayleigh(sigma=sigma):
            return f"Rayleigh noise of scale {sigma:.3g}"
    return f"{in_words(model.inner)}, plus Gaussian noise of std {model.sigma:.3g}"
