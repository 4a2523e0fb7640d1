"""The one-pixel toy, against closed forms and sampling."""

import pytest
import torch
from conftest import FAMILIES, KERNEL, draw
from hypothesis import given
from hypothesis import strategies as st

import scoreprior as sp


@given(st.floats(5, 40), st.floats(3, 20))
def test_a_gaussian_prior_has_the_textbook_posterior(sigma, width):
    toy = sp.Toy(sp.Gaussian(sigma), [(1, 150, width)])
    y, total = torch.linspace(110, 190, 9).double(), sigma**2 + width**2
    assert torch.allclose(toy.score(y), (150 - y) / total, atol=1e-6)
    assert torch.allclose(toy.expect(y), 150 + width**2 / total * (y - 150))
    assert torch.allclose(toy.estimate(y), toy.expect(y))
    assert torch.allclose(toy.variance(y), 0 * y + (sigma * width) ** 2 / total, rtol=1e-4)


@pytest.mark.parametrize("model", [sp.Gaussian(10, 0.1), *FAMILIES], ids=repr)
def test_the_density_is_that_of_the_sampler(model):
    toy, y = sp.Toy(model), torch.linspace(0.5, 600, 1200).double()
    generator = torch.Generator().manual_seed(1)
    drawn = draw(model, toy.x[toy.prior.multinomial(100_000, True, generator=generator)])
    moments = [float(torch.trapezoid(toy.density(y) * y**n, y)) for n in range(3)]
    assert moments == pytest.approx([float((drawn**n).mean()) for n in range(3)], rel=0.01)


def test_correlated_noise_has_no_single_pixel():
    with pytest.raises(ValueError, match="single pixel"):
        sp.Toy(sp.Gaussian(25, kernel=KERNEL)).density(torch.ones(1))
