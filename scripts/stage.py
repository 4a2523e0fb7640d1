"""Make a folder that is ready for `hf upload`: python scripts/stage.py space|hub OUT"""

import shutil
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

from scoreprior.priors.sources import BUNDLED, NAMES

ROOT = Path(__file__).parents[1]
HEADER = """\
---
title: scoreprior
emoji: 🌫️
sdk: gradio
sdk_version: {gradio}
python_version: "3.12.12"
app_file: app.py
license: mit
short_description: Image denoising with score functions
models: [google/ddpm-cifar10-32]
---

Image denoising with score functions. The code is under the MIT licence, and the weights in
`scoreprior/priors/weights` under CC BY-SA 4.0: their cards credit the training photos.
"""
APP = '''\
"""The Space. Images in a folder called `examples` beside this file are offered to visitors."""

import signal
from pathlib import Path

from scoreprior_demo.app import launch

signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that uploads and GPU workers end too
folder = Path(__file__).with_name("examples")
launch(open_browser=False, folder=folder if folder.is_dir() else None, host=None)
'''


def copy(source: Path, target: Path) -> None:
    """Replace a folder of ours, so that no stale module stays in it."""
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", ".*", "*.ipynb"))


def space(out: Path) -> None:
    """Spaces install requirements before they copy the code, so the packages travel as folders."""
    copy(ROOT / "scoreprior", out / "scoreprior")
    copy(ROOT / "demo", out / "scoreprior_demo")
    copy(ROOT / "notebooks", out / "scoreprior_demo" / "notebooks")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    needs = [*project["dependencies"], *extras["hub"], *extras["demo"]]
    needs = [need for need in needs if not need.startswith(("gradio", "scoreprior"))]
    needs = [need + ",<2.12" * need.startswith("torch") for need in needs]  # ZeroGPU's newest
    (out / "requirements.txt").write_text("\n".join(needs) + "\n")
    (out / "README.md").write_text(HEADER.format(gradio=version("gradio")), "utf-8")
    (out / "app.py").write_text(APP)
    shutil.copy(ROOT / "LICENSE", out)


def hub(out: Path) -> None:
    for name in NAMES:
        copy(BUNDLED / name, out / name)


if __name__ == "__main__":
    target = Path(sys.argv[2]).resolve()
    if ROOT.resolve().is_relative_to(target):
        sys.exit("the staged folder cannot be the clone, or hold it")
    {"space": space, "hub": hub}[sys.argv[1]](target)
    print(target)
