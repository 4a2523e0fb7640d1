"""Learning a score from noisy images: the net's conditioning on the noise, and its batches."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Generator, Tensor

from scoreprior.images.ranges import peak
from scoreprior.noise import NoiseModel, PlusGaussian, kernels
from scoreprior.noise.base import seeded
from scoreprior.noise.records import to_record
from scoreprior.noise.spectra import RADIUS, correlations, shaping_kernel
from scoreprior.priors.bundled.score import Score, ScoreNet
from scoreprior.scores.losses import AR_DAE, LOSSES, NEIGHBOR2NEIGHBOR
from scoreprior.scores.solving import check_photons, without_outliers
from scoreprior.training.loop import STEPS_PER_ROUND, Batch, Task
from scoreprior.training.randomness import Random
from scoreprior.training.recipe import Recipe

MIN_SIDE, CROP = 32, 64
ADDED_STD = 0.2  # of the noise's std: the paper adds 5 grey levels to noise of about 25
ADDED_PHOTONS = 0.8  # photons: enough to merge the counts into a smooth density


class ScoreTask(Task):
    """`images` are noisy (C, H, W) tensors in the units of `noise`."""

    def __init__(
        self, images: Sequence[Tensor], noise: NoiseModel, loss: str, recipe: Recipe
    ) -> None:
        if not isinstance(noise, NoiseModel):
            raise ValueError(f"noise must be a noise model, such as Gaussian(25), not {noise!r}")
        if noise.evened() != noise:
            raise ValueError("a learned score needs one sigma for all pixels and channels")
        if loss not in LOSSES:
            raise ValueError(f"loss must be one of {', '.join(LOSSES)}, not {loss!r}")
        shortest = min(min(image.shape[1:]) for image in images)
        if shortest < MIN_SIDE:
            raise ValueError(f"each side of each image needs {MIN_SIDE} pixels, not {shortest}")
        if any(len(image) != 3 for image in images):
            images = [plane[None] for image in images for plane in image]
        images = [without_outliers(image)[0] for image in images]
        self.noise, self.objective, self.recipe = noise, loss, recipe
        # Neighbor2Neighbor learns from sub-images of half the side.
        self.side = min(CROP * (1 + (loss == NEIGHBOR2NEIGHBOR)), (shortest - 8) // 16 * 16)

        top = max(peak(image.numpy()) for image in images)
        level = float(torch.stack([image.abs().mean() for image in images]).mean())
        unit = float(_flat_noise(noise, level).std())
        if not 0 < unit < 4 * top:
            raise ValueError(f"{noise} does not fit these images; give it in their own units")
        self.added = 0.0
        if loss == AR_DAE:
            check_photons(noise, level)
            share = max(ADDED_STD, ADDED_PHOTONS * (noise.quantum / level) ** 0.5)
            self.added = 0.0 if noise.smooth else share * unit
        total = PlusGaussian(noise, self.added) if self.added else noise
        self.shape = {"channels": len(images[0]), **_conditioning(total, level, top)}
        with torch.random.fork_rng([]):  # building a net draws numbers, which are the caller's
            self.whiten = self.new_net().whiten
        self.images = [self.whiten(image) for image in images]
        self.areas = [image[0].numel() for image in images]
        self.record = asdict(recipe) | {
            "loss": loss,
            "noise": to_record(noise),
            "added": self.added,
            "peak": top,
            "images": len(images),
        }

    def new_net(self) -> ScoreNet:
        return ScoreNet(**self.shape)

    def __getitem__(self, index: int) -> Batch:
        rng = Random(f"{self.recipe.seed} {index}")
        return tuple(self._batch(rng) for _ in range(STEPS_PER_ROUND))

    def batches(self, index: int, recent: Sequence[Batch]) -> Iterator[Batch]:
        return ((crops,) for crops in recent[-1])

    def loss(self, net: ScoreNet, batch: Batch, step: int) -> Tensor:
        (crops,), progress = batch, step / self.recipe.steps
        generator = seeded(f"{self.recipe.seed} step", step, crops.device)
        return LOSSES[self.objective](net, crops, progress, generator)

    def finished(self, net: ScoreNet) -> Score:
        score = Score(net, self.record)
        score.noise = self.noise
        return score

    def _batch(self, rng: Random) -> Tensor:
        count = max(1, round(self.recipe.batch * min(1, CROP / self.side)))
        images = rng.choices(self.images, self.areas, k=count)
        batch = torch.stack([rng.crop(image, self.side) for image in images])
        return batch + self.whiten(self.added * rng.normal(*batch.shape))


def _flat_noise(noise: NoiseModel, level: float, side: int = 512) -> Tensor:
    return noise.sample(torch.full((side, side), level), Generator().manual_seed(0))


def _conditioning(noise: NoiseModel, level: float, top: float) -> dict[str, Any]:
    """The settings of a ScoreNet, from samples of the noise on flat patches."""
    typical = _flat_noise(noise, level)
    correlation = correlations(typical - typical.mean())
    correlation *= correlation.abs() > 0.01  # five standard errors
    white = correlation.abs().sum() == correlation[RADIUS, RADIUS]
    whitening = None if white else shaping_kernel(correlation, -0.5, 0.02)
    typical = kernels.apply(whitening, typical - typical.mean())
    unit = float(typical.std())
    skewed = abs(float((typical / unit).pow(3).mean())) > 0.025  # five again

    levels = top * torch.linspace(0, 1, 12) ** 2
    patches = torch.stack([_flat_noise(noise, float(x), 128) for x in levels])
    variances, means = torch.var_mean(kernels.apply(whitening, patches).double() / unit, (1, 2))
    powers = (means[:, None] / means.abs().max()) ** torch.arange(3)
    weights = 1 / (variances[:, None] + 0.01)
    fit = torch.linalg.lstsq(powers * weights, variances[:, None] * weights).solution[:, 0]
    variance = (fit / means.abs().max() ** torch.arange(3)).tolist()
    return {"unit": unit, "variance": variance, "whitening": whitening, "skewed": skewed}
