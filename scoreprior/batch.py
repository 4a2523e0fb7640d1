"""`scoreprior denoise`: many files, each to a name of its own, carrying on past the bad ones."""

import itertools
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from scoreprior.files import MARK, plain_stem, save_denoised
from scoreprior.images.reading import image_files, read
from scoreprior.images.writing import lossless_suffix

OUR_RESULT = re.compile(rf"{MARK}(_\d+)?(_std)?$")


def denoise_many(
    inputs: list[Path], output: Path | None, std: bool, overwrite: bool, **options: Any
) -> list[str]:
    """Denoise files and folders, print each result's path, and return a line for each failure."""
    sources, failures = _expand(inputs)
    named = output is not None and output.suffix[1:].isalpha() and not output.is_dir()
    if named and len(sources) > 1:
        raise ValueError(f"{len(sources)} images cannot all go to {output}; give -o a folder")
    stems = _free_stems(sources, output)
    for source in tqdm(sources, unit="image", leave=False, disable=None):
        try:
            picture = read(source)
            target = (
                output if output and named else Path(f"{stems[source]}{lossless_suffix(picture)}")
            )
            beside = target.with_name(f"{plain_stem(target)}_std.tif") if std else None
            save_denoised(picture, target, beside, overwrite, **options)
        except (ValueError, OSError, MemoryError) as error:
            reason = str(error) or "there is not enough memory"
            failures.append(reason if f" {source}:" in reason else f"{source}: {reason}")
        else:
            tqdm.write(str(target), sys.stdout)
    return failures


def _expand(inputs: Iterable[Path]) -> tuple[list[Path], list[str]]:
    """Each file once. A folder gives its images, less the results of earlier runs."""
    sources: dict[str, Path] = {}
    failures = []
    for path in inputs:
        found = [path]
        if path.is_dir():
            try:
                found = [f for f in image_files(path) if not OUR_RESULT.search(plain_stem(f))]
                if not found:
                    failures.append(f"{path} holds only results; name a file to denoise it again")
            except ValueError as error:
                found = []
                failures.append(str(error))
        sources |= {os.path.realpath(file): file for file in found}
    return list(sources.values()), failures


def _free_stems(sources: list[Path], folder: Path | None) -> dict[Path, Path]:
    """Output paths less their suffixes, shared with no other output or input, in any case."""

    def key(stem: Path) -> str:
        return str(Path(os.path.realpath(stem.parent), stem.name)).casefold()

    taken, stems = {key(source.with_name(plain_stem(source))) for source in sources}, {}
    for source in sources:
        for number in itertools.count(1):
            stem = (
                folder or source.parent
            ) / f"{plain_stem(source)}{MARK}{f'_{number}' * (number > 1)}"
            if not {key(stem), key(stem) + "_std"} & taken:
                break
        taken.add(key(stem))
        stems[source] = stem
    return stems
