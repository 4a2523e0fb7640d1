"""Every notebook, and every Python sample in the docs, runs."""

import re
import runpy
from pathlib import Path

import pytest
from conftest import NOISY
from PIL import Image

ROOT = Path(__file__).parents[1]
SAMPLES = {
    page.name: "\n".join(code)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if (code := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", SAMPLES)
def test_the_samples_on_a_page_run_in_order(page, folder):
    Image.fromarray(NOISY).save("photo.jpg")
    exec(SAMPLES[page], {"__name__": "sample"})


@pytest.mark.parametrize(
    "notebook", sorted(ROOT.glob("notebooks/*.py")), ids=lambda path: path.stem
)
def test_a_notebook_runs(notebook, folder, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    runpy.run_path(str(notebook))
