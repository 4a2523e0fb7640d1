"""Where uploads and results live: a private folder, swept as they age and removed at the end.

Gradio's own sweep covers only the files of its components.
"""

import hashlib
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from scoreprior_demo import crowd

from scoreprior.io.atomic import atomic_write

KEEP_SECONDS = 1800
SWEEP_SECONDS = 300
VARIABLE = "GRADIO_TEMP_DIR"
_SECRET = os.urandom(16)


@contextmanager
def private() -> Iterator[None]:
    if parent := os.getenv(VARIABLE):
        Path(parent).mkdir(parents=True, exist_ok=True)

    ended = threading.Event()

    def keep_sweeping() -> None:
        while not ended.wait(SWEEP_SECONDS):
            crowd.forget(time.time() - KEEP_SECONDS)
            sweep(time.time() - KEEP_SECONDS)

    # Windows cannot delete an open file. That must not keep the others on disk.
    with tempfile.TemporaryDirectory("", "scoreprior-", parent, ignore_cleanup_errors=True) as name:
        os.environ[VARIABLE] = name
        threading.Thread(target=keep_sweeping, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


def folder() -> Path:
    return Path(os.environ[VARIABLE]).resolve()


def sweep(before: float) -> None:
    """Delete the files, and then the empty folders, that were last changed before that time."""
    for path in sorted(folder().rglob("*"), reverse=True):
        with suppress(OSError):  # it is gone, or still holds something
            if path.lstat().st_mtime < before:
                path.rmdir() if path.is_dir() else path.unlink()


def stored(key: bytes, name: str, write: Callable[[Path], object]) -> Path:
    """The file that `key` identifies, at an address that nobody can guess. It is written once."""
    path = folder() / hashlib.sha256(_SECRET + key).hexdigest() / name
    if path.exists():
        path.touch()
    else:
        with atomic_write(path) as scratch:
            write(scratch)
    return path


def address(path: Path) -> str:
    return "gradio_api/file=" + quote(path.as_posix())
