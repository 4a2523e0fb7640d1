"""Where uploads and results live: a private folder, swept as they age and removed at the end.

Gradio's own sweep misses any file that never reached a visitor, such as a cancelled result.
"""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from PIL import Image

KEEP_SECONDS = 1800
SWEEP_SECONDS = 300
VARIABLE = "GRADIO_TEMP_DIR"


@contextmanager
def private() -> Iterator[None]:
    if parent := os.getenv(VARIABLE):
        Path(parent).mkdir(parents=True, exist_ok=True)
    folder = os.environ[VARIABLE] = tempfile.mkdtemp(prefix="scoreprior-", dir=parent)

    def keep_sweeping() -> None:
        while True:
            time.sleep(SWEEP_SECONDS)
            sweep(Path(folder), time.time() - KEEP_SECONDS)

    threading.Thread(target=keep_sweeping, daemon=True).start()
    try:
        yield
    finally:  # moved first, so that a job which is still running can add nothing
        shutil.rmtree(Path(folder).rename(f"{folder}-ended"))


def sweep(folder: Path, before: float) -> None:
    """Delete the files, and then the empty folders, that were last changed before that time."""
    for path in sorted(folder.rglob("*"), reverse=True):
        with suppress(OSError):  # it is gone, or still holds something
            if path.lstat().st_mtime < before:
                path.rmdir() if path.is_dir() else path.unlink()


def new_path(name: str) -> Path:
    """A place for a file that nobody else can guess or be given."""
    return Path(tempfile.mkdtemp(os.urandom(16).hex(), dir=os.environ[VARIABLE]), name)


def saved(image: Image.Image) -> Path:
    """Gradio would write a repeated picture over the file that a browser is still fetching."""
    image.save(path := new_path("view.png"), compress_level=1)
    return path
