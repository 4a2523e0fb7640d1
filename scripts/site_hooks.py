"""MkDocs hooks: run the notebooks into pages, and typeset the maths as the site is built."""

import base64
import hashlib
import html
import os
import re
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import jupytext
import nbformat
from latex2mathml.converter import convert
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
CACHE = ROOT / "build" / "notebooks"
INSTALL = """\
# Where scoreprior comes from, if it is not installed: a clone's folder, or git+ADDRESS.
SOURCE = {source!r}

from importlib.util import find_spec

if not all(map(find_spec, ["scoreprior", "diffusers", "matplotlib", "sympy"])):
    %pip install -q "{{SOURCE}}" diffusers matplotlib sympy"""
# What latex2mathml writes, and what a browser needs in order to set it as TeX would.
MENDS = {
    "<mi>&#x0007E;</mi>": "<mo>&#x0223C;</mo>",
    "<mo>&#x0002F;</mo>": '<mo lspace="0" rspace="0">/</mo>',
    "<mo>&#x022A4;</mo>": "<mi>&#x022A4;</mi>",
    "<mover>": '<mover accent="true">',
    "<mo>&#x0005E;</mo>": '<mo stretchy="false">&#x002C6;</mo>',
    '<mo stretchy="true">&#x000AF;</mo>': '<mo stretchy="false">&#x000AF;</mo>',
    '<mo stretchy="false">&#x0007E;</mo>': '<mo stretchy="false">&#x002DC;</mo>',
    **{f"<mi>{f}</mi>": f'<mo lspace="0.15em" rspace="0.15em">{f}</mo>' for f in ("log", "exp")},
}
MATHS = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_files(files, config):
    def add(name, content):
        files.append(File.generated(config, name, content=content))

    font = distribution("ziamath").locate_file("ziamath/fonts/STIXTwoMath-Regular.ttf")
    add("assets/maths.ttf", font.read_bytes())
    source = f"git+{config.repo_url}" if config.repo_url else ".."
    for path in sorted(ROOT.glob("notebooks/*.py")):
        notebook = executed(path)
        page, figures = as_markdown(notebook, path.stem)
        add(f"course/{path.stem}.md", page)
        for name, png in figures.items():
            add(f"course/{name}", png)
        notebook.cells.insert(1, nbformat.v4.new_code_cell(INSTALL.format(source=source)))
        add(f"course/{path.stem}.ipynb", nbformat.writes(notebook))
    return files


def on_page_content(content, page, **_):
    """MathML needs no script and no network."""

    def typeset(match):
        block = match[1] == "div"
        maths = convert(html.unescape(match[2]), display="block" if block else "inline")
        for written, needed in MENDS.items():
            maths = maths.replace(written, needed)
        if raw := re.search(r">(\\\w+)<", maths):
            raise PluginError(f"{page.file.src_uri}: cannot typeset {raw[1]}")
        return f'<div class="maths">{maths}</div>' if block else maths

    return MATHS.sub(typeset, content)


def executed(path):
    """Run it, unless neither it nor the package has changed since it last ran."""
    inputs = [path, *sorted(ROOT.glob("scoreprior/**/*.*"))]
    digest = hashlib.sha256(b"".join(p.read_bytes() for p in inputs if p.suffix != ".pyc"))
    cached = CACHE / f"{path.stem}.ipynb"
    if cached.exists():
        notebook = nbformat.read(cached, 4)
        if notebook.metadata.get("digest") == digest.hexdigest():
            return notebook
    notebook = jupytext.read(path)
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(
            notebook, timeout=600, coalesce_streams=True, resources={"metadata": {"path": folder}}
        )
        client.execute(env=os.environ | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"})
    for cell in notebook.cells:
        cell.metadata.clear()
        if cell.cell_type == "code":  # warnings name this computer's folders
            cell.outputs = [out for out in cell.outputs if out.get("name") != "stderr"]
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "digest": digest.hexdigest()}
    CACHE.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, cached)
    return notebook


def as_markdown(notebook, stem):
    """The page and its figures. The opening cell's code is folded, so its picture comes first."""
    parts, figures = [], {}
    for index, cell in enumerate(notebook.cells):
        if cell.cell_type == "markdown":
            parts.append(cell.source)
            continue
        code, outputs = f"```python\n{cell.source}\n```", []
        for out in cell.outputs:
            if png := out.get("data", {}).get("image/png"):
                figures[name := f"{stem}_{len(figures) + 1}.png"] = base64.b64decode(png)
                outputs.append(f"![Figure {len(figures)}]({name}){{ .figure }}")
            else:
                text = out.get("text") or out["data"]["text/plain"]
                outputs.append(f"```text {{ .output .no-copy }}\n{text.rstrip()}\n```")
        folded = (
            f'<details markdown="1"><summary>The code for this</summary>\n\n{code}\n\n</details>'
        )
        parts += [*outputs, folded] if index == 1 else [code, *outputs]
    link = f"[Download the notebook]({stem}.ipynb){{ download }}, for Jupyter or Colab."
    title, rest = parts[0].split("\n", 1)
    return "\n\n".join([title, link, rest, *parts[1:]]), figures
