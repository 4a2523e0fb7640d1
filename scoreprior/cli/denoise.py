"""`scoreprior denoise`: many files, each to a name of its own, carrying on past the bad ones."""

import gc
import hashlib
import os
import re
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from scoreprior.cli import say
from scoreprior.cli.inputs import find_sources
from scoreprior.cli.options import denoise_options
from scoreprior.io.files import checked_targets, denoise_picture, save_all
from scoreprior.io.names import plain_stem, unique_stems
from scoreprior.io.picture import Picture
from scoreprior.io.reading import read, software
from scoreprior.io.writing import lossless_suffix

HAS_SUFFIX = re.compile(r"[^/\\.]\.[A-Za-z][A-Za-z0-9]*$")


def run(arguments: Namespace) -> list[str]:
    """Print each result's path, and return a line for each failure."""
    batch = Batch(arguments)
    sources = list(batch.sources.values())
    # While one file is denoised, the next is decoded and the last is encoded.
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        saving = None
        loading = [reader.submit(batch.load, source) for source in sources[:1]]
        for index, source in enumerate(tqdm(sources, unit="image", leave=False, disable=None)):
            if index + 1 < len(sources):
                loading.append(reader.submit(batch.load, sources[index + 1]))
            try:
                work = batch.denoise(loading.pop(0).result())
            except Exception as error:  # whatever one file does, the rest are still owed
                batch.note_failure(source, error)
                continue
            if saving:
                saving.result()
            saving = writer.submit(batch.save, work)
        if saving:
            saving.result()
    if batch.done:
        say(f"{batch.done} of {len(sources)} already done; to do them again, use --overwrite")
    return batch.empty_folders + [batch.failures[s] for s in sources if s in batch.failures]


class Work(NamedTuple):
    """One file on its way. It has no `formats` to write if an earlier run wrote them."""

    source: Path
    target: Path
    formats: dict[Path, str]
    pictures: tuple[Picture, ...]  # the noisy one, and later the result and its std


class Batch:
    """One run's files: where each one's result goes, and what became of it."""

    def __init__(self, arguments: Namespace) -> None:
        self.options = denoise_options(arguments)
        self.settings = _settings_digest(self.options)
        self.std, self.overwrite, output = arguments.std, arguments.overwrite, arguments.output
        self.sources, self.empty_folders = find_sources(arguments.inputs)
        place = Path(output) if output else None
        self.named = place if place and HAS_SUFFIX.search(output) and not place.is_dir() else None
        if self.named and len(self.sources) > 1:
            count = len(self.sources)
            raise ValueError(f"{count} images cannot all go to {self.named}; give -o a folder/")
        self.stems = unique_stems(list(self.sources.values()), place)
        self.done = 0
        self.failures: dict[Path, str] = {}

    def load(self, source: Path) -> Work:
        picture = read(source)
        target = self.named or Path(f"{self.stems[source]}{lossless_suffix(picture)}")
        std = target.with_name(f"{plain_stem(target)}_std.tif") if self.std else None
        if std and os.path.realpath(std) in self.sources:
            raise ValueError(f"the std would replace the input {std}; choose another output")
        stamp = _stamp(source, self.settings)
        if not self.overwrite and software(target) == stamp and (not std or std.exists()):
            self.done += 1
            return Work(source, target, {}, ())
        formats = checked_targets(picture, target, std, self.overwrite)
        return Work(source, target, formats, (replace(picture, software=stamp),))

    def denoise(self, work: Work) -> Work:
        if not work.formats:
            return work
        _import_torch()
        return work._replace(
            pictures=denoise_picture(work.pictures[0], std=self.std, **self.options)
        )

    def save(self, work: Work) -> None:
        try:
            save_all(work.pictures, work.formats)
        except Exception as error:
            self.note_failure(work.source, error)
        else:
            tqdm.write(str(work.target))

    def note_failure(self, source: Path, error: Exception) -> None:
        reason = " ".join(str(error).split()) or type(error).__name__
        self.failures[source] = str(error) if f" {source}:" in str(error) else f"{source}: {reason}"


def _import_torch() -> None:
    """Searching torch's many objects for garbage, as they load and at exit, takes 0.4 s."""
    if "torch" in sys.modules:  # perhaps with triton, which would report frozen objects as leaks
        return
    gc.disable()
    import_module("torch")
    gc.freeze()
    gc.enable()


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
