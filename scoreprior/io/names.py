"""What a file's name says, and what its result is called."""

import itertools
import os
import re
from collections import Counter
from pathlib import Path

SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".webp", ".avif", ".bmp", ".gif"),
    *(".tif", ".tiff", ".btf", ".tf8", ".stk", ".lsm", ".heic", ".heif", ".hif"),
}
RAW_SUFFIXES = (
    *(".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".sr2", ".orf", ".rw2", ".raf", ".pef"),
    *(".srw", ".3fr", ".iiq"),
)
SCIENTIFIC_SUFFIXES = (".dcm", ".dicom", ".ima", ".nii", ".fits", ".fit", ".fts", ".fz")
OTHER_FORMATS = "For DICOM, NIfTI, FITS and camera raw, see docs/other-formats.md"
RESULT_TAG = "_denoised"
LOSSLESS_SUFFIXES = (".png", ".tif", ".ome.tif")


def is_other_format(path: Path) -> bool:
    """Whether it is named as one of the formats that `OTHER_FORMATS` speaks of."""
    return path.name.lower().removesuffix(".gz").endswith(RAW_SUFFIXES + SCIENTIFIC_SUFFIXES)


def plain_stem(path: Path) -> str:
    """A file's name without its suffix, which for OME-TIFF has two parts."""
    return path.stem.removesuffix(".ome")


def result_stem(name: str, number: int = 1) -> str:
    """The name, without a suffix, of the result for the first, second, ... input of this name."""
    return f"{name}{RESULT_TAG}_{number}" if number > 1 else name + RESULT_TAG


def is_result(path: Path) -> bool:
    """Whether it is named as we name a denoised file or its std.

    We number namesakes in order, so a number is ours only beside all those before it.
    """
    match = re.fullmatch(rf"(.*){RESULT_TAG}(?:_([2-9]|[1-9]\d+))?(?:_std)?", plain_stem(path))
    if not match:
        return False
    earlier = (result_stem(match[1], number) for number in range(1, int(match[2] or 1)))
    return all(
        any(path.with_name(stem + suffix).exists() for suffix in LOSSLESS_SUFFIXES)
        for stem in earlier
    )


def unique_stems(sources: list[Path], folder: Path | None) -> dict[Path, Path]:
    """Each source's result, less its suffix. No other result or source has it, in any case."""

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
            stem = (folder or source.parent) / result_stem(name, number)
            if key(stem) not in taken:
                break
        taken.add(key(stem))
        stems[source] = stem
    return stems
