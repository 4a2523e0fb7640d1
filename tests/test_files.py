"""Files as people save them. Each test makes its own."""

import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from conftest import CLEAN, NOISY, psnr
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

import scoreprior as sp
from scoreprior.io.reading import read

pytestmark = pytest.mark.usefixtures("folder")
ALPHA = np.random.default_rng(0).integers(0, 256, NOISY.shape[:2], dtype=np.uint8)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
STACK = np.uint16(np.moveaxis(NOISY, 2, 0)) * 16
DEEP = np.uint16(NOISY) * 257 // 2


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Make], exif[ExifTags.Base.Orientation] = "Maker", orientation
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ISOSpeedRatings: 3200}
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    return exif.tobytes()


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "avif", "heic", "bmp", "gif"])
def test_each_format_is_read_as_pillow_shows_it_whatever_its_name(suffix):
    Image.fromarray(NOISY).save(f"in.{suffix}")
    shown = np.array(Image.open(f"in.{suffix}").convert("RGB"))
    Path(f"in.{suffix}").rename("misnamed.jpg")
    assert psnr(read(Path("misnamed.jpg")).pages[0].pixels, shown) > 38


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_each_mode_is_read_as_pillow_shows_it(mode, suffix):
    Image.fromarray(np.dstack([NOISY, ALPHA])[..., : 3 + ("A" in mode)]).convert(mode).save(
        f"in.{suffix}"
    )
    shown = Image.open(f"in.{suffix}").convert({"1": "L", "P": "RGB"}.get(mode, mode))
    assert np.array_equal(read(Path(f"in.{suffix}")).pages[0].samples, shown)


@pytest.mark.parametrize("source", ["png", "jpg", "tif", "webp", "avif", "heic"])
@pytest.mark.parametrize("target", ["png", "jpg", "tif", "webp"])
def test_the_profile_and_exif_are_kept(source, target):
    Image.fromarray(NOISY[:32, :32]).save(f"in.{source}", icc_profile=PROFILE, exif=camera_exif())
    with Image.open(sp.denoise_file(f"in.{source}", f"out.{target}")) as out:
        exif = out.getexif()
        assert out.info["icc_profile"] == PROFILE
        assert exif[ExifTags.Base.Make] == "Maker"
        assert exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ISOSpeedRatings] == 3200
        assert exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] == "N"


def save_with_xmp(name, xmp):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", xmp.decode())
    Image.fromarray(NOISY[:16, :32]).save(name, xmp=xmp, pnginfo=chunks, tiffinfo={700: xmp})


@pytest.mark.parametrize("source", ["png", "jpg", "tif", "webp", "avif", "heic"])
@pytest.mark.parametrize("target", ["png", "jpg", "tif", "webp"])
def test_xmp_is_kept(source, target):
    xmp = '<x:xmpmeta><rdf:Description xmp:Rating="5" dc:rights="© José"/></x:xmpmeta>'.encode()
    save_with_xmp(f"in.{source}", xmp)
    with Image.open(sp.denoise_file(f"in.{source}", f"out.{target}")) as out:
        assert out.info["xmp"] == xmp


@pytest.mark.parametrize(
    "xmp", [b'<a tiff:Orientation="6"/>', b"<tiff:Orientation>6</tiff:Orientation>"]
)
def test_xmp_does_not_turn_the_result_a_second_time(xmp):
    save_with_xmp("in.jpg", xmp)
    with Image.open(sp.denoise_file("in.jpg")) as out:
        assert (out.size, out.info["xmp"]) == ((16, 32), xmp.replace(b"6", b"1"))


def test_xmp_that_is_too_long_for_jpeg_does_not_cost_the_photo():
    save_with_xmp("in.png", b"<a/>" * 20_000)
    with pytest.warns(UserWarning, match="XMP is too long"):
        assert Image.open(sp.denoise_file("in.png", "out.jpg")).size == (32, 16)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "avif", "heic"])
