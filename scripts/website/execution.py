"""Run a notebook and the solution of its coding exercise, and keep the outputs for next time."""

import hashlib
import json
import logging
import os
import re
import tempfile
import time
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

FIGURE = re.compile(r"^# Figure: (.*(?:\n# .*)*)\n", re.MULTILINE)
"""The comment that describes a figure to those who cannot see it."""

log = logging.getLogger("mkdocs.notebooks")


def executed(path: Path, root: Path) -> NotebookNode:
    """The notebook with its outputs. It runs only if its code or the package has changed."""
    notebook = jupytext.read(path)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    code = [*(FIGURE.sub("", cell.source) for cell in cells), _solved_exercise(notebook)]
    inputs = {"code": code, "package": _digest(root / "scoreprior")}
    cache = root / "build" / "notebooks" / f"{path.stem}.json"
    kept = json.loads(cache.read_text("utf-8")) if cache.exists() else {}
    if kept.get("inputs") != inputs:
        start = time.perf_counter()
        *outputs, verdict = _run(code)
        log.info("Ran %s in %.0f s", path.name, time.perf_counter() - start)
        if [out.get("text") for out in verdict] != ["Right.\n"]:
            raise ValueError(f"{path.name}: the exercise's own solution gives {verdict}")
        kept = {"inputs": inputs, "outputs": outputs}
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_text(json.dumps(kept), "utf-8")
    for cell, outputs in zip(cells, kept["outputs"], strict=True):
        cell.outputs = nbformat.from_dict(outputs)
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec}
    return notebook


def _solved_exercise(notebook: NotebookNode) -> str:
    """The exercise's cell, with the solution that follows it in place of the empty function."""
    (index,) = (i for i, cell in enumerate(notebook.cells) if "\ncourse.check(" in cell.source)
    check = notebook.cells[index].source.split("\n\n\n", 1)[1]
    solution = notebook.cells[index + 1].source.split("```python\n")[1].split("```")[0]
    return solution + check


def _digest(package: Path) -> str:
    paths = sorted(path for path in package.rglob("*.*") if path.suffix != ".pyc")
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _run(code: list[str]) -> list[list[NotebookNode]]:
    """Each cell's outputs, less the warnings, which name this computer's folders."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in code])
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(
            notebook, timeout=600, coalesce_streams=True, resources={"metadata": {"path": folder}}
        )
        client.execute(env=os.environ | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"})
    return [[out for out in cell.outputs if out.get("name") != "stderr"] for cell in notebook.cells]
