"""Denoising from one file to another."""

import os
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from scoreprior.io import geotiff
from scoreprior.io.atomic import atomic_write
from scoreprior.io.names import plain_stem, result_stem
from scoreprior.io.picture import Picture
from scoreprior.io.reading import read
from scoreprior.io.tiff import std_page
from scoreprior.io.writing import FORMATS, format_for, lossless_suffix, write

Name = str | os.PathLike[str]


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
    formats = checked_targets(picture, path, None if std is None else Path(std), overwrite)
    save_all(denoise_picture(picture, std=std is not None, **options), formats)
    return path


def default_target(source: Path, picture: Picture) -> Path:
    return source.with_name(result_stem(plain_stem(source)) + lossless_suffix(picture))


def checked_targets(
    picture: Picture, target: Path, std: Path | None, overwrite: bool
) -> dict[Path, str]:
    """The format of the result's file, and of the std's, if both can be written without loss."""
    formats = {target: format_for(picture, target)}
    if std is not None:
        if FORMATS.get(std.suffix.lower()) != "TIFF" or std.resolve() == target.resolve():
            raise ValueError(f"cannot write {std}: the std needs a .tif file of its own")
        formats[std] = "TIFF"
    for path in formats:
        if file := next(filter(Path.is_file, path.parents), None):
            raise ValueError(f"cannot write {path}: {file} is a file, not a folder")
        if path.exists() and not overwrite:
            raise ValueError(f"{path} exists; to replace it, use --overwrite or overwrite=True")
    return formats


def denoise_picture(picture: Picture, std: bool = True, **options: Any) -> tuple[Picture, Picture]:
    """The denoised picture, and its std as a picture of floats: no pages if there is no std."""
    from scoreprior.io.batching import denoise_each  # here, so that a refusal needs no torch

    groups = [geotiff.masked(page).groups() for page in picture.pages]
    results = iter(denoise_each(list(chain(*groups)), std, **options))
    pages, stds = [], []
    for page, images in zip(picture.pages, groups, strict=True):
        means, spreads = zip(*islice(results, len(images)), strict=True)
        pixels, spread = _joined(means), None
        if spreads[0] is not None:
            spread = _joined(spreads)
            stds.append(std_page(page, spread))
        geotiff.restore_gaps(page, pixels, spread)
        pages.append(replace(page, pixels=pixels))
    return replace(picture, pages=pages), Picture(stds)


def save_all(results: tuple[Picture, ...], formats: dict[Path, str]) -> None:
    """Write what `denoise_picture` gave to the `checked_targets`: all of them, or none."""
    if len(formats) > 1 and not results[1].pages:
        raise ValueError("a learned score gives no std; use a prior, or do without the std")
    try:
        with ExitStack() as stack:
            for (path, name), result in zip(formats.items(), results, strict=False):
                write(result, stack.enter_context(atomic_write(path)), name)
    except OSError as error:  # which would name the scratch file
        targets = " and ".join(map(str, formats))
        raise type(error)(f"cannot write {targets}: {error.strerror or error}") from error


def _joined(groups: tuple[np.ndarray, ...]) -> np.ndarray:
    return np.asarray(groups[0] if len(groups) == 1 else np.dstack(groups))
