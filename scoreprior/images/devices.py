"""Which device to run on, in which precision, and the copies of nets that are kept there."""

import copy
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn


def choose_device(device: str | torch.device | None = None) -> torch.device:
    """The device named, or else CUDA, MPS or the CPU, whichever comes first."""
    if device is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"device {device!r} is not available here; try 'cpu'") from error


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it, since emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


_COPIES: WeakKeyDictionary[nn.Module, dict[Any, Any]] = WeakKeyDictionary()


def placed(net: Any, device: torch.device, dtype: torch.dtype | None = None) -> Any:
    """The net, moved and laid out as convolutions run fastest. None is the `fast_dtype`."""
    layout: Any = {"memory_format": torch.channels_last}
    return nn.Module.to(net, device, dtype or fast_dtype(device), **layout)


@torch.inference_mode(False)
def copy_on(net: nn.Module, device: torch.device, prepare: Callable[..., Any] = placed) -> Any:
    """`prepare(a copy of the net, device)`, which is made once and kept as long as the net is."""
    copies = _COPIES.setdefault(net, {})
    if (device, prepare) not in copies:
        copies[device, prepare] = prepare(copy.deepcopy(net), device)
    return copies[device, prepare]


def in_float32(net: nn.Module, device: torch.device) -> Any:
    return placed(net, device, torch.float32)
