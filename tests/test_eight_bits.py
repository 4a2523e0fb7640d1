"""The integer path, against the floats that it stands for."""

import numpy as np
import pytest
import torch
from conftest import CLEAN, NOISY, psnr
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import scoreprior as sp
from scoreprior.priors.bundled import eight_bits, network
from scoreprior.priors.bundled.unet import Gated

pytestmark = pytest.mark.skipif(
    not eight_bits.has_integers(torch.device("cpu")), reason="needs an x86 CPU with AVX2"
)


@given(st.integers(0, 10**6), st.sampled_from([0.5, 5, 500]))
def test_integers_give_what_training_computes_even_when_every_byte_is_full(seed, size):
    generator = torch.Generator().manual_seed(seed)
    x = size * torch.randn(2, 16, 5, 7, generator=generator)
    weight = torch.randn(8, 16, 3, 3, generator=generator).sign()
    codes = eight_bits.padded_bytes(x, torch.full((2, 1, 5, 7), 0.125))
    found = eight_bits.IntegerConvolution(weight, 0.125)(codes, torch.float32)
    rounded = eight_bits.bounded(x, 0.125, rounded=True), eight_bits.rounded_weight(weight)
    assert torch.allclose(found, functional.conv2d(*rounded, padding=1), atol=1e-2)


@pytest.mark.parametrize("strip", [1, 1000, 10**6])
def test_a_block_in_strips_of_integers_gives_what_training_computes(monkeypatch, strip):
    monkeypatch.setattr(eight_bits, "STRIP", strip)
    torch.manual_seed(0)
    block, x = Gated(16).requires_grad_(False), 3 * torch.randn(2, 16, 11, 9)
    block.step = 0.0625
    block.mix.weight.normal_()
    wanted = block(x)
    block.use_integers()
    assert torch.allclose(block(x.clone()), wanted, atol=1e-3)


def test_the_default_prior_runs_in_integers_and_loses_almost_nothing(monkeypatch):
    y = np.float32(NOISY)
    fast = sp.denoise(y, device="cpu").image
    monkeypatch.setattr(network, "has_integers", lambda _: False)
    floats = sp.denoise(y, prior=sp.TrainedPrior.from_pretrained("default"), device="cpu").image
    assert not np.array_equal(fast, floats)
    assert psnr(fast, CLEAN) > psnr(floats, CLEAN) - 0.05
