"""Our nets on disk and on the Hub: a folder with `config.json` and `model.safetensors`."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import safetensors.torch
import torch

from scoreprior.io.atomic import atomic_write
from scoreprior.priors.bundled.unet import Configured
from scoreprior.priors.sources import CARD, CONFIG, locate

FORMAT_VERSION = 3
WEIGHTS = "model.safetensors"
PLAIN_CARD = """\
---
library_name: scoreprior
pipeline_tag: image-to-image
---

A {kind} for image denoising. Open it with `scoreprior.load_prior`. `config.json` records its
training.
"""


class Stored:
    """A net of ours, with the record of its training and its model card."""

    kind: ClassVar[str]
    architecture: ClassVar[type[Configured]]

    def __init__(self, net: Configured, training: dict[str, Any] | None = None) -> None:
        self.net, self.training = net, training or {}
        self.card = PLAIN_CARD.format(kind=self.kind).encode()

    @classmethod
    def from_pretrained(cls, name: str | Path, *, revision: str | None = None) -> Self:
        """Load a bundled name, a folder or a Hub repository. Every weight must fit."""
        return cls.from_folder(locate(name, revision), name)

    @classmethod
    def from_folder(cls, folder: Path, name: str | Path) -> Self:
        """The net in `folder`, which errors call `name`."""
        with load_errors(name):
            config = json.loads((folder / CONFIG).read_bytes())
            if config["format_version"] not in range(1, FORMAT_VERSION + 1):
                raise ValueError(
                    f"its format is version {config['format_version']} and this scoreprior reads "
                    f"up to version {FORMAT_VERSION}; upgrade scoreprior"
                )
            if config.get("kind", "prior") != cls.kind:
                raise ValueError(f"it is not a {cls.kind}")
            with torch.random.fork_rng([]):  # building a net draws numbers, which are the caller's
                net = cls.architecture(**config["network"])
            weights = safetensors.torch.load_file(folder / WEIGHTS)
            if not all(weight.isfinite().all() for weight in weights.values()):
                raise ValueError("some of its weights are NaN or infinite")
            current = config["format_version"] == FORMAT_VERSION
            net.load_state_dict(weights if current else net.upgraded(weights))
            loaded = cls(net.requires_grad_(False).eval(), config.get("training"))
            if (folder / CARD).is_file():
                loaded.card = (folder / CARD).read_bytes()
        return loaded

    def save_pretrained(self, folder: str | Path) -> None:
        """Store the net in half precision. A saved net in `folder` is replaced; nothing else is."""
        folder = Path(folder)
        if holds_model(folder) and not holds_our_net(folder):
            raise ValueError(f"{folder} holds another program's model; choose another folder")
        weights = {name: w.half().contiguous().cpu() for name, w in self.net.state_dict().items()}
        config = {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "network": self.net.settings,
            "training": self.training,
        }
        with atomic_write(folder / CONFIG) as text, atomic_write(folder / WEIGHTS) as tensors:
            tensors.write_bytes(safetensors.torch.save(weights))
            text.write_text(json.dumps(config, indent=2) + "\n")
        if not (folder / CARD).exists():
            (folder / CARD).write_bytes(self.card)

    def push_to_hub(self, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
        """Upload the net and its card, and return the commit's address.

        A new repository is private unless you say otherwise, since a net can hold traces of its
        training images. A card that is already there is kept.
        """
        from huggingface_hub import HfApi

        api = HfApi(token=token)
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        kept = [CARD] if api.file_exists(repo_id, CARD) else []
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder)
            commit = api.upload_folder(repo_id=repo_id, folder_path=folder, ignore_patterns=kept)
        return commit.commit_url


def holds_model(folder: Path) -> bool:
    return (folder / CONFIG).exists() or (folder / WEIGHTS).exists()


def holds_our_net(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and b'"format_version"' in (folder / CONFIG).read_bytes()


@contextmanager
def load_errors(name: str | Path) -> Iterator[None]:
    """Turn whatever a damaged folder raises into one line that names it."""
    try:
        yield
    except Exception as error:  # each library has its own errors for a damaged file
        missing = isinstance(error, KeyError)
        reason = f"{CONFIG} lacks {error}" if missing else " ".join(str(error).split())
        raise ValueError(
            f"cannot load the prior in {name}: {reason}. The bundled prior is 'default'"
        ) from error
