"""`scoreprior denoise`: many files, each to a name of its own, carrying on past the bad ones."""

import itertools
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from scoreprior.files import MARK, is_result, plain_stem, save_denoised
from scoreprior.images.reading import SUFFIXES, image_files, read
from scoreprior.images.writing import lossless_suffix

HAS_SUFFIX = re.compile(r"[^/\\.]\.[A-Za-z][A-Za-z0-9]*$")


def denoise_many(
    inputs: list[Path], output: str | None, std: bool, overwrite: bool, **options: Any
) -> list[str]:
    """Denoise files and folders, print each result's path, and return a line for each failure."""
    sources, failures = _expand(inputs)
    place = Path(output) if output else None
    named = place if output and HAS_SUFFIX.search(output) and not Path(output).is_dir() else None
    if named and len(sources) > 1:
        raise ValueError(f"{len(sources)} images cannot all go to {named}; give -o a folder/")
    stems = _free_stems(list(sources.values()), place)
    for source in tqdm(sources.values(), unit="image", leave=False, disable=None):
        try:
            picture = read(source)
            target = named or Path(f"{stems[source]}{lossless_suffix(picture)}")
            beside = target.with_name(f"{plain_stem(target)}_std.tif") if std else None
            if beside and os.path.realpath(beside) in sources:
                raise ValueError(f"the std would replace the input {beside}; choose another output")
            save_denoised(picture, target, beside, overwrite, **options)
        except Exception as error:  # whatever one file does, the rest are still owed
            reason = " ".join(str(error).split()) or type(error).__name__
            failures.append(str(error) if f" {source}:" in str(error) else f"{source}: {reason}")
        else:
            tqdm.write(os.fsencode(target).decode(errors="replace"), sys.stdout)
    return failures


def _expand(inputs: Iterable[Path]) -> tuple[dict[str, Path], list[str]]:
    """Each file once, by real path. A folder gives its images, less the results of earlier runs."""
    sources: dict[str, Path] = {}
    failures = []
    for path in inputs:
        found = [path]
        if path.is_dir():
            try:
                found = [f for f in image_files(path) if not is_result(f)]
                if not found:
                    failures.append(f"{path} holds only results; name a file to denoise it again")
            except ValueError as error:
                found = []
                failures.append(str(error))
        sources |= {os.path.realpath(file): file for file in found}
    return sources, failures


def _free_stems(sources: list[Path], folder: Path | None) -> dict[Path, Path]:
    """Output paths less their suffixes, shared with no other output or input, in any case."""

    def key(stem: Path) -> str:
        return str(Path(os.path.realpath(stem.parent), stem.name)).casefold()

    # Namesakes count even outside this batch, so that a later run gives a file the same name.
    parents = {source.parent for source in sources}
    siblings = (f for parent in parents for f in parent.glob("*") if f.suffix.lower() in SUFFIXES)
    namesakes = Counter(key(file.with_name(plain_stem(file))) for file in siblings)
    taken, stems = {key(source.parent / plain_stem(source)) for source in sources}, {}
    for source in sources:
        name = plain_stem(source)
        if namesakes[key(source.parent / name)] > 1:
            name = source.name.replace(".", "_")
        for number in itertools.count(1):
            stem = (folder or source.parent) / f"{name}{MARK}{f'_{number}' * (number > 1)}"
            if key(stem) not in taken:
                break
        taken.add(key(stem))
        stems[source] = stem
    return stems
