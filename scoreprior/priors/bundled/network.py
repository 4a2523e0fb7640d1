"""The bundled prior's network: a small U-Net that returns a correction and a std."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from scoreprior.priors.bundled.planes import CONDITIONS, PLANES, Inputs
from scoreprior.priors.bundled.unet import Placeable, UNet


class Denoiser(Placeable):
    """The U-Net at half resolution. All that goes in and comes out is in units of the noise."""

    def __init__(
        self, widths: Sequence[int], depths: Sequence[int], gated: Sequence[int] = ()
    ) -> None:
        super().__init__()
        self.settings = {"widths": list(widths), "depths": list(depths), "gated": list(gated)}
        self.stride = max(8, 2 ** len(widths))
        self.unet = UNet(PLANES, 24, widths, depths, gated, CONDITIONS)
        nn.init.zeros_(self.unet.head.weight[:, 12:])  # a new net starts from the picture alone

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """E[x | y] - y and the posterior std, as `planes.quads`.

        Where the input was turned down, so is the correction, and the noise that stays is counted.
        """
        change, spread = (
            self.unet.run(inputs.planes, inputs.conditions).unflatten(1, (2, 3, 4)).unbind(1)
        )
        level, gain, scale = (x[:, :, None] for x in (inputs.level, inputs.gain, inputs.scale))
        std = scale * (functional.softplus(spread / scale) + 0.02)
        return gain * change, (gain * std).hypot((1 - gain**2) * level)

    def upgraded(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Formats 1 and 2 had the first 36 planes alone, and no conditions."""
        unused = {n: 0 * w for n, w in self.state_dict().items() if n.startswith("unet.conditions")}
        head = functional.pad(weights["unet.head.weight"], (0, 0, 0, 0, 0, PLANES - 36))
        return unused | weights | {"unet.head.weight": head}
