"""Whole folders: what is skipped, what is paired, and what a second run does."""

import io
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from conftest import CLEAN, NOISY, psnr
from PIL import Image

from scoreprior.cli import denoise as command
from scoreprior.cli import main
from scoreprior.cli.evaluate import find_pairs

pytestmark = pytest.mark.usefixtures("folder")


def save(*names, pixels=NOISY):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels[:16, :16]).save(name)


def touch(*names):
    for name in names:
        Path(name).touch()


def test_a_folder_run_names_the_images_that_it_cannot_read(capsys):
    save("a.png", "b.ppm")
    touch("c.jxl", "notes.txt", ".hidden.NEF", *(f"{number}.NEF" for number in range(5)))
    assert main(["denoise", "."]) == 0
    *skipped, advice = capsys.readouterr().err.splitlines()
    assert advice.endswith("camera raw, see docs/other-formats.md")
    assert skipped == [
        f"scoreprior: skipped {names} in .: not named as a format that is read"
        for names in ("c.jxl", "0.NEF, 1.NEF, 2.NEF and 2 more", "b.ppm")
    ]


def test_a_folder_of_raw_files_alone_fails_and_names_them(capsys):
    touch("a.CR3")
    assert main(["denoise", "."]) == 1
    assert "skipped a.CR3" in capsys.readouterr().err


@pytest.mark.parametrize("options", [[], ["--noise", "gaussian:20"]], ids=["prior", "score"])
def test_training_names_the_images_that_it_cannot_read(options, capsys):
    Image.fromarray(NOISY).save("a.png")
    save("more/b.ppm", ".cache/too_small.png")
    touch("c.NEF", "notes.txt", ".cache/index")
    assert main(["train", ".", "-o", "mine", "--steps", "1", "--batch", "1", *options]) == 0
    notes = [line for line in capsys.readouterr().err.splitlines() if "scoreprior: " in line]
    assert notes[:-1] == [
        f"scoreprior: skipped {name} in .: not named as a format that is read"
        for name in ("c.NEF", Path("more/b.ppm"))
    ]
    assert notes[-1].endswith("see docs/other-formats.md")


def test_a_number_marks_a_result_only_beside_those_before_it(capsys):
    originals = ["f_denoised_01", "scan_denoised_2019", "scan_denoised_2020"]
    save(*(f"{name}.png" for name in originals), "scan_denoised.png")
    save("scan_denoised_2.tif", "scan_denoised_2_std.tif")
    assert main(["denoise", "."]) == 0
    out, err = capsys.readouterr()
    assert out.split() == [f"{name}_denoised.png" for name in originals]
    assert "skipped scan_denoised.png in .: named as a result" in err


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(
    "options",
    [[], ["-o", "out", "--std"], ["--noise", "gaussian:20+filter"]],
)
def test_a_run_that_was_stopped_carries_on(suffix, options, monkeypatch, capsys):
    calls, denoise_picture = [], command.denoise_picture

    def stopped_at_the_second(picture, **options):
        calls.append(picture)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return denoise_picture(picture, **options)

    monkeypatch.setattr(command, "denoise_picture", stopped_at_the_second)
    save(f"a.{suffix}", f"b.{suffix}")
    assert main(["denoise", ".", *options]) == 130
    capsys.readouterr()
    assert main(["denoise", ".", *options]) == 0
    out, err = capsys.readouterr()
    assert [Path(line).exists() for line in out.split()] == [True, True]
    assert "1 of 2 already done" in err
    assert len(calls) == 3
    assert main(["denoise", ".", *options, "--overwrite"]) == 0
    assert len(calls) == 5


@pytest.mark.parametrize(
    "change",
    [["--strength", "0.5"], ["--noise", "gaussian:5"], ["--method", "scoredvi"], ["--std"]],
)
def test_a_result_of_other_options_is_not_taken_for_done(change, capsys):
    save("a.png")
    assert main(["denoise", "."]) == 0
    assert main(["denoise", ".", *change]) == 1
    assert "a_denoised.png exists" in capsys.readouterr().err


def test_a_repeated_wildcard_does_not_denoise_the_results(capsys):
    save("a.tif")
    for _ in range(2):
        assert main(["denoise", *map(str, Path().glob("*.tif")), "--std"]) == 0
    assert len(list(Path().iterdir())) == 3
    assert "skipped a_denoised.tif: it is a result" in capsys.readouterr().err
    assert main(["denoise", "a_denoised.tif"]) == 0
    assert Path("a_denoised_denoised.tif").exists()


