"""Which files a command works on. Any that may be an image and is left out gets a line."""

import glob
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from scoreprior.cli import say
from scoreprior.io.names import OTHER_FORMATS, SUFFIXES, is_other_format, is_result
from scoreprior.io.reading import image_files, software

NO_IMAGES = {".txt", ".md", ".json", ".csv", ".xml", ".xmp", ".aae", ".ini", ".db", ".log", ".py"}


def find_sources(inputs: Iterable[Path]) -> tuple[dict[str, Path], list[str]]:
    """Each file once, by its real path, and a line for each folder that has nothing to give."""
    sources: dict[str, Path] = {}
    failures = []
    for path in (match for pattern in inputs for match in _matches(pattern)):
        try:
            found = originals(path) if path.is_dir() else [path]
            if not found:
                raise ValueError(f"{path} holds only results; name a file to denoise it again")
            sources |= {os.path.realpath(file): file for file in found}
        except ValueError as error:
            failures.append(str(error))
    # On a second run, *.png also matches what the first one wrote.
    written = [
        real
        for real, file in sources.items()
        if is_result(file) and (software(file) or "").startswith("scoreprior")
    ]
    if len(written) < len(sources):
        for real in written:
            say(f"skipped {sources.pop(real)}: it is a result; name it alone to denoise it again")
    return sources, failures


def _matches(pattern: Path) -> list[Path]:
    """Expand * and ?, which the shells of Windows leave to the program."""
    if pattern.exists():
        return [pattern]
    found = glob.glob(str(pattern).replace("[", "[[]"))  # noqa: PTH207, as it may be absolute
    return sorted(map(Path, found)) or [pattern]


def originals(folder: Path) -> list[Path]:
    """A folder's images, less earlier results. Says what it skips that may be an image too."""
    known = SUFFIXES | NO_IMAGES
    others = [f for f in folder.glob("[!.]*") if f.suffix.lower() not in known and f.is_file()]
    say_skipped(folder, others, "not named as a format that is read")
    if any(map(is_other_format, others)):
        say(OTHER_FORMATS)
    images = image_files(folder)
    results = set(filter(is_result, images))
    say_skipped(folder, results, "named as a result")
    return [image for image in images if image not in results]


def say_skipped(folder: Path, files: Collection[Path], reason: str) -> None:
    """One line for each kind of file, with a few names."""
    for suffix in sorted({file.suffix.lower() for file in files}):
        names = sorted(file.name for file in files if file.suffix.lower() == suffix)
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        say(f"skipped {', '.join(names[:3])}{more} in {folder}: {reason}")
