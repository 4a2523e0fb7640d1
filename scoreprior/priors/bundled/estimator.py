"""A small net that infers the noise's level and spectrum from the cells of a whole picture.

One cell cannot tell noise from texture. So each cell, in a few rounds, compares its own guess with
those of the calm cells near it, of its brightness, and anywhere, and moves towards them.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from scoreprior.noise import bands
from scoreprior.priors.bundled.cells import FEATURES, Cells
from scoreprior.priors.bundled.unet import Configured

KNOTS = 16  # of the level as a function of brightness
MESSAGE = 16  # the numbers that a cell tells the others, beside its guess and its brightness
NEARBY = 5  # cells


class EstimatorNet(Configured):
    def __init__(self, width: int, rounds: int) -> None:
        super().__init__()
        self.settings = {"width": width, "rounds": rounds}
        self.embed = _perceptron(FEATURES, 2 * width, width)
        self.rounds = nn.ModuleList(Round(width) for _ in range(rounds))
        self.vote = nn.Linear(width, 2, bias=False)
        self.spectrum = _perceptron(2 * width, 2 * width, 2 * bands.BANDS)

    def forward(self, cells: Cells) -> tuple[Tensor, Tensor]:
        """The log std of each cell, (B, rows, columns, 3), and the picture's spectrum."""
        state, guess = self.embed(cells.features.to(self.vote.weight)), cells.finest
        light = cells.brightness.mean(-1).flatten(1)
        alike = memberships(light, knots(light))
        above_black = cells.brightness - cells.brightness.amin((1, 2), keepdim=True)
        light = (above_black + 4 * guess.flatten(1, 2).median(1).values.exp()[:, None, None]).log()
        for stage in self.rounds:
            state, guess = stage(state, guess, light, alike, cells.varied)
        votes = _weights(self.vote(state), cells.varied).flatten(1, 2)
        summary = (votes / votes.sum(1, keepdim=True)).mT @ state.flatten(1, 2).float()
        spectrum = self.spectrum(summary.flatten(1).to(state)).float().clamp(-15, 15).exp()
        return guess, bands.normalised(spectrum.view(-1, 2, bands.BANDS))


class Round(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.speak = nn.Linear(width, 3 + MESSAGE, bias=False)
        self.listen = _perceptron(width + 3 * (MESSAGE + 7), 2 * width, width)
        self.revise = nn.Linear(width, 7, bias=False)

    def forward(
        self, state: Tensor, guess: Tensor, light: Tensor, alike: Tensor, varied: Tensor
    ) -> tuple[Tensor, Tensor]:
        calm, message = self.speak(state).float().split([3, MESSAGE], -1)
        own, weights = torch.cat([guess, light], -1), _weights(calm, varied)
        said = torch.cat([torch.ones_like(varied), own, message], -1)
        near, similar, anywhere = (said * weight for weight in weights.split(1, -1))
        sums = (
            _nearby(near),
            (alike @ (alike.mT @ similar.flatten(1, 2)) * KNOTS / alike.shape[1]).view_as(said),
            anywhere.mean((1, 2), keepdim=True).expand_as(said),
        )
        heard, guesses = [], [guess]
        for total in sums:
            mass, theirs, message = total.split([1, 6, MESSAGE], -1)
            theirs = theirs / mass
            heard += [mass.log() / 4, (theirs - own).clamp(-8, 8), message / mass]
            guesses.append(theirs[..., :3])
        state = state + self.listen(torch.cat([state, torch.cat(heard, -1).to(state)], -1))
        trust, change = self.revise(state).float().split([4, 3], -1)
        shares = trust.softmax(-1).split(1, -1)
        return state, sum((s * g for s, g in zip(shares, guesses, strict=True)), change)


def knots(brightness: Tensor) -> Tensor:
    """(..., n) -> (..., KNOTS): most by rank, and some by value, so a few bright cells count."""
    ordered = brightness.sort().values
    ranks = torch.linspace(0, ordered.shape[-1] - 1, KNOTS - 4, device=ordered.device).long()
    shares = torch.linspace(0.14, 0.77, 4, device=ordered.device).square()
    by_value = ordered[..., :1].lerp(ordered[..., -1:], shares)
    return torch.cat([ordered[..., ranks], by_value], -1).sort().values


def between(brightness: Tensor, knots: Tensor) -> tuple[Tensor, Tensor]:
    """The knot below each value, and how far it is from there to the next."""
    below = (torch.searchsorted(knots, brightness.contiguous()) - 1).clamp_(0, KNOTS - 2)
    start, gap = knots.gather(-1, below), knots.diff().gather(-1, below)
    return below, ((brightness - start) / (gap + 1e-30)).clamp_(0, 1)


def memberships(brightness: Tensor, knots: Tensor) -> Tensor:
    """(..., n, KNOTS): the weights of linear interpolation."""
    below, share = between(brightness, knots)
    places = torch.arange(KNOTS, device=knots.device)
    return (1 - ((below + share)[..., None] - places).abs()).clamp(min=0)


def _weights(logits: Tensor, varied: Tensor) -> Tensor:
    return (6 * (logits.float() / 6).tanh()).exp() * (varied + 1e-4)


def _nearby(x: Tensor) -> Tensor:
    pooled = functional.avg_pool2d(
        x.permute(0, 3, 1, 2), NEARBY, 1, NEARBY // 2, count_include_pad=False
    )
    return pooled.permute(0, 2, 3, 1)


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    first, last = nn.Linear(inputs, hidden, bias=False), nn.Linear(hidden, outputs, bias=False)
    return nn.Sequential(first, nn.SiLU(), last)
