"""denoise() on arrays and tensors."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import CLEAN, NOISY, add_noise, psnr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data

import scoreprior as sp

TYPES = ["u1", "i1", "u2", "i2", ">u2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.mps.is_available(), reason="no MPS")),
]


@pytest.mark.parametrize("device", DEVICES)
def test_white_noise_goes_and_the_std_covers_what_is_left(device):
    result = sp.denoise(np.float32(NOISY), device=device)
    assert psnr(result.image, CLEAN) > psnr(NOISY, CLEAN) + 8
    error = np.abs(result.image - CLEAN)
    assert 0.83 < np.mean(error < 1.645 * result.std) < 0.96
    unsure = result.std > np.median(result.std)
    assert error[unsure].mean() > 1.4 * error[~unsure].mean()


def test_correlated_noise_goes():
    grain = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=CLEAN.shape), (0.8, 0.8, 0)
    )
    noisy = CLEAN + 10 * grain / grain.std()
    assert psnr(sp.denoise(noisy).image, CLEAN) > psnr(noisy, CLEAN) + 3.5


def test_noise_goes_where_a_vivid_colour_leaves_one_channel_black():
    clean = data.coffee()[:128, :128] * [0.6, 0.5, 0] + [51, 25, 0]
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=clean.shape), (1, 1, 0))
    noisy = np.uint8((clean + [6, 6, 0] * grain / grain.std()).round().clip(0, 255))
    assert psnr(sp.denoise(noisy).image, clean) > psnr(noisy, clean) + 4


@pytest.mark.parametrize(
    "photo", [lambda: data.coffee()[::2, ::2], data.coffee, data.camera, data.astronaut]
)
def test_a_clean_photo_hardly_changes(photo):
    clean = photo()
    assert psnr(sp.denoise(clean).image, clean) > 42


def test_a_drawing_in_saturated_colours_hardly_changes():
    canvas = Image.new("RGB", (120, 90), "white")
    pen = ImageDraw.Draw(canvas)
    pen.pieslice((5, 5, 70, 70), 30, 300, "red", "blue")
    pen.regular_polygon((90, 40, 25), 5, fill="lime", outline="black")
    pen.text((8, 74), "Figure 1: shapes", "black")
    assert psnr(sp.denoise(np.array(canvas)).image, np.array(canvas)) > 42


@pytest.mark.parametrize(
    ("dtype", "gain", "black"),
    [("u2", 257, 0), ("u2", 16, 0), ("u2", 4, 2000), ("i2", 100, -20000), ("f4", 1 / 255, 0),
     ("f8", 1, 0), ("f8", 1e-3, 1e7), ("f4", 1e-25, 0), ("f4", 1e25, 0), ("u4", 8, 4e9)],
)  # fmt: skip
def test_units_do_not_matter(dtype, gain, black):
    base = sp.denoise(np.float32(NOISY))
    result = sp.denoise((np.float64(NOISY) * gain + black).astype(dtype))
    assert result.image.dtype == dtype
    assert psnr((np.float64(result.image) - black) / gain, base.image) > 55
    assert np.float64(result.std).mean() / gain == pytest.approx(base.std.mean(), rel=0.01)


@given(
    hnp.arrays(
        st.sampled_from(TYPES), st.tuples(st.integers(1, 40), st.integers(1, 40), st.integers(1, 4))
    )
)
def test_any_finite_array_keeps_its_shape_type_and_range(image):
    image = np.nan_to_num(image, posinf=0, neginf=0)
    image = image.clip(-1e30, 1e30) if image.dtype == "f8" else image
    before = image.copy()
    result = sp.denoise(image)
    assert result.image.shape == result.std.shape == image.shape
    assert (result.image.dtype, result.std.dtype) == (image.dtype, np.float32)
    slack = 1e-12 * np.abs(image.astype(float)).max()
    assert float(image.min()) - slack <= float(result.image.min())
    assert float(result.image.max()) <= float(image.max()) + slack
    assert (result.std >= 0).all()
    assert np.array_equal(image, before)


@given(st.tuples(*[st.integers(0, 255)] * 3), st.integers(1, 70), st.integers(1, 70))
def test_flat_images_stay_flat(colour, height, width):
    flat = np.full((height, width, 3), colour, np.uint8)
    assert np.array_equal(sp.denoise(flat).image, flat)


@pytest.mark.parametrize("outlier", [65535, -3e38])
def test_hot_and_dead_pixels_do_not_spoil_the_rest(outlier):
    image = np.float32(NOISY)
    image[3, 3] = image[5, 90, 1] = outlier
    spoilt, base = (sp.denoise(y).image[32:] for y in (image, np.float32(NOISY)))
    assert psnr(spoilt, CLEAN[32:]) > psnr(base, CLEAN[32:]) - 0.1


@pytest.mark.parametrize("outlier", [4095, 65535, -9999])
@pytest.mark.parametrize("speck", [np.s_[60, 60], np.s_[61:63, 61:63], np.s_[60, 60:72]])
def test_a_speck_in_a_grey_image_is_kept_and_its_neighbours_are_denoised(outlier, speck):
    clean = np.float64(CLEAN[..., 1])
    noisy = np.random.default_rng(0).normal(clean, 5)
    usual = sp.denoise(noisy).image - clean
    noisy[speck] += outlier
    error = sp.denoise(noisy).image - clean
    assert np.allclose(error[speck], outlier, rtol=0.02)
    error[speck] = 0
    assert error.std() < 1.05 * usual.std()
    assert np.abs(error).max() < 1.5 * np.abs(usual).max()


@pytest.mark.parametrize("mark", [65535, -9999, -3e38])
def test_a_wide_border_of_saturation_or_no_data_does_not_spoil_the_rest(mark):
    image = np.float32(NOISY[..., 1])
    base = sp.denoise(image).image
    image[:, :24] = mark
    result = sp.denoise(image).image
    assert psnr(result[:, 56:], CLEAN[:, 56:, 1]) > psnr(base[:, 56:], CLEAN[:, 56:, 1]) - 0.5
    assert np.array_equal(result[:, :24], image[:, :24])


def test_a_dim_part_is_denoised_beside_one_hundreds_of_times_brighter():
    clean = np.hstack([CLEAN[..., 1], CLEAN[..., 1] * 250.0])
    noisy = np.random.default_rng(0).poisson(clean)
    dim = np.s_[:, :112]
    assert psnr(sp.denoise(noisy).image[dim], clean[dim]) > psnr(noisy[dim], clean[dim]) + 3


def test_grey_saved_as_rgb_is_grey():
    grey = NOISY[..., 1]
    assert psnr(sp.denoise(np.dstack([grey] * 3)).image, sp.denoise(grey).image[..., None]) > 55
    assert not np.ptp(sp.denoise(np.dstack([grey] * 3)).image, axis=2).any()


@pytest.mark.parametrize("photons", [0.3, 1.4, 5, 60])
def test_a_micrograph_keeps_its_mean_intensity(photons):
    cell = data.cell()[300:460, 350:510]
    counts = np.random.default_rng(0).poisson(cell * (photons / cell.mean())).astype(np.uint16)
    assert sp.denoise(counts).image.mean() == pytest.approx(counts.mean(), rel=0.01)


def test_the_pages_of_a_stack_stay_comparable():
    rng = np.random.default_rng(0)
    stack = np.uint16([rng.poisson(CLEAN[..., 0] * gain) + 100 for gain in (0.1, 1, 40.0)])
    result = sp.denoise(stack, channel_axis=None).image
    for page, before in zip(result, stack, strict=True):
        assert page.mean() - 100 == pytest.approx(before.mean() - 100, rel=0.01)
        assert np.abs(page - np.float32(sp.denoise(before).image)).mean() < 0.002 * np.ptp(before)


def test_layouts_agree():
    base = sp.denoise(NOISY)
    first = np.moveaxis(NOISY, 2, 0)
    assert psnr(np.moveaxis(sp.denoise(first, channel_axis=0).image, 0, 2), base.image) > 55
    assert psnr(sp.denoise(np.stack([NOISY] * 2)).image[1], base.image) > 55
    five = np.dstack([NOISY, NOISY[..., :2]])
    assert psnr(sp.denoise(five).image[..., 4], sp.denoise(NOISY[..., 1]).image) > 55


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.bfloat16])
def test_tensors_come_back_as_tensors(device, dtype):
    tensor = torch.tensor(NOISY).permute(2, 0, 1)[None].to(device, dtype)
    result = sp.denoise(tensor.requires_grad_(tensor.is_floating_point()))
    assert (result.image.dtype, result.std.dtype) == (dtype, torch.float32)
    assert result.image.device == result.std.device == tensor.device
    assert (
        psnr(result.image[0].permute(1, 2, 0).float().cpu().numpy(), sp.denoise(NOISY).image) > 50
    )


def test_editing_the_std_leaves_the_noise_estimate_alone():
    result = sp.denoise(NOISY)
    result.std[:] = 0
    assert result.noise == sp.estimate_noise(NOISY)


def test_reversed_and_column_major_arrays_give_the_same_result():
    expected = sp.denoise(NOISY).image
    for view in (np.asfortranarray(NOISY), NOISY[::-1].copy()[::-1]):
        assert np.array_equal(sp.denoise(view).image, expected)


def test_strength_blends_towards_the_input():
    noisy = np.float32(NOISY)
    assert np.array_equal(sp.denoise(noisy, strength=0).image, noisy)
    assert psnr(sp.denoise(noisy, strength=0.5).image, (noisy + sp.denoise(noisy).image) / 2) > 55


def test_brightness_and_colour_have_strengths_of_their_own():
    noisy = np.float32(NOISY)
    full = sp.denoise(noisy).image
    inside = ((full > 30) & (full < 225) & (noisy > 30) & (noisy < 225)).all(2)
    for pair, (light, tint) in {(0, 1): (noisy, full), (1, 0): (full, noisy)}.items():
        wanted = tint + (light - tint).mean(2, keepdims=True)
        found = sp.denoise(noisy, strength=pair).image
        assert psnr(found[inside], wanted[inside].clip(0, 255)) > 50
    grey = noisy[..., 1]
    assert np.array_equal(*(sp.denoise(grey, strength=s).image for s in (0.6, (0.6, 1))))


def test_a_strength_above_1_assumes_that_much_more_noise():
    noisy = np.float32(NOISY)
    more, told = (
        sp.denoise(noisy, noise=sp.Gaussian(sigma), strength=strength).image
        for sigma, strength in ((10, 2), (20, 1))
    )
    assert psnr(more, told) > 55
    removed = [(sp.denoise(noisy, strength=s).image - noisy).std() for s in (1, 1.4, 2)]
    assert removed[0] < removed[1] < removed[2]


def test_a_call_repeats_exactly_and_leaves_the_global_generator_alone():
    state, noisy = torch.get_rng_state(), np.float32(add_noise(CLEAN, 5))
    assert np.array_equal(sp.denoise(noisy).image, sp.denoise(noisy).image)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.array([[1, -np.inf]]), {}, "infinity"),
        (np.zeros((0, 4)), {}, "empty"),
        (np.zeros(9), {}, "height and a width"),
        (np.zeros((3, 32, 32)), {}, "ambiguous.*channel_axis"),
        (np.zeros((40, 32, 32)), {}, "ambiguous"),
        (torch.zeros(32, 32, 3), {}, "ambiguous"),
        (np.zeros((4, 4), complex), {}, "complex"),
        (Image.fromarray(NOISY).convert("P"), {}, "palette"),
        (NOISY, {"noise": sp.Gaussian(1e30)}, "own units"),
        ("photo.png", {}, "denoise_file"),
        (NOISY, {"channel_axis": 3}, "channel_axis=3"),
        (NOISY, {"strength": 2.1}, "strength"),
        (NOISY, {"strength": (1, -1)}, "strength"),
        (NOISY, {"strength": (1, 1, 1)}, "pair"),
        (NOISY, {"strength": 1.5, "prior": "score-gaussian"}, "cannot exceed 1"),
        (NOISY, {"strength": 1.5, "method": "scoredvi-paper"}, "above 1"),
        (NOISY / 255, {"noise": sp.Gaussian(25)}, "divide.*by 255"),
        (NOISY / 255, {"noise": sp.Poisson(0.2)}, "own units"),
        (NOISY, {"noise": sp.Gaussian(25 / 255)}, "multiply.*by 255"),
        (NOISY, {"noise": sp.Gaussian(np.ones((4, 5)))}, r"\(4, 5\) does not fit"),
        (NOISY, {"noise": 25}, r"Gaussian\(25\)"),
        (NOISY, {"device": "abacus"}, "abacus"),
        (NOISY, {"prior": "nowhere"}, "nowhere is not a prior"),
    ],
)
def test_bad_input_is_refused_with_its_cause(image, options, cause):
    with pytest.raises(ValueError, match=cause):
        sp.denoise(image, **options)


def test_the_core_imports_no_gradio():
    code = "import sys, scoreprior as sp; sp.denoise([[1, 2]]); sys.exit('gradio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
