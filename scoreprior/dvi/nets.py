"""The four nets that the published ScoreDVI fits to one image (S2.1)."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from scoreprior.dvi.elbo import Q
from scoreprior.images.devices import fast_dtype
from scoreprior.images.filters import extend

LOG_LIMITS = math.log(1e-8), math.log(1e4)
GAIN, FIRST_VARIANCE, FIRST_BETA = 0.1, 0.03**2, 0.02


def _layers(*widths: int) -> nn.Sequential:
    return nn.Sequential(
        *(
            part
            for a, b in pairwise(widths)
            for part in (nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.LeakyReLU(0.2, True))
        )
    )


class XBody(nn.Module):
    """A U-Net with batch normalisation, whose width doubles at each of `depth` levels."""

    def __init__(self, channels: int, width: int, depth: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(depth)]
        self.down = nn.ModuleList(
            _layers(a, b, b) for a, b in zip([channels, *widths], widths, strict=False)
        )
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[:-1])
        self.up = nn.ModuleList(_layers(2 * w, w, w) for w in widths[:-1])

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.down[0](x)]
        for layers in self.down[1:]:
            skips.append(layers(functional.avg_pool2d(skips[-1], 2)))
        x = skips.pop()
        for level in reversed(range(len(skips))):
            x = self.up[level](torch.cat([self.grow[level](x), skips[level]], 1))
        return x


class Nets(nn.Module):
    """From a (1, C, H, W) image to every parameter of q."""

    def __init__(self, channels: int, components: int, width: int, depth: int, pixelwise: bool):
        super().__init__()
        self.components, self.pixelwise, self.stride = components, pixelwise, 2 ** (depth - 1)
        small = max(width // 2, 1)
        self.bodies = nn.ModuleList(
            [XBody(channels, width, depth), *(_layers(channels, *[small] * 4) for _ in range(3))]
        )
        # X gives mu and sigma^2, Phi gives alpha and beta, Z gives pi, and Omega gives d.
        self.heads = nn.ModuleList(
            nn.Conv2d(inputs, count * components * channels, 1)
            for inputs, count in [(width, 2), (small, 2), (small, 1), (small, 1)]
        )

    def forward(self, y: Tensor) -> Q:
        height, width = y.shape[2:]
        size = (max(2, math.ceil(side / self.stride)) * self.stride for side in (height, width))
        padded = extend(y, *size).contiguous(memory_format=torch.channels_last)
        dtype = fast_dtype(y.device)
        with torch.autocast(y.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            features = [body(padded) for body in self.bodies]
        # The heads stay in float32: bfloat16 cannot tell neighbouring grey levels apart.
        out = torch.cat([head(x.float()) for head, x in zip(self.heads, features, strict=True)], 1)
        out = out[..., :height, :width].contiguous().view(6, self.components, *y.shape)
        mu, log_variance, log_alpha, log_beta, logits, log_d = out
        # Starting near sensible values saves the steps that Adam would take to walk there.
        mu = GAIN * mu + y.mean((2, 3), keepdim=True)
        log_variance, log_beta = (
            log_variance + math.log(FIRST_VARIANCE),
            log_beta + math.log(FIRST_BETA),
        )
        if not self.pixelwise:
            logits, log_d = (x.mean((2, 3, 4), keepdim=True) for x in (logits, log_d))
        variance, alpha, beta, d = (
            x.clamp(*LOG_LIMITS).exp() for x in (log_variance, log_alpha, log_beta, log_d)
        )
        return Q(mu, variance, alpha, beta, logits.softmax(0), d)
