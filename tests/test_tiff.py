"""TIFFs from microscopes, satellites and scripts."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from conftest import CLEAN, KERNEL, NOISY, psnr
from PIL import Image

import scoreprior as sp
from scoreprior.io.reading import read

pytestmark = pytest.mark.usefixtures("folder")
COLOUR = NOISY[:24, :32]
GREY = COLOUR[..., 0]
BANDS = np.stack([NOISY[row : row + 24, :32, 1] for row in range(0, 96, 16)])


@pytest.mark.parametrize(("unit", "code"), [("cm", 3), ("inch", 2), ("um", 1)])
def test_the_resolution_keeps_its_unit_also_in_the_std(unit, code):
    scale = {"resolution": (20_000, 10_000), "resolutionunit": code}
    tifffile.imwrite(
        "in.tif", GREY, description=f"ImageJ=1.54f\nunit={unit}\n", metadata=None, **scale
    )
    for path in (sp.denoise_file("in.tif", std="std.tif"), "std.tif"):
        with tifffile.TiffFile(path) as out:
            assert out.imagej_metadata["unit"] == unit
            assert (out.pages[0].resolution, out.pages[0].resolutionunit) == (
                (20_000, 10_000),
                code,
            )


@pytest.mark.parametrize("unit", [1, 3])
def test_the_resolution_turns_with_the_image(unit):
    turned = [(274, "H", 1, 6)]
    tifffile.imwrite("in.tif", GREY, resolution=(200, 100), resolutionunit=unit, extratags=turned)
    with tifffile.TiffFile(sp.denoise_file("in.tif")) as out:
        assert (out.pages[0].shape, out.pages[0].resolution) == ((32, 24), (100, 200))


def test_pixels_a_centimetre_become_dpi_in_png():
    tifffile.imwrite("in.tif", GREY, resolution=(200, 100), resolutionunit=3)
    assert Image.open(sp.denoise_file("in.tif", "out.png")).info["dpi"] == pytest.approx((508, 254))


@pytest.mark.parametrize("image", [np.uint16(COLOUR) * 257, GREY])
def test_there_is_no_predictor_for_imagej_to_trip_on(image):
    tifffile.imwrite("in.tif", image)
    with tifffile.TiffFile(sp.denoise_file("in.tif")) as out:
        assert out.pages[0].predictor == tifffile.PREDICTOR.NONE


@pytest.mark.parametrize("metadata", [None, {}])
@pytest.mark.parametrize(("planar", "axis"), [("separate", 0), ("contig", 2)])
def test_bands_stay_on_their_axis_also_in_the_std(metadata, planar, axis):
    bands = np.moveaxis(BANDS, 0, axis)
    tifffile.imwrite(
        "in.tif", bands, photometric="minisblack", planarconfig=planar, metadata=metadata
    )
    out = tifffile.imread(sp.denoise_file("in.tif", std="std.tif"))
    assert out.shape == tifffile.imread("std.tif").shape == bands.shape
    assert np.array_equal(out.take(5, axis), sp.denoise(BANDS[5]).image)


def test_planes_of_sixteen_bits_are_not_compressed_as_imagej_would_misread_them():
    tifffile.imwrite("in.tif", np.uint16(BANDS[:3]), photometric="rgb", planarconfig="separate")
    with tifffile.TiffFile(sp.denoise_file("in.tif")) as out:
        assert out.pages[0].compression == tifffile.COMPRESSION.NONE


def many_tiny_pages():
    """With the gain of each. Dim, bright and offset pages alternate, and two have gaps."""
    pages = np.float64([NOISY[i : i + 24, 2 * i : 2 * i + 24, 1] for i in range(60)])
    gains = np.resize([1, 1e-6, 1], 60)[:, None, None]
    pages = pages * gains + np.resize([0, 0, 1e9], 60)[:, None, None]
    pages[3, :4], pages[6, :4] = np.nan, -9999
    return pages, gains


def test_many_tiny_pages_share_passes_and_each_comes_out_as_it_does_alone(monkeypatch):
    pages, gains = many_tiny_pages()
    alone = [sp.denoise(page) for page in pages]
    passes, given = [], sp.TrainedPrior.given
    monkeypatch.setattr(sp.TrainedPrior, "given", lambda *a: passes.append(1) or given(*a))
    tifffile.imwrite("in.tif", pages)
    out = tifffile.imread(sp.denoise_file("in.tif", std="std.tif"))
    assert len(passes) < len(pages) / 3
    assert np.array_equal(out[[3, 6], :4], pages[[3, 6], :4], equal_nan=True)
    for found, name in ((out, "image"), (tifffile.imread("std.tif"), "std")):
        errors = (found - [getattr(result, name) for result in alone]) / gains
        by_page = np.nanmean(np.abs(errors), (1, 2))  # beside noise with a std of 20
        assert by_page.max() < 1 and np.median(by_page) < 0.3


def test_each_of_many_tiny_pages_gets_its_own_spectrum_of_a_mixed_noise():
    noise = sp.PlusGaussian(sp.Filtered(sp.Gamma(26), KERNEL), 10)
    pages = np.float32([NOISY[i : i + 24, 2 * i : 2 * i + 24, 1] for i in range(32)])
    tifffile.imwrite("in.tif", pages)
    out = tifffile.imread(sp.denoise_file("in.tif", noise=noise))
    assert np.array_equal(out, [sp.denoise(page, noise=noise).image for page in pages])


def test_many_tiny_colour_pages_with_a_further_band_keep_their_places_and_gaps():
    pages = np.uint16([np.dstack([COLOUR, GREY[::-1]]) for _ in range(20)]) + 1
    pages += np.arange(20, dtype=np.uint16)[:, None, None, None]
    pages[7, :4] = 0
    layout = {"photometric": "rgb", "extrasamples": [0], "extratags": [(42113, "s", 0, "0")]}
    tifffile.imwrite("in.tif", pages, **layout)
    out = tifffile.imread(sp.denoise_file("in.tif", noise=sp.Gaussian(20)))
    assert np.array_equal(out == 0, pages == 0)
    for number in (0, 7, 19):
        page = np.ma.masked_equal(pages[number], 0)
        for bands in (slice(3), slice(3, 4)):
            alone = sp.denoise(page[..., bands], noise=sp.Gaussian(20)).image
            assert np.abs(out[number, ..., bands] - alone.astype(float)).mean() < 0.3


def cut(name, length):
    Path(name).write_bytes(Path(name).read_bytes()[:length])


@pytest.mark.parametrize("lost", [1, GREY.size * 3, GREY.size * 5 - 1, GREY.size * 5 + 1])
@pytest.mark.parametrize("imagej", [True, False])
def test_a_stack_behind_one_header_is_refused_if_cut_short(lost, imagej):
    tifffile.imwrite("in.tif", BANDS, imagej=imagej, truncate=True)
    assert len(read(Path("in.tif")).pages) == 6
    cut("in.tif", -lost)
    with pytest.raises(ValueError, match="cut short"):
        sp.denoise_file("in.tif")


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_one_image_with_the_description_of_its_stack_is_read_with_a_warning(compression):
    text = "ImageJ=1.54f\nimages=12\nslices=12\n"
    tifffile.imwrite("in.tif", GREY, description=text, metadata=None, compression=compression)
    with pytest.warns(UserWarning, match="in.tif lists 12 images but holds one"):
        assert np.array_equal(read(Path("in.tif")).pages[0].samples, GREY)


@pytest.mark.parametrize("compression", [None, "jpeg", "lzw", "packbits", "zlib"])
@pytest.mark.parametrize("layout", [{}, {"tile": (16, 16)}, {"rowsperstrip": 16}])
def test_a_page_cut_short_is_refused_whatever_its_compression(compression, layout):
    tifffile.imwrite("in.tif", COLOUR, compression=compression, **layout)
    assert psnr(read(Path("in.tif")).pages[0].pixels, COLOUR) > 20
    cut("in.tif", -40)
    with pytest.raises(ValueError, match="cut short"):
        sp.denoise_file("in.tif")


@pytest.mark.parametrize("planar", ["separate", "contig"])
def test_the_limit_counts_bands_from_the_header(planar):
    shape = (200, 4000, 4000) if planar == "separate" else (4000, 4000, 200)
    no_tiles = iter([b"no pixels"] * 200)
    layout = {"photometric": "minisblack", "planarconfig": planar, "tile": (4000, 4000)}
    tifffile.imwrite("in.tif", no_tiles, shape=shape, dtype="u1", compression="zlib", **layout)
    with pytest.raises(
        ValueError, match=r"800,000,000 pixels, and the limit is 256 MP .* 200 bands"
    ):
        read(Path("in.tif"))


def test_four_bands_count_as_one_image():
    tifffile.imwrite("in.tif", BANDS[:4], photometric="minisblack", planarconfig="separate")
    assert read(Path("in.tif"), GREY.size).pages[0].pixels.shape == (24, 32, 4)


# tifffile says that it may stop taking (4, H, W) for RGBA.
as_scripts_save = pytest.mark.filterwarnings("error", "ignore::DeprecationWarning")


@as_scripts_save
@pytest.mark.parametrize("axis", [0, 2])
@pytest.mark.parametrize(
    "planes", [np.float32(BANDS), BANDS / 128 - 1, np.int16(BANDS), np.uint16(BANDS) * 16]
)
def test_a_fourth_plane_that_cannot_be_alpha_is_denoised(axis, planes):
    tifffile.imwrite("in.tif", np.moveaxis(planes[:4], 0, axis))
    out = np.moveaxis(tifffile.imread(sp.denoise_file("in.tif")), axis, 0)
    assert np.array_equal(out, [sp.denoise(plane).image for plane in planes[:4]])


@as_scripts_save
def test_the_pages_of_a_stack_agree_about_their_fourth_plane():
    stack = np.float32([BANDS[:4] / 255, BANDS[:4]])
    tifffile.imwrite("in.tif", stack)
    out = tifffile.imread(sp.denoise_file("in.tif"))
    assert np.array_equal(out[0, 3], sp.denoise(stack[0, 3]).image)


@pytest.mark.parametrize(("planar", "axis"), [("separate", 0), ("contig", 2)])
def test_a_fourth_plane_that_may_be_alpha_is_kept_with_advice_that_works(planar, axis):
    image = np.moveaxis(np.float32(BANDS[:4] / 255), 0, axis)
    tifffile.imwrite("in.tif", image, photometric="rgb", planarconfig=planar)
    with pytest.warns(UserWarning, match=f'in.tif: .* taken for alpha.*"minisblack".*"{planar}"'):
        out = tifffile.imread(sp.denoise_file("in.tif"))
    assert np.array_equal(out.take(3, axis), image.take(3, axis))
    tifffile.imwrite("data.tif", image, photometric="minisblack", planarconfig=planar)
    out = tifffile.imread(sp.denoise_file("data.tif"))
    assert np.array_equal(out.take(3, axis), sp.denoise(image.take(3, axis)).image)


@as_scripts_save
@pytest.mark.parametrize(("alpha", "software"), [(255 * (GREY > 99), None), (GREY, "GIMP")])
def test_a_mask_and_an_editors_alpha_stay_alpha_without_a_word(alpha, software):
    tifffile.imwrite("in.tif", np.float32(np.dstack([COLOUR, alpha])), software=software)
    assert np.array_equal(read(Path("in.tif")).pages[0].alpha[..., 0], alpha)


PLACE = [
    (33550, "d", 3, (30.0, 30.0, 0.0)),
    (33922, "d", 6, (0.0, 0.0, 0.0, 440720.0, 3751320.0, 0.0)),
    (34735, "H", 12, (1, 1, 0, 2, 1026, 34737, 8, 0, 3072, 0, 1, 32611)),
    (34736, "d", 1, (6378137.0,)),
    (34737, "s", 0, "UTM 11N|"),
]


@pytest.mark.parametrize("byteorder", "<>")
def test_a_geotiff_and_its_std_keep_their_place(byteorder):
    scale = '<Item name="SCALE" sample="0" role="scale">0.01</Item>'
    stale = '<Item name="STATISTICS_STDDEV" sample="0">70</Item>'
    gdal = [(42112, "s", 0, f"<GDALMetadata>{scale}{stale}</GDALMetadata>"), (42113, "s", 0, "0")]
    turned = (274, "H", 1, 6)  # which GDAL ignores
    tifffile.imwrite("in.tif", GREY, extratags=[*PLACE, *gdal, turned], byteorder=byteorder)
    target = sp.denoise_file("in.tif", std="std.tif")
    with (
        tifffile.TiffFile("in.tif") as source,
        tifffile.TiffFile(target) as out,
        tifffile.TiffFile("std.tif") as std,
    ):
        assert out.pages[0].shape == GREY.shape
        for code, *_ in PLACE:
            before, after, in_std = (file.pages[0].tags[code].value for file in (source, out, std))
            assert before == after == in_std
        assert out.pages[0].tags[42112].value == f"<GDALMetadata>{scale}</GDALMetadata>"
        assert out.pages[0].tags[42113].value == "0"
        assert 42113 not in std.pages[0].tags


@pytest.mark.parametrize(
    ("dtype", "value"), [("i2", "-9999"), ("f4", "nan"), ("f4", "-3.4028234663852886e+38")]
)
def test_gaps_stay_gaps_and_do_not_spoil_the_rest(dtype, value):
    noisy, clean = NOISY[:48, :48, 1], CLEAN[:48, :48, 1]
    gap = np.add(*np.indices(noisy.shape)) < 20
    image = np.where(gap, float(value), noisy).astype(dtype)
    tifffile.imwrite("in.tif", image, extratags=[(42113, "s", 0, value)])
    out = tifffile.imread(sp.denoise_file("in.tif", std="std.tif"))
    assert np.array_equal(out[gap], image[gap], equal_nan=True)
    assert np.array_equal(tifffile.imread("std.tif") == 0, gap)
    assert psnr(out[~gap], clean[~gap]) > psnr(sp.denoise(noisy).image[~gap], clean[~gap]) - 1


@pytest.mark.parametrize("image", [GREY, COLOUR])
def test_denoising_opens_no_new_gaps(image):
    common = np.bincount(sp.denoise(image).image.ravel()).argmax()
    tifffile.imwrite("in.tif", image, extratags=[(42113, "s", 0, str(common))])
    assert np.array_equal(tifffile.imread(sp.denoise_file("in.tif")) == common, image == common)