def test_the_result_is_upright(orientation, suffix):
    stored = Image.fromarray(CLEAN[:64, :96])
    stored.save(f"in.{suffix}", exif=camera_exif(orientation))
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    with Image.open(sp.denoise_file(f"in.{suffix}", "out.png", strength=0)) as out:
        assert out.getexif().get(ExifTags.Base.Orientation, 1) == 1
        assert psnr(np.array(out), np.array(ImageOps.exif_transpose(stored))) > 28


@pytest.mark.parametrize("target", ["png", "tif", "webp"])
def test_alpha_is_untouched_and_colour_is_denoised(target):
    Image.fromarray(np.dstack([NOISY, ALPHA])).save("in.png")
    out = np.array(Image.open(sp.denoise_file("in.png", f"out.{target}")))
    assert np.array_equal(out, np.dstack([sp.denoise(NOISY).image, ALPHA]))


@pytest.mark.parametrize("samples", [DEEP, DEEP[..., 0], np.dstack([DEEP, DEEP[::-1, :, 0]])])
def test_png_keeps_sixteen_bits(samples):
    imagecodecs.imwrite("in.png", np.ascontiguousarray(samples))
    out = imagecodecs.imread(sp.denoise_file("in.png", strength=0))
    assert out.dtype == np.uint16
    assert np.array_equal(out, samples)


def test_png_keeps_its_gamma_and_dpi():
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    Image.fromarray(NOISY).save("in.png", pnginfo=chunks, dpi=(300, 150))
    info = Image.open(sp.denoise_file("in.png")).info
    assert (info["gamma"], *info["dpi"]) == pytest.approx((1, 300, 150), rel=1e-3)


def test_a_wide_gamut_heic_keeps_its_colour_space():
    Image.fromarray(NOISY).save("in.heic", color_primaries=12, transfer_characteristics=13)
    assert b"cICP" + bytes([12, 13, 0, 1]) in sp.denoise_file("in.heic").read_bytes()[:100]


