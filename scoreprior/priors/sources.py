"""From a prior's name to a folder: bundled, local, or fetched from the Hugging Face Hub."""

import re
from collections.abc import Sequence
from pathlib import Path

BUNDLED = Path(__file__).parent / "weights"
ESTIMATOR = "estimator"  # bundled too, but no prior
NAMES = sorted(path.name for path in BUNDLED.iterdir() if path.name != ESTIMATOR)
DEFAULT = "default"
ALIASES = {"default-small": DEFAULT}  # the fastest bundled prior
CONFIG, CARD = "config.json", "README.md"
REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")
PINNED = {"google/ddpm-cifar10-32": "267b167dc01f0e4e61923ea244e8b988f84deb80"}
METADATA_FILES = [CONFIG, CARD, "model_index.json", "*scheduler_config.json", f"unet/{CONFIG}"]
OFFLINE = f"The bundled prior, {DEFAULT!r}, needs no download"


def locate(
    name: str | Path, revision: str | None = None, weights: Sequence[str] = ("model.safetensors",)
) -> Path:
    """The folder of that name. From the Hub, it holds the descriptions and the `weights` files."""
    name = ALIASES.get(name, name) if isinstance(name, str) else name
    if name in NAMES or Path(name).is_dir():
        if revision is not None:
            raise ValueError(f"{name} is not on the Hub, so it has no revision")
        return BUNDLED / name if name in NAMES else Path(name)
    if isinstance(name, Path) or not REPOSITORY.fullmatch(name):
        raise ValueError(
            f"{name} is not a prior: give a folder, a Hub repository as owner/name, or one of "
            + ", ".join(map(repr, NAMES))
        )
    return _download(name, revision or PINNED.get(name), [*METADATA_FILES, *weights])


def _download(name: str, revision: str | None, files: list[str]) -> Path:
    from huggingface_hub import errors, snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=files))
    except errors.RevisionNotFoundError as error:
        raise ValueError(f"{name} has no revision {revision!r}. {OFFLINE}") from error
    except errors.RepositoryNotFoundError as error:
        raise ValueError(
            f"{name} is neither a folder nor a Hub repository that you may read. {OFFLINE}"
        ) from error
    except Exception as error:  # the client passes on its HTTP library's errors too
        raise ValueError(
            f"{name} is not a folder, is not in the cache, and cannot be downloaded: the Hub is "
            f"out of reach or refuses it ({type(error).__name__}). {OFFLINE}"
        ) from error
