"""An executed notebook as Markdown, and figures and tables that a narrow screen can show."""

import base64
import io
import itertools
import re

import numpy as np
from execution import FIGURE
from nbformat import NotebookNode
from PIL import Image

FOLDED = '<details markdown="1"><summary>The code for this</summary>\n\n{}\n\n</details>'
PHONE = "(max-width: 600px)"  # as in style.css


def page_and_figures(notebook: NotebookNode, stem: str, offer: str) -> dict[str, str | bytes]:
    """Files by name. The opening cell's code is folded, so that its picture comes first."""
    parts, files, numbers = [], {}, itertools.count(1)
    for index, cell in enumerate(notebook.cells):
        if cell.cell_type == "markdown":
            parts.append(re.sub(r"\]\((\d\d_\w+)\.py", r"](\1.md", cell.source))
            continue
        descriptions, outputs = FIGURE.findall(cell.source), []
        if len(descriptions) != sum("image/png" in out.get("data", {}) for out in cell.outputs):
            raise ValueError(f"{stem}: each figure needs one '# Figure:' comment:\n{cell.source}")
        for out in cell.outputs:
            if png := out.get("data", {}).get("image/png"):
                name, alt = f"{stem}_{next(numbers)}", descriptions.pop(0).replace("\n#", "")
                files[f"{name}.png"] = png = base64.b64decode(png)
                files[f"{name}_narrow.png"] = _stacked(png, out.metadata.get("panels", 1))
                width = out.metadata["image/png"]["width"]
                outputs.append(f'![{alt}]({name}.png){{ .figure width="{width}" }}')
            else:
                text = out.get("text") or out["data"]["text/plain"]
                outputs.append(f"```text {{ .output .no-copy }}\n{text.rstrip()}\n```")
        code = f"```python\n{FIGURE.sub('', cell.source)}\n```"
        parts += [*outputs, FOLDED.format(code)] if index == 1 else [code, *outputs]
    title, rest = parts[0].split("\n", 1)
    return files | {f"{stem}.md": "\n\n".join([title, offer, rest, *parts[1:]])}


def _stacked(png: bytes, panels: int) -> bytes:
    """A row of equal panels, as a column. Each loses the blank space below it."""
    if panels == 1:
        return png
    pixels, column = np.array(Image.open(io.BytesIO(png)).convert("RGB")), []
    for panel in np.split(pixels[:, : pixels.shape[1] // panels * panels], panels, axis=1):
        last = np.flatnonzero((panel < 255).any((1, 2)))[-1]
        column.append(panel[: last + 20])
    Image.fromarray(np.vstack(column)).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def with_zooming_figures(html: str) -> str:
    """Each picture links to itself at full size. A phone gets a notebook's figure as a column."""

    def linked(match: re.Match[str]) -> str:
        image, source = match[0], match[1]
        if 'class="figure"' in image:
            narrow = source.replace(".png", "_narrow.png")
            image = f'<picture><source media="{PHONE}" srcset="{narrow}">{image}</picture>'
        return f'<a class="zoom" href="{source}" title="Enlarge">{image}</a>'

    return re.sub(r'<img [^>]*src="([^"]+)"[^>]*>', linked, html)


def with_stacking_tables(html: str) -> str:
    """Each cell repeats its column's heading, which shows when style.css stacks the cells."""

    def labelled(table: re.Match[str]) -> str:
        headings = itertools.cycle(re.findall(r"<th\b[^>]*>(.*?)</th>", table[0], re.DOTALL))
        label = '<span class="label" data-search-exclude>{}</span>'
        rows = re.sub(r"<td\b[^>]*>", lambda td: td[0] + label.format(next(headings)), table[0])
        return f'<div class="stacking">{rows}</div>'

    return re.sub(r"<table>.*?</table>", labelled, html, flags=re.DOTALL)
