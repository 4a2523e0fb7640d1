"""From the names, folders and wildcards on the command line to the files to denoise."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from scoreprior.cli import say
from scoreprior.io.folders import originals
from scoreprior.io.names import is_result
from scoreprior.io.reading import software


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
