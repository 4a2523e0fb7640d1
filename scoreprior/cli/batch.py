"""`scoreprior denoise`: many files, each to a name of its own, carrying on past the bad ones."""

import hashlib
import itertools
import os
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from scoreprior.io.files import is_result, plain_stem, result_stem, save_denoised
from scoreprior.io.reading import SUFFIXES, image_files, read, software
from scoreprior.io.writing import lossless_suffix

HAS_SUFFIX = re.compile(r"[^/\\.]\.[A-Za-z][A-Za-z0-9]*$")
NO_IMAGES = {".txt", ".md", ".json", ".csv", ".xml", ".xmp", ".aae", ".ini", ".db", ".log", ".py"}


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
    settings, done = _settings_digest(options), 0
    for source in tqdm(sources.values(), unit="image", leave=False, disable=None):
        try:
            picture = read(source)
            target = named or Path(f"{stems[source]}{lossless_suffix(picture)}")
            beside = target.with_name(f"{plain_stem(target)}_std.tif") if std else None
            if beside and os.path.realpath(beside) in sources:
                raise ValueError(f"the std would replace the input {beside}; choose another output")
            stamp = _stamp(source, settings)
            if not overwrite and software(target) == stamp and (not beside or beside.exists()):
                done += 1
            else:
                save_denoised(
                    replace(picture, software=stamp), target, beside, overwrite, **options
                )
        except Exception as error:  # whatever one file does, the rest are still owed
            reason = " ".join(str(error).split()) or type(error).__name__
            failures.append(str(error) if f" {source}:" in str(error) else f"{source}: {reason}")
        else:
            tqdm.write(os.fsencode(target).decode(errors="replace"), sys.stdout)
    if done:
        _say(f"{done} of {len(sources)} already done; to do them again, use --overwrite")
    return failures


def _settings_digest(options: dict[str, Any]) -> bytes:
    """A digest of the options that decide a result, with the weights of a prior that was named."""
    digest = hashlib.sha256(
        repr([options.get(k) for k in ("noise", "method", "strength")]).encode()
    )
    if prior := options.get("prior"):
        net = prior.net if hasattr(prior, "net") else prior.unet
        for weights in net.state_dict().values():
            digest.update(weights.numpy(force=True).tobytes())
    return digest.digest()


def _stamp(source: Path, settings: bytes) -> str:
    """What a result carries, so that a later run can tell its own work from a file in its way."""
    digest = hashlib.sha256(settings)
    digest.update(source.read_bytes())
    return f"scoreprior {digest.hexdigest()[:16]}"


def originals(folder: Path) -> list[Path]:
    """A folder's images, less earlier results. Says what it skips that may be an image too."""
    known = SUFFIXES | NO_IMAGES
    others = [f for f in folder.glob("[!.]*") if f.suffix.lower() not in known and f.is_file()]
    say_skipped(folder, others, "not named as a format that is read")
    images = image_files(folder)
    results = set(filter(is_result, images))
    say_skipped(folder, results, "named as a result")
    return [image for image in images if image not in results]


def say_skipped(folder: Path, files: Collection[Path], reason: str) -> None:
    """One line for each kind of file, with a few names."""
    for suffix in sorted({file.suffix.lower() for file in files}):
        names = sorted(file.name for file in files if file.suffix.lower() == suffix)
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        _say(f"skipped {', '.join(names[:3])}{more} in {folder}: {reason}")


def _say(note: str) -> None:
    print(f"scoreprior: {note}", file=sys.stderr)


def _expand(inputs: Iterable[Path]) -> tuple[dict[str, Path], list[str]]:
    """Each file once, by real path. A folder gives its images, less the results of earlier runs."""
    sources: dict[str, Path] = {}
    failures = []
    for path in inputs:
        found = [path]
        if path.is_dir():
            try:
                found = originals(path)
                if not found:
                    failures.append(f"{path} holds only results; name a file to denoise it again")
            except ValueError as error:
                found = []
                failures.append(str(error))
        sources |= {os.path.realpath(file): file for file in found}
    # On a second run, the shell's *.png also matches what the first one wrote.
    written = {
        real: file
        for real, file in sources.items()
        if is_result(file) and (software(file) or "").startswith("scoreprior")
    }
    if len(written) < len(sources):
        for real, file in written.items():
            _say(f"skipped {file}: it is a result; name it alone to denoise it again")
            del sources[real]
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
            stem = (folder or source.parent) / result_stem(name, number)
            if key(stem) not in taken:
                break
        taken.add(key(stem))
        stems[source] = stem
    return stems
