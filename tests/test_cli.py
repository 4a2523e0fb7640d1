"""The command line."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from conftest import CLEAN, KERNEL, NOISY, psnr
from PIL import Image

import scoreprior as sp
from scoreprior.cli import main
from scoreprior.io import files

pytestmark = pytest.mark.usefixtures("folder")


def save(name, pixels=NOISY):
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(name)


def listing(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def test_one_file_goes_beside_itself_with_its_std(capsys):
    save("été 1.png")
    assert main(["denoise", "été 1.png", "--std"]) == 0
    assert capsys.readouterr().out == "été 1_denoised.png\n"
    expected = sp.denoise(NOISY)
    assert np.array_equal(Image.open("été 1_denoised.png"), expected.image)
    assert np.array_equal(tifffile.imread("été 1_denoised_std.tif"), expected.std)


def test_a_file_that_is_no_image_gets_one_line_without_waiting_for_torch():
    Path("notes.png").write_text("not an image")
    code = "import sys; from scoreprior.cli import main; print(main(), 'torch' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, "denoise", "notes.png"], capture_output=True, text=True
    )
    assert done.stdout.split() == ["1", "False"]
    assert done.stderr.startswith("scoreprior: cannot read notes.png: it is not a PNG")
    assert done.stderr.count("\n") == 1


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "scoreprior", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "denoise" in done.stdout
    assert not any(name in done.stderr for name in ("torch", "numpy", "gradio"))


def test_a_batch_carries_on_past_bad_files_and_lists_them(capsys):
    save("in/b.png")
    Path("in/a.jpg").touch()
    Path("in/notes.txt").touch()
    tifffile.imwrite("in/c.tif", np.full((8, 8), np.inf))
    assert main(["denoise", "in", "missing.png", "-o", "out"]) == 1
    assert listing("out") == ["b_denoised.png"]
    first, second, third = capsys.readouterr().err.splitlines()
    assert (
        "a.jpg" in first
        and "c.tif: the image contains infinity" in second
        and "missing.png" in third
    )


def test_inputs_that_share_a_name_get_their_own_outputs():
    names = ["one/a.bmp", "one/a.png", "two/A.png"]
    for level, name in enumerate(names):
        save(name, np.full((4, 4), level, np.uint8))
    assert main(["denoise", *names, "one/a.png", "-o", "out", "--overwrite"]) == 0
    assert sorted(Image.open(path).getpixel((0, 0)) for path in Path("out").iterdir()) == [0, 1, 2]


def test_nothing_is_overwritten_unless_asked(capsys):
    save("a.png")
    Path("a_denoised.png").write_text("precious")
    assert main(["denoise", "a.png"]) == main(["denoise", "a.png", "-o", "a.png"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert Path("a_denoised.png").read_text() == "precious"
    assert np.array_equal(Image.open("a.png"), NOISY)
    assert main(["denoise", ".", "--overwrite"]) == 0
    assert listing() == ["a.png", "a_denoised.png"]
    assert np.array_equal(Image.open("a_denoised.png"), sp.denoise(NOISY).image)


def test_many_inputs_cannot_go_to_one_file(capsys):
    save("a.png")
    save("b.png")
    assert main(["denoise", ".", "-o", "out.png"]) == 1
    assert "give -o a folder" in capsys.readouterr().err


def test_an_unknown_suffix_is_refused_rather_than_made_a_folder(capsys):
    save("a.png")
    assert main(["denoise", "a.png", "-o", "out.jxl"]) == 1
    assert "must end in .png" in capsys.readouterr().err


def test_an_interrupt_leaves_no_partial_file(monkeypatch):
    def interrupted(picture, path, name):
        path.write_text("half")
        if name == "TIFF":
            raise KeyboardInterrupt

    save("a.png")
    monkeypatch.setattr(files, "write", interrupted)
    assert main(["denoise", "a.png", "--std"]) == 130
    assert listing() == ["a.png"]


def test_evaluate_reports_each_pair_and_the_mean(capsys):
    for name, pixels in {
        "a_noisy": NOISY,
        "a_clean": CLEAN,
        "b_noisy": NOISY[..., 0],
        "b_clean": CLEAN[..., 0],
    }.items():
        save(f"{name}.png", pixels)
    assert main(["evaluate", "."]) == 0
    a, b, mean = (
        np.array(line.split()[:3], float) for line in capsys.readouterr().out.splitlines()[1:]
    )
    assert a[:2] == pytest.approx(
        [psnr(NOISY, CLEAN), psnr(sp.denoise(NOISY).image, CLEAN)], abs=0.01
    )
    assert 0.8 < a[2] < 1
    assert mean == pytest.approx((a + b) / 2, abs=0.01)


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["a_noisy"], "no partner"), (["a"], "no pairs"), (["a_noisy", "a_clean"], "differ in size")],
)
def test_evaluate_names_what_is_wrong_with_a_folder(names, cause, capsys):
    for cut, name in enumerate(names):
        save(f"{name}.png", NOISY[cut:])
    assert main(["evaluate", "."]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("gaussian:2e+1", sp.Gaussian(20)),
        ("Gaussian:25, 0.1 + filter", sp.Gaussian(25, 0.1, KERNEL)),
        ("rayleigh:0.3+filter:.2,.6,.2", sp.Filtered(sp.Rayleigh(0.3), [[0.2, 0.6, 0.2]])),
        ("gamma:26+gaussian:10", sp.PlusGaussian(sp.Gamma(26), 10)),
        (
            "poisson:0.2+filter+gaussian:10",
            sp.PlusGaussian(sp.Filtered(sp.Poisson(0.2), KERNEL), 10),
        ),
    ],
)
def test_noise_is_spelt_as_the_help_says(text, model):
    save("a.png")
    assert main(["denoise", "a.png", "--noise", text]) == 0
    assert np.array_equal(Image.open("a_denoised.png"), sp.denoise(NOISY, noise=model).image)


@pytest.mark.parametrize(
    "text", ["25", "gamma", "gamma:x", "gamma:-1", "filter", "gamma:2+poisson:1"]
)
def test_misspelt_noise_is_refused(text, capsys):
    assert main(["denoise", "a.png", "--noise", text]) == 1
    assert f"cannot use the noise '{text}'" in capsys.readouterr().err


def test_a_namesake_added_later_does_not_take_over_a_result():
    save("a.png")
    assert main(["denoise", "."]) == 0
    save("a.jpg", CLEAN)
    assert main(["denoise", "a.jpg", "--overwrite"]) == 0
    assert listing() == ["a.jpg", "a.png", "a_denoised.png", "a_jpg_denoised.png"]


def test_a_slash_makes_a_folder_and_the_std_spares_the_input():
    save("c_std.tif")
    assert main(["denoise", "c_std.tif", "-o", "results.new/"]) == 0
    assert listing("results.new") == ["c_std_denoised.tif"]
    assert main(["denoise", "c_std.tif", "-o", "c.tif", "--std", "--overwrite"]) == 1
    assert np.array_equal(Image.open("c_std.tif"), NOISY)
