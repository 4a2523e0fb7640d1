"""What a reader takes away: the package as a wheel, and notebooks that install it."""

import copy
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
from nbformat import NotebookNode

SOURCES = ["scoreprior", "demo", "notebooks"], ["pyproject.toml", "README.md", "LICENSE"]
COLAB = "https://colab.research.google.com/github/{}/blob/gh-pages/course/{}.ipynb"


def wheel(root: Path) -> tuple[str, bytes]:
    """Its name and content. It is built from a copy, where no stale module can get in."""
    folders, files = SOURCES
    with tempfile.TemporaryDirectory() as scratch:
        for name in folders:
            shutil.copytree(root / name, Path(scratch, name))
        for name in files:
            shutil.copy(root / name, scratch)
        pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation"]
        subprocess.run([*pip, "."], cwd=scratch, check=True)
        (built,) = Path(scratch).glob("*.whl")
        return built.name, built.read_bytes()


def offer(stem: str, wheel: str, site: str | None, repository: str | None) -> str:
    """The line of links under a page's title. Colab opens notebooks from GitHub alone."""
    links = [f"[Download the notebook]({stem}.ipynb){{ download }}"]
    if not site:
        return f"{links[0]}, and put [the package]({wheel}) beside it."
    if github := re.fullmatch(r"https://github\.com/(.+?)/?", repository or ""):
        links.insert(0, f"[Open in Colab]({COLAB.format(github[1], stem)})")
    return " · ".join([*links, f"[The package that it installs]({wheel})"])


def standalone(notebook: NotebookNode, wheel: str, site: str | None) -> str:
    """The .ipynb, with a cell that installs the package, and links that work outside the clone."""
    notebook, folder = copy.deepcopy(notebook), f"{site.rstrip('/')}/course/" if site else ""
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            suffix = "html" if site else "ipynb"
            cell.source = re.sub(r"\]\((\d\d_\w+)\.py", rf"]({folder}\1.{suffix}", cell.source)
    diffusion = any("from diffusers" in cell.source for cell in notebook.cells)
    settings = {"WHEEL": wheel, "SITE": folder, "NEEDS": ["matplotlib"] + ["diffusers"] * diffusion}
    install = Path(__file__).with_name("install_cell.py").read_text("utf-8").rstrip()
    for name, value in settings.items():
        install = re.sub(rf"(?m)^{name} = .*?(?=  #)", f"{name} = {value!r}", install)
    notebook.cells.insert(1, nbformat.v4.new_code_cell(install))
    return nbformat.writes(notebook)