@pytest.mark.parametrize("kind", ["heic 10", "avif 10", "avif 12"])
def test_deep_heic_and_avif_keep_their_depth(kind):
    ramp = np.dstack([np.linspace(0, 0.2, 64 * 64).reshape(64, 64)] * 3)
    if kind == "heic 10":
        pillow_heif.from_bytes("RGB;16", (64, 64), np.uint16(ramp * 65535).tobytes()).save(
            "in", quality=-1
        )
    else:
        bits = int(kind[-2:])
        Path("in").write_bytes(
            imagecodecs.avif_encode(np.uint16(ramp * (2**bits - 1)), bitspersample=bits)
        )
    out = imagecodecs.imread(sp.denoise_file("in", strength=0))
    assert len(np.unique(out)) > 150
    assert np.abs(out / 65535 - ramp).max() < 0.004


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    "layout", [{}, {"tile": (32, 32), "compression": "lzw"}, {"byteorder": ">", "bigtiff": True}]
)
def test_tiff_keeps_its_type(dtype, layout):
    image = (NOISY[:48, :48, 0] // 2 - np.int16(60 * (dtype[0] != "u"))).astype(dtype)
    tifffile.imwrite("in.tif", image, **layout)
    out = tifffile.imread(sp.denoise_file("in.tif"))
    assert out.dtype == dtype
    assert np.array_equal(out, sp.denoise(image).image)


def test_a_planar_tiff_is_colour():
    tifffile.imwrite(
        "in.tif",
        np.moveaxis(NOISY, 2, 0),
        photometric="rgb",
        planarconfig="separate",
        metadata=None,
    )
    out = tifffile.imread(sp.denoise_file("in.tif"))
    assert np.array_equal(out, sp.denoise(NOISY).image)


@pytest.mark.parametrize("options", [{}, {"truncate": True}, {"byteorder": ">"}])
def test_an_imagej_stack_keeps_its_axes_and_pixel_size(options):
    stack = np.stack([STACK, STACK // 2])[..., :40, :40]
    notes = {"axes": "TZYX", "spacing": 0.5, "unit": "um", "Info": "lens 63x"}
    tifffile.imwrite("in.tif", stack, imagej=True, resolution=(8, 8), metadata=notes, **options)
    with tifffile.TiffFile(sp.denoise_file("in.tif")) as out:
        assert out.series[0].axes == "TZYX"
        assert (
            out.imagej_metadata.items()
            >= {"spacing": 0.5, "unit": "um", "Info": "lens 63x"}.items()
        )
        assert out.pages[0].resolution == (8, 8)
        assert np.array_equal(out.asarray()[1, 2], sp.denoise(stack[1, 2]).image)


def test_an_imagej_palette_is_kept_and_its_intensities_denoised():
    green = np.uint16([np.zeros(256), np.arange(256) * 257, np.zeros(256)])
    tifffile.imwrite("in.tif", NOISY[..., 0], imagej=True, colormap=green)
    with tifffile.TiffFile(sp.denoise_file("in.tif")) as out:
        assert np.array_equal(out.pages[0].colormap, green)
        assert np.array_equal(out.asarray(), sp.denoise(NOISY[..., 0]).image)


def test_an_ome_stack_keeps_its_axes_and_pixel_size_and_points_to_itself():
    notes = {"axes": "ZYX", "PhysicalSizeX": 0.2, "PhysicalSizeXUnit": "µm"}
    tifffile.imwrite("cells.ome.tif", STACK, photometric="minisblack", metadata=notes)
    uuid = '<UUID FileName="cells.ome.tif">urn:uuid:1</UUID>'
    named = f'<TiffData IFD="0" PlaneCount="3">{uuid}</TiffData>'
    xml = tifffile.tiffcomment("cells.ome.tif").replace('<TiffData IFD="0" PlaneCount="3"/>', named)
    assert named in xml
    tifffile.tiffcomment("cells.ome.tif", xml.encode())
    target = sp.denoise_file("cells.ome.tif", std="std.tif")
    assert target.name == "cells_denoised.ome.tif"
    with tifffile.TiffFile(target) as out:
        assert (out.series[0].kind, out.series[0].axes) == ("ome", "ZYX")
        assert 'PhysicalSizeX="0.2" PhysicalSizeXUnit="µm"' in out.ome_metadata
        assert np.array_equal(out.asarray()[2], sp.denoise(STACK[2]).image)
    assert np.array_equal(tifffile.imread("std.tif")[2], sp.denoise(STACK[2]).std)


def test_pages_of_different_kinds_are_all_kept_and_previews_are_not():
    with tifffile.TiffWriter("in.tif") as tiff:
        tiff.write(NOISY)
        tiff.write(NOISY[::4, ::4], subfiletype=1)
        tiff.write(STACK[0, :50])
    with tifffile.TiffFile(sp.denoise_file("in.tif")) as out:
        assert [(p.shape, p.dtype) for p in out.pages] == [(NOISY.shape, "u1"), ((50, 160), "u2")]


@pytest.mark.parametrize("target", [None, "out.jpg", "out.png"])
def test_cmyk_looks_the_same_afterwards(target):
    Image.fromarray(NOISY).convert("CMYK").save("in.jpg", quality=98)
    with Image.open(sp.denoise_file("in.jpg", target)) as out:
        assert out.mode == ("RGB" if target == "out.png" else "CMYK")
        assert psnr(np.array(out.convert("RGB")), CLEAN) > psnr(NOISY, CLEAN) + 4


def test_premultiplied_colour_is_freed_for_png():
    tifffile.imwrite(
        "in.tif", np.full((8, 8, 4), (50, 20, 0, 51), np.uint8), extrasamples=["assocalpha"]
    )
    assert Image.open(sp.denoise_file("in.tif", "out.png")).getpixel((0, 0)) == (250, 100, 0, 51)


def test_an_mpo_gives_its_main_picture():
    Image.fromarray(CLEAN).save(
        "in.mpo", save_all=True, append_images=[Image.new("RGB", (160, 128))]
    )
    assert psnr(np.array(Image.open(sp.denoise_file("in.mpo"))), CLEAN) > 30


def test_deep_data_keep_their_brightness_in_a_jpeg():
    tifffile.imwrite("in.tif", np.float32(NOISY / 255), photometric="rgb")
    assert psnr(np.array(Image.open(sp.denoise_file("in.tif", "out.jpg"))), CLEAN) > 28


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "avif"])
def test_an_animation_is_refused(suffix):
    Image.fromarray(NOISY).save(
        f"in.{suffix}", save_all=True, append_images=[Image.fromarray(CLEAN)]
    )
    with pytest.raises(ValueError, match=rf"in\.{suffix}: it is an animation"):
        sp.denoise_file(f"in.{suffix}")


@pytest.mark.parametrize(
    ("samples", "photometric", "target", "cause"),
    [
        (STACK, "minisblack", "out.png", r"one page, not 3; use \.tif"),
        (np.dstack([NOISY, ALPHA]), "rgb", "out.jpg", r"no transparency; use \.tif"),
        (np.float32(NOISY), "rgb", "out.png", r"range of float32 values; use \.tif"),
        (np.zeros((1, 20000), np.uint8), "minisblack", "out.webp", "at most 16383"),
        (STACK[0], "minisblack", "out.jpg", "almost black"),
        (NOISY, "rgb", "in.tif/out.png", r"in\.tif is a file, not a folder"),
        (NOISY, "rgb", "out.bmp", r"must end in \.png"),
    ],
)
def test_a_target_that_would_lose_something_is_refused(samples, photometric, target, cause):
    tifffile.imwrite("in.tif", samples, photometric=photometric)
    with pytest.raises(ValueError, match=cause):
        sp.denoise_file("in.tif", target)
    assert not Path(target).exists()


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "avif", "heic", "bmp", "gif"])
def test_a_file_cut_short_is_refused_by_name(suffix):
    path = Path(f"in.{suffix}")
    Image.fromarray(NOISY).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(
        ValueError, match=rf"^cannot read in\.{suffix}: it is (cut short|not a PNG)"
    ):
        sp.denoise_file(path)


