"""The bundled prior's network: a small U-Net that returns a correction and a std."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from scoreprior.images.devices import placed
from scoreprior.priors.bundled.eight_bits import has_integers
from scoreprior.priors.bundled.planes import CONDITIONS, PLANES, Inputs
from scoreprior.priors.bundled.unet import Configured, Gated, UNet


class Denoiser(Configured):
    """The U-Net at half resolution. All that goes in and comes out is in units of the noise.

    `steps` has the step of each gated block's bytes. Without them, the net runs in floats.
    """

    def __init__(
        self,
        widths: Sequence[int],
        depths: Sequence[int],
        gated: Sequence[int] = (),
        steps: Sequence[float] = (),
    ) -> None:
        super().__init__()
        self.settings = {"widths": list(widths), "depths": list(depths), "gated": list(gated)}
        self.settings["steps"] = list(steps)
        self.stride = max(8, 2 ** len(widths))
        self.unet = UNet(PLANES, 24, widths, depths, gated, CONDITIONS)
        nn.init.zeros_(self.unet.head.weight[:, 12:])  # a new net starts from the picture alone
        for block, step in zip(self.gated_blocks(), steps, strict=False):
            block.step = step

    def gated_blocks(self) -> list[Gated]:
        return [block for block in self.modules() if isinstance(block, Gated)]

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """E[x | y] - y and the posterior std, as `planes.quads`.

        Where the input was turned down, so is the correction, and the noise that stays is counted.
        """
        outputs = self.unet.run(inputs.planes, inputs.conditions)
        change, spread = outputs.unflatten(1, (2, 3, 4)).unbind(1)
        level, gain, scale = (x[:, :, None] for x in (inputs.level, inputs.gain, inputs.scale))
        std = scale * (_softplus(spread / scale) + 0.02)
        return gain * change, ((gain * std).square() + ((1 - gain**2) * level).square()).sqrt()

    def upgraded(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Formats 1 and 2 had the first 36 planes alone, and no conditions."""
        unused = {n: 0 * w for n, w in self.state_dict().items() if n.startswith("unet.conditions")}
        head = functional.pad(weights["unet.head.weight"], (0, 0, 0, 0, 0, PLANES - 36))
        return unused | weights | {"unet.head.weight": head}


def _softplus(x: Tensor) -> Tensor:
    """log(1 + e^x), by a route that is eight times faster on a CPU than torch's own."""
    x = x.clamp(min=-20)
    return x - x.sigmoid().log()


def fastest(net: Denoiser, device: torch.device) -> Denoiser:
    """The net on the device, with its inner filters in integers where those are faster."""
    for block in net.cpu().gated_blocks() if has_integers(device) else []:
        block.use_integers()
    return placed(net.eval(), device)
