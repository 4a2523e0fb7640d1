"""Training the noise estimator: whole simulated scenes, and the noise that is really in them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from torch import Tensor
from torch.nn import functional

from scoreprior.noise import bands
from scoreprior.priors.bundled.cells import CELL, Cells, describe_cells
from scoreprior.priors.bundled.estimator import EstimatorNet
from scoreprior.priors.bundled.inference import Estimator
from scoreprior.training.loop import STEPS_PER_ROUND, Batch, Task
from scoreprior.training.packing import Scenes, packed
from scoreprior.training.randomness import Random
from scoreprior.training.recipe import Recipe
from scoreprior.training.simulation.scenes import general, instrument, noiseless, simulate
from scoreprior.training.simulation.worlds import Photos

NETWORK = {"width": 64, "rounds": 3}
REUSE = 5  # how often a scene is learned from
LEVEL_FLOOR = 0.02  # of a cell's finest detail: below this, the level hardly matters
SPECTRUM_WEIGHT = 0.3


class EstimatorTask(Task):
    """A batch is the fields of Cells, then the true std, the spectrum, and whether there is one."""

    simulated, memory = True, 200

    def __init__(self, photos: Photos, recipe: Recipe) -> None:
        self.photos, self.recipe = photos, recipe
        self.record = asdict(recipe) | {"photos": len(photos)}

    def new_net(self) -> EstimatorNet:
        return EstimatorNet(**NETWORK)

    def loss(self, net: EstimatorNet, batch: Batch, step: int) -> Tensor:
        """Absolute errors of logarithms, so that an ambiguous picture is called clean or noisy."""
        *fields, true_std, true_spectrum, noisy = batch
        cells = Cells(*fields)
        log_level, spectrum = net(cells)
        floor = cells.finest + math.log(LEVEL_FLOOR)
        level_loss = _distance(log_level.logaddexp(floor), true_std.log().logaddexp(floor))
        predicted, target = ((x + 0.02).log() * noisy for x in (spectrum, true_spectrum))
        return level_loss + SPECTRUM_WEIGHT * _distance(predicted, target)

    def finished(self, net: EstimatorNet) -> Estimator:
        return Estimator(net, self.record)

    def __getitem__(self, index: int) -> Batch:
        rng = Random(f"estimator {self.recipe.seed} {index}")
        count = math.ceil(STEPS_PER_ROUND * self.recipe.batch / REUSE)
        kinds = rng.choices([simulate, instrument, general, noiseless], [55, 17, 22, 6], k=count)
        return packed([kind(self.photos, rng) for kind in kinds], rng)

    def prepared(self, item: Batch) -> Batch:
        scenes = Scenes.unpacked(item)
        noise, cells = scenes.noisy - scenes.clean, describe_cells(scenes.noisy, scenes.survey)
        std = functional.avg_pool2d(noise.square(), CELL).sqrt()
        std = std.hypot(0.3 * scenes.survey.rounding + 1e-9)
        wide = functional.avg_pool2d(std.square().mean(1, True), 5, 1, 2, count_include_pad=False)
        spectrum = bands.of_sample(noise / functional.interpolate(wide.sqrt(), scale_factor=CELL))
        is_noisy = noise.flatten(1).any(1).float().view(-1, 1, 1)
        return cells.features.half(), *cells[1:], std.movedim(1, 3), spectrum, is_noisy

    def batches(self, index: int, recent: Sequence[Batch]) -> Iterator[Batch]:
        rng = Random(f"estimator {self.recipe.seed} picks {index}")
        for rows in rng.batch_indices(STEPS_PER_ROUND, self.recipe.batch, recent[0][0]):
            yield tuple(part[rows] for part in rng.choice(recent))


def _distance(predicted: Tensor, target: Tensor) -> Tensor:
    return functional.smooth_l1_loss(predicted, target, beta=0.1)