def test_wildcards_that_the_shell_left_are_expanded(capsys):
    save("in [1]/a.png", "in [1]/b.png", "in [1]/.hidden.png", "in [1]/c.tif")
    assert main(["denoise", str(Path("in [1]/*.png").absolute()), "?.jpg", "-o", "out"]) == 1
    out, err = capsys.readouterr()
    assert [Path(line).name for line in out.split()] == ["a_denoised.png", "b_denoised.png"]
    assert err.startswith("scoreprior: cannot read ?.jpg")


def test_a_letter_that_the_output_cannot_encode_stops_nothing(monkeypatch):
    save("λ_noisy.png", "λ_clean.png", "é.png")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert main(["denoise", "λ_noisy.png", "é.png"]) == main(["evaluate", "."]) == 0
    assert written.getvalue().split()[:2] == [rb"\u03bb_noisy_denoised.png", b"\xe9_denoised.png"]


def test_a_file_is_denoised_while_the_next_is_read_and_the_last_is_written(monkeypatch):
    together = threading.Barrier(3, timeout=60)

    def meeting_at(call, function):
        calls = []

        def wrapped(*arguments, **options):
            calls.append(arguments)
            if len(calls) == call:
                together.wait()
            return function(*arguments, **options)

        return wrapped

    for name, call in {"save_all": 1, "denoise_picture": 2, "read": 3}.items():
        monkeypatch.setattr(command, name, meeting_at(call, getattr(command, name)))
    for level in range(4):
        save(f"{level}.png", pixels=np.full((4, 4), level, np.uint8))
    assert main(["denoise", "."]) == 0
    assert [Image.open(f"{n}_denoised.png").getpixel((0, 0)) for n in range(4)] == [0, 1, 2, 3]


def test_each_result_that_cannot_be_written_is_named(capsys):
    save("a.png", "b.png", "c.png")
    Path("a_denoised.png").mkdir()
    Path("c_denoised.png").mkdir()
    assert main(["denoise", ".", "--overwrite"]) == 1
    out, err = capsys.readouterr()
    assert out == "b_denoised.png\n"
    assert [line.split(": ")[2] for line in err.splitlines()] == [
        f"cannot write {name}_denoised.png" for name in "ac"
    ]
    assert "partial" not in err


def test_the_result_of_a_namesake_is_not_taken_for_done(capsys):
    save("monday/a.png")
    save("tuesday/a.png", pixels=CLEAN)
    assert main(["denoise", "monday", "-o", "out"]) == 0
    assert main(["denoise", "tuesday", "-o", "out"]) == 1
    assert "a_denoised.png exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("noisy", "clean"),
    [
        ("noisy/a.png", "clean/a.tif"),
        ("Noisy/a.png", "GT/a.png"),
        ("noisy/a_noisy.png", "ground_truth/a.png"),
        ("NOISY/01_NOISY_SRGB.png", "GT/01_GT_SRGB.png"),
    ],
)
@pytest.mark.filterwarnings("ignore:skipped a_denoised.png")
def test_evaluate_takes_a_noisy_folder_beside_a_clean_one(noisy, clean, capsys):
    save(noisy, Path(noisy).with_name("a_denoised.png"), "overview.png")
    save(clean, pixels=CLEAN)
    assert find_pairs(Path()) == {"01_SRGB" if "01" in noisy else "a": (Path(noisy), Path(clean))}
    assert main(["evaluate", "."]) == 0
    before = float(capsys.readouterr().out.splitlines()[1].split()[0])
    assert np.isclose(before, psnr(NOISY[:16, :16], CLEAN[:16, :16]), atol=0.01)


def test_pairs_in_the_folder_itself_come_before_its_subfolders():
    save("a_noisy.png", "a_clean.png", "noisy/b.png", "clean/b.png")
    assert list(find_pairs(Path())) == ["a"]


def test_a_file_without_a_partner_in_the_other_folder_is_named():
    save("noisy/a.png", "noisy/b.png", "GT/a.png", "GT/c.png")
    with pytest.raises(ValueError, match=r"b\.png has no partner, nor have 1 more"):
        find_pairs(Path())


def test_evaluate_names_the_files_that_it_leaves_out(capsys):
    save("a_noisy.png", "a_clean.png", "b_real.png", "b_mean.png", "c_noisy.ppm", "c_clean.ppm")
    assert main(["evaluate", "."]) == 0
    out, err = capsys.readouterr()
    assert [line.split()[4] for line in out.splitlines()[1:]] == ["a", "mean"]
    assert "skipped b_mean.png, b_real.png" in err and "skipped c_clean.ppm, c_noisy.ppm" in err