@pytest.mark.parametrize("side", [16_001, 100_000])
def test_the_limit_is_checked_from_the_header(side):
    with Path("huge.png").open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        PngImagePlugin.putchunk(file, b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
        PngImagePlugin.putchunk(file, b"IDAT", zlib.compress(b""))
    with pytest.raises(ValueError, match=f"it has {side**2:,} pixels, and the limit is 256 MP"):
        sp.denoise_file("huge.png")


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("IM0001", bytes(128) + b"DICM"),
        ("ct.dcm", b"II*\0" + bytes(124) + b"DICM"),
        ("brain.nii.gz", zlib.compress(bytes(348), wbits=31)),
        ("sky.fits", b"SIMPLE  =                    T"),
        ("photo.CR2", imagecodecs.tiff_encode(np.array(NOISY[:8, :8]))),
    ],
    ids=["dicom", "dicom with a TIFF header", "nifti", "fits", "raw with a preview"],
)
def test_the_refusal_of_another_format_points_to_its_page(name, start):
    Path(name).write_bytes(start + bytes(100))
    with pytest.raises(ValueError, match=r"see docs/[\w-]+\.md$") as refusal:
        sp.denoise_file(name)
    assert (Path(__file__).parents[1] / str(refusal.value).split()[-1]).is_file()


def test_the_limit_counts_every_page():
    tifffile.imwrite("in.tif", STACK, photometric="minisblack")
    assert len(read(Path("in.tif"), STACK.size).pages) == 3
    with pytest.raises(ValueError, match="limit"):
        read(Path("in.tif"), STACK.size - 1)


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {"compression": "lzw"}])
def test_a_stack_cut_short_is_refused(options):
    tifffile.imwrite("in.tif", np.tile(STACK, (3, 1, 1)), **options)
    Path("in.tif").write_bytes(Path("in.tif").read_bytes()[:-100_000])
    with pytest.raises(ValueError, match="cut short"):
        sp.denoise_file("in.tif")


