"""Image denoising with score functions.

The names in `__init__.pyi` are imported on first use, so that `--help` does not wait for torch.
"""

from importlib import import_module
from typing import Any

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    return import_module("scoreprior.course.plots") if name == "plots" else _load(name)
