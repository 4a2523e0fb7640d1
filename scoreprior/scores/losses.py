"""Three losses that need no clean image. Each takes whitened crops w, whose noise has std ~1."""

import torch
from torch import Generator, Tensor
from torch.nn import functional

from scoreprior.noise.base import normal_like
from scoreprior.priors.bundled.score import ScoreNet

AR_DAE, NOISIER2NOISE, NEIGHBOR2NEIGHBOR = "ar-dae", "noisier2noise", "neighbor2neighbor"
FIRST_SIGMA_A, LAST_SIGMA_A, ANNEALING_STEPS = 1.0, 0.2, 100
NEIGHBOURS = [(0, 1), (0, 2), (1, 3), (2, 3), (1, 0), (2, 0), (3, 1), (3, 2)]


def ar_dae(net: ScoreNet, w: Tensor, progress: float, generator: Generator) -> Tensor:
    """|u + sigma_a s(w + sigma_a u)|^2, least at the score of the data blurred by sigma_a.

    sigma_a falls in stairs from the noise's own std to a fifth of it. Each u comes with -u, which
    cancels the part of the gradient that grows as 1 / sigma_a.
    """
    annealed = int(progress * ANNEALING_STEPS) / (ANNEALING_STEPS - 1)
    a = FIRST_SIGMA_A + (LAST_SIGMA_A - FIRST_SIGMA_A) * annealed
    w = w[: (len(w) + 1) // 2]
    std, u = net.std_near(w).repeat(2, 1, 1, 1), normal_like(w, generator)
    u = torch.cat([u, -u])
    # Blurring flattens the score by 1 + a^2. Allowing for it keeps the net's target steady.
    score = net(w.repeat(2, 1, 1, 1) + a * std * u) / (1 + a**2)
    return (std / a * (u + a * std * score)).square().mean()


def noisier2noise(net: ScoreNet, w: Tensor, progress: float, generator: Generator) -> Tensor:
    """Add the noise again and learn to remove it; twice that step reaches the clean image."""
    noisier = w + net.std_near(w) * normal_like(w, generator)
    return (noisier + net.outputs(noisier)[0] / 2 - w).square().mean()


def neighbor2neighbor(net: ScoreNet, w: Tensor, progress: float, generator: Generator) -> Tensor:
    """Predict one pixel of each 2 x 2 cell from a neighbour, allowing for the gap between them."""
    cells = (len(w), 1, w.shape[2] // 2, w.shape[3] // 2)
    chosen = torch.randint(len(NEIGHBOURS), cells, generator=generator, device=w.device)
    pairs = torch.tensor(NEIGHBOURS, device=w.device)[chosen].movedim(-1, 2)

    def sub_images(x: Tensor) -> tuple[Tensor, ...]:
        quads = functional.pixel_unshuffle(x, 2).unflatten(1, (-1, 4))
        return quads.take_along_dim(pairs, 2).unbind(2)

    with torch.no_grad():
        gap = torch.sub(*sub_images(w + net.outputs(w)[0]))
    first, second = sub_images(w)
    error = first + net.outputs(first)[0] - second
    return error.square().mean() + 2 * progress * (error - gap).square().mean()


LOSSES = {AR_DAE: ar_dae, NOISIER2NOISE: noisier2noise, NEIGHBOR2NEIGHBOR: neighbor2neighbor}