@pytest.mark.parametrize("target", ["png", "tif"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_accented_and_mistyped_exif_costs_nothing_else(target, orientation):
    exif = Image.Exif()
    exif.load(camera_exif(orientation))
    exif[ExifTags.Base.Copyright] = "© José".encode()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 3: "E"}
    # Text where the altitude's sign should be a byte.
    raw = exif.tobytes().replace(struct.pack(">HHI", 3, 2, 2), struct.pack(">HHI", 5, 2, 2))
    assert raw != exif.tobytes()
    Image.fromarray(NOISY).save("in.jpg", exif=raw)
    out = sp.denoise_file("in.jpg", f"out.{target}")
    assert "© José".encode() in out.read_bytes()
    assert Image.open(out).getexif().get_ifd(ExifTags.IFD.GPSInfo)[1] == "N"


@pytest.mark.parametrize("target", ["png", "tif", "jpg"])
def test_garbage_for_exif_does_not_cost_the_photo(target):
    Image.fromarray(NOISY).save("in.png", exif=b"Exif\0\0" + bytes(40))
    assert psnr(read(sp.denoise_file("in.png", f"out.{target}")).pages[0].pixels, CLEAN) > 28


def test_a_large_profile_is_kept_and_one_for_other_colours_is_not():
    Image.fromarray(NOISY).save("in.png", icc_profile=PROFILE + bytes(2_000_000))
    assert len(read(sp.denoise_file("in.png")).pages[0].icc) > 2_000_000
    Image.fromarray(NOISY).convert("CMYK").save("inks.jpg", icc_profile=PROFILE)
    assert read(sp.denoise_file("inks.jpg", "out.png")).pages[0].icc is None


def test_min_is_white_keeps_its_values_in_tiff_and_its_look_in_png():
    tifffile.imwrite("in.tif", STACK[0], photometric="miniswhite")
    with tifffile.TiffFile(sp.denoise_file("in.tif", strength=0)) as out:
        assert out.pages[0].photometric == tifffile.PHOTOMETRIC.MINISWHITE
        assert np.array_equal(out.asarray(), STACK[0])
    shown = imagecodecs.imread(sp.denoise_file("in.tif", "out.png", strength=0))
    assert np.array_equal(shown, 65535 - STACK[0])


def test_a_sixteen_bit_palette_keeps_its_values():
    tifffile.imwrite("in.tif", STACK[0], colormap=np.uint16([range(65536)] * 3))
    assert np.array_equal(tifffile.imread(sp.denoise_file("in.tif", strength=0)), STACK[0])


@pytest.mark.parametrize("name", ["in.tif", "in.ome.tif"])
def test_every_series_keeps_its_shape_also_in_the_std(name):
    series = [np.stack([STACK, STACK // 2]), STACK, STACK[:2] // 3]
    with tifffile.TiffWriter(name) as tiff:
        tiff.write(series[0], photometric="minisblack")
        tiff.write(
            series[1], photometric="rgb", planarconfig="separate", subfiletype=int("ome" in name)
        )
        tiff.write(series[2], photometric="minisblack")
    target = sp.denoise_file(name, std="std.tif", strength=0)
    for index, pixels in enumerate(series):
        assert np.array_equal(tifffile.imread(target, series=index), pixels)
        assert tifffile.imread("std.tif", series=index).shape == pixels.shape


def test_alpha_is_found_among_other_extra_channels():
    tifffile.imwrite(
        "in.tif", np.dstack([NOISY, ALPHA, NOISY[..., 0]]), photometric="rgb", extrasamples=[2, 0]
    )
    with tifffile.TiffFile(sp.denoise_file("in.tif")) as out:
        assert out.pages[0].extrasamples == (2, 0)
        assert np.array_equal(out.asarray()[..., 3], ALPHA)
