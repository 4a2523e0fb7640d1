"""Pictures, noise and checks for the notebooks. With a GPU, the pictures are larger."""

from pathlib import Path

import torch
from skimage import data
from torch import Generator, Tensor

from scoreprior.cli import evaluate
from scoreprior.images.devices import choose_device
from scoreprior.io.reading import read
from scoreprior.io.rendering import has_white, plain, white
from scoreprior.noise import NoiseModel
from scoreprior.training.randomness import Random
from scoreprior.training.simulation.cameras import quantise, raw_camera

SCALE = 1 if choose_device().type == "cpu" else 2
"""By how much an example may grow."""


def photo(name: str = "astronaut", side: int = 192) -> Tensor:
    """A square from one of scikit-image's photos: (3, H, W) floats on 0..255."""
    image = torch.tensor(getattr(data, name)()).permute(2, 0, 1).float()
    side = min(side * SCALE, *image.shape[1:])
    centre = (125, 225) if name == "astronaut" else [length // 2 for length in image.shape[1:]]
    top, left = (max(0, middle - side // 2) for middle in centre)
    return image[:, top : top + side, left : left + side].contiguous()


def from_file(path: Path) -> Tensor:
    """The first page of an image file: (1 or 3, H, W) floats on 0..255."""
    pixels = plain(read(path).pages[0]).groups()[0]
    if not has_white(pixels):
        raise ValueError(f"{path} must hold 8 or 16 unsigned bits, or floats from 0 to 1")
    return torch.tensor(pixels * (255 / white(pixels))).movedim(2, 0).float()


def draw(model: NoiseModel, x: Tensor, seed: int = 0) -> Tensor:
    """A noisy copy that is the same every time."""
    return model.sample(x, Generator().manual_seed(seed))


def through_a_camera(x: Tensor, grain: float = 0.06) -> tuple[Tensor, Tensor]:
    """One simulated frame, and the picture that the mean of endless raw frames would give."""
    frame, reference = raw_camera(x / 255, Random(0), grain)
    return 255 * quantise(frame), 255 * reference


def psnr(estimate: Tensor, truth: Tensor) -> float:
    """In dB, on 0..255. 3 dB more means half the squared error."""
    return evaluate.psnr(estimate.clamp(0, 255).numpy(force=True), truth.numpy(force=True), 255)


def spectrum(x: Tensor) -> Tensor:
    """The power of (C, H, W) values at each frequency, with frequency zero in the middle."""
    return torch.fft.fftshift(torch.fft.fft2(x, norm="ortho").abs().square().mean(0))


def check(answer: Tensor | float | None, truth: Tensor | float, within: float = 1e-3) -> None:
    """Say whether an exercise's answer is nowhere further than `within` from the truth."""
    if answer is None:
        print("Write the function above, and run this cell again.")
        return
    found, wanted = (torch.as_tensor(x).detach().double() for x in (answer, truth))
    if found.shape != wanted.shape:
        print(f"Not yet: the shape is {tuple(found.shape)}, and should be {tuple(wanted.shape)}.")
    elif (miss := (found - wanted).abs().max()) <= within:
        print("Right.")
    else:
        print(f"Not yet: it is off by as much as {miss:.3g}, and should be within {within:g}.")
