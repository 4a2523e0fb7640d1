"""Denoising from one file to another. Torch is imported last, so that refusals come at once."""

import os
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import scoreprior
from scoreprior.io import geotiff
from scoreprior.io.atomic import replacing
from scoreprior.io.picture import Picture
from scoreprior.io.reading import read
from scoreprior.io.tiff import float_twin
from scoreprior.io.writing import FORMATS, format_for, lossless_suffix, write

Name = str | os.PathLike[str]
MARK = "_denoised"
LOSSLESS_SUFFIXES = (".png", ".tif", ".ome.tif")


def denoise_file(
    source: Name,
    target: Name | None = None,
    *,
    std: Name | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Path:
    """Denoise an image file, keeping its depth, transparency, pages and metadata.

    Args:
        source: A PNG, JPEG, TIFF, WebP, AVIF, HEIC, BMP or GIF file of up to 256 MP.
        target: A .png, .tif, .jpg or .webp file. None is a lossless file beside the source.
        std: A .tif file for the posterior std, in float32 and the image's units.
        overwrite: Whether a file that exists may be replaced.
        **options: As for `denoise`.

    Returns:
        The target's path.

    Raises:
        ValueError: The source is unusable, or the target exists or would lose part of the picture.
    """
    picture = read(Path(source))
    path = default_target(Path(source), picture) if target is None else Path(target)
    save_denoised(picture, path, None if std is None else Path(std), overwrite, **options)
    return path


def default_target(source: Path, picture: Picture) -> Path:
    return source.with_name(result_stem(plain_stem(source)) + lossless_suffix(picture))


def plain_stem(path: Path) -> str:
    """A file's name without its suffix, which for OME-TIFF has two parts."""
    return path.stem.removesuffix(".ome")


def result_stem(name: str, number: int = 1) -> str:
    """The name, without a suffix, of the result for the first, second, ... input of this name."""
    return f"{name}{MARK}_{number}" if number > 1 else name + MARK


def is_result(path: Path) -> bool:
    """Whether it is named as we name a denoised file or its std.

    We number namesakes in order, so a number is ours only beside all those before it.
    """
    match = re.fullmatch(rf"(.*){MARK}(?:_([2-9]|[1-9]\d+))?(?:_std)?", plain_stem(path))
    if not match:
        return False
    earlier = (result_stem(match[1], number) for number in range(1, int(match[2] or 1)))
    return all(
        any(path.with_name(stem + suffix).exists() for suffix in LOSSLESS_SUFFIXES)
        for stem in earlier
    )


def save_denoised(
    picture: Picture, target: Path, std: Path | None, overwrite: bool, **options: Any
) -> None:
    """Check the targets, denoise, and write all of them or none."""
    formats = {target: format_for(picture, target)}
    if std is not None:
        if FORMATS.get(std.suffix.lower()) != "TIFF" or std.resolve() == target.resolve():
            raise ValueError(f"cannot write {std}: the std needs a .tif file of its own")
        formats[std] = "TIFF"
    for path in formats:
        if path.exists() and not overwrite:
            raise ValueError(f"{path} exists; to replace it, use --overwrite or overwrite=True")
    results = denoise_picture(picture, **options)
    if std is not None and not results[1].pages:
        raise ValueError("a learned score gives no std; use a prior, or do without the std")
    with ExitStack() as stack:
        for (path, name), result in zip(formats.items(), results, strict=False):
            write(result, stack.enter_context(replacing(path)), name)


def denoise_picture(picture: Picture, **options: Any) -> tuple[Picture, Picture]:
    """The denoised picture, and its std as a picture of floats: no pages if there is no std."""
    pages, stds = [], []
    for page in picture.pages:
        groups = geotiff.masked(page).groups()
        results = [scoreprior.denoise(group, channel_axis=-1, **options) for group in groups]
        pixels = _joined([result.image for result in results])
        std = None if results[0].std is None else _joined([result.std for result in results])
        geotiff.restore_gaps(page, pixels, std)
        pages.append(replace(page, pixels=pixels))
        if std is not None:
            stds.append(float_twin(page, std))
    return replace(picture, pages=pages), Picture(stds)


def _joined(groups: list[np.ndarray]) -> np.ndarray:
    return np.asarray(groups[0] if len(groups) == 1 else np.dstack(groups))
