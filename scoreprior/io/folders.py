"""The images in a folder. Any file that may be an image and is left out gets a warning."""

import warnings
from collections.abc import Collection
from pathlib import Path

from scoreprior.io.names import OTHER_FORMATS, SUFFIXES, is_other_format, is_result

NOT_IMAGES = {
    *(".txt", ".md", ".json", ".csv", ".xml", ".xmp", ".aae", ".ini", ".db", ".log", ".py"),
    ".safetensors",
}


def image_files(folder: Path, recursive: bool = False) -> list[Path]:
    """The images in a folder, by suffix and in order, without hidden files and folders."""
    files = [
        path
        for path in sorted(folder.glob("**/*" if recursive else "*"))
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    ]
    others = [file for file in files if file.suffix.lower() not in SUFFIXES | NOT_IMAGES]
    warn_skipped(folder, others, "not named as a format that is read")
    if any(map(is_other_format, others)):
        warnings.warn(OTHER_FORMATS, stacklevel=1)
    images = [file for file in files if file.suffix.lower() in SUFFIXES]
    if not images:
        raise ValueError(f"found no images in {folder}")
    return images


def originals(folder: Path, recursive: bool = False) -> list[Path]:
    """A folder's images, less earlier results."""
    images = image_files(folder, recursive)
    results = set(filter(is_result, images))
    warn_skipped(folder, results, "named as a result")
    return [image for image in images if image not in results]


def warn_skipped(folder: Path, files: Collection[Path], reason: str) -> None:
    """One warning for each kind of file, with a few names."""
    for suffix in sorted({file.suffix.lower() for file in files}):
        names = sorted(str(f.relative_to(folder)) for f in files if f.suffix.lower() == suffix)
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        warnings.warn(f"skipped {', '.join(names[:3])}{more} in {folder}: {reason}", stacklevel=1)
