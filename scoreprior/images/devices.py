"""Which device to run on, and in which precision."""

import torch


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
