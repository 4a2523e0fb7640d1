"""A pixel-space diffusers model as a prior: its noise prediction is a score, -epsilon / sigma."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scoreprior.images.devices import copy_on
from scoreprior.images.tiles import map_tiles
from scoreprior.priors.sources import CONFIG, locate
from scoreprior.priors.storage import load_errors
from scoreprior.priors.white import WhitePrior, with_channels

STEM = "diffusion_pytorch_model"
VARIANTS = {None: STEM, "fp16": f"{STEM}.fp16", "bf16": f"{STEM}.bf16"}  # in order of preference
PREDICTIONS = ("epsilon", "v_prediction", "sample")
BATCH_PIXELS = 2**15


class DiffusionPrior(WhitePrior):
    """A UNet2DModel and its schedule, run in overlapping windows near the size it was trained at.

    `sigmas[t]` is the noise's std at step t, on the model's own scale of -1..1.
    """

    def __init__(self, unet: Any, sigmas: np.ndarray, prediction: str) -> None:
        self.unet, self.sigmas, self.prediction = unet, sigmas, prediction
        self.stride = 2 ** (len(unet.config.block_out_channels) - 1)
        self.side = int(np.min(unet.config.sample_size or 64))

    def denoise(self, y: Tensor, sigma: float) -> Tensor:
        return with_channels(self._tiled, y, sigma, self.unet.config.in_channels)

    def _tiled(self, y: Tensor, sigma: float) -> Tensor:
        def clean(window: Tensor) -> Tensor:
            batches = window.split(max(1, BATCH_PIXELS // window[0, 0].numel()))
            return torch.cat([self._clean(u, 2 * sigma) for u in batches])

        halo = max(self.stride, self.side // 8 // self.stride * self.stride)
        return (map_tiles(clean, 2 * y - 1, max(self.side, 64), halo, self.stride) + 1) / 2

    def _clean(self, u: Tensor, sigma: float) -> Tensor:
        """E[x | u], where u = x + sigma epsilon. Unlike the scheduler's, it is not clipped."""
        sigma_t = float(np.clip(sigma, self.sigmas[0], self.sigmas[-1]))
        step = np.interp(math.log(sigma_t), np.log(self.sigmas), np.arange(len(self.sigmas)))
        steps = torch.tensor([step], dtype=torch.float32, device=u.device)
        if self.unet.config.time_embedding_type == "learned":  # a table, of whole steps
            steps, sigma_t = steps.round().long(), float(self.sigmas[round(step)])
        shrink, unet = 1 / math.hypot(1, sigma_t), copy_on(self.unet, u.device)
        sample = (u * shrink).to(unet.dtype, memory_format=torch.channels_last)
        out = unet(sample, steps).sample
        out = out[:, : u.shape[1]].to(u)  # further channels are a learned variance
        epsilon = {
            "epsilon": lambda: out,
            "v_prediction": lambda: shrink * (out + sigma_t * shrink * u),
            "sample": lambda: (u - out) / sigma_t,
        }[self.prediction]()
        return u - sigma**2 * epsilon / sigma_t if sigma < sigma_t else u - sigma_t * epsilon


def load_diffusion(folder: Path, name: str | Path, revision: str | None) -> DiffusionPrior:
    """Check the descriptions first, so that an unusable model's weights are never downloaded."""
    prefix = "unet/" if (folder / "unet" / CONFIG).is_file() else ""
    with load_errors(name):
        schedule = _checked_schedule(folder, folder / prefix / CONFIG)
        try:
            from diffusers import DDPMScheduler, UNet2DModel
        except ImportError as error:
            raise ValueError('it needs diffusers: in the clone, pip install ".[hub]"') from error
    local, variant = _fetch_weights(name, revision, prefix)
    with load_errors(name), torch.random.fork_rng([]):
        unet, report = UNet2DModel.from_pretrained(
            local,
            variant=variant,
            use_safetensors=True,
            low_cpu_mem_usage=False,
            output_loading_info=True,
        )
        if wrong_keys := [*report["missing_keys"], *report["unexpected_keys"]]:
            raise ValueError(f"its weights do not fit its {CONFIG}, as at {wrong_keys[0]}")
        if not all(weight.isfinite().all() for weight in unet.parameters()):
            raise ValueError("some of its weights are NaN or infinite")
        alpha_bar = DDPMScheduler.from_config(schedule).alphas_cumprod.double().numpy()
    sigmas = np.sqrt((1 - alpha_bar[alpha_bar > 0]) / alpha_bar[alpha_bar > 0])
    return DiffusionPrior(unet.requires_grad_(False), sigmas, schedule["prediction_type"])


def _fetch_weights(name: str | Path, revision: str | None, prefix: str) -> tuple[Path, str | None]:
    """The folder and the variant of one set of safetensors, whole or in shards."""
    index = f"{STEM}.safetensors.index*.json"
    for variant, stem in VARIANTS.items():
        weights = [f"{stem}.safetensors", f"{stem}-*.safetensors"]
        local = locate(name, revision, [prefix + file for file in (*weights, index)]) / prefix
        with load_errors(name):
            indices = (json.loads(path.read_bytes())["weight_map"] for path in local.glob(index))
            safe = all(
                file.endswith(".safetensors") for shards in indices for file in shards.values()
            )
        if safe and any(path for file in weights for path in local.glob(file)):
            return local, variant
    with load_errors(name):
        raise ValueError("its weights are not safetensors, and other formats can run code")


def _checked_schedule(folder: Path, config: Path) -> dict[str, Any]:
    def read(path: Path) -> dict[str, Any]:
        return json.loads(path.read_bytes()) if path.is_file() else {}

    parts, unet = read(folder / "model_index.json"), read(config)
    if any(p.startswith("text_encoder") for p in parts) or unet.get("cross_attention_dim"):
        raise ValueError("it is text-conditioned, and a prior must be unconditional")
    if {"vae", "vqvae"} & parts.keys() or unet.get("in_channels", 3) not in (1, 3):
        raise ValueError("it is a latent model, whose score is not over pixels")
    if unet.get("num_class_embeds") or unet.get("class_embed_type"):
        raise ValueError("it is class-conditioned, and a prior must be unconditional")
    if unet.get("_class_name") != "UNet2DModel":
        raise ValueError(f"it has no {CONFIG} of one of our nets or of a diffusers UNet2DModel")
    schedule = read(folder / "scheduler_config.json") or read(
        folder / "scheduler" / "scheduler_config.json"
    )
    schedule.setdefault("prediction_type", "epsilon")
    if "beta_schedule" not in schedule or schedule["prediction_type"] not in PREDICTIONS:
        raise ValueError(f"it needs a scheduler with betas, that predicts one of {PREDICTIONS}")
    return schedule
