"""MkDocs hooks: the notebooks become pages and downloads, and the pages are fitted to a phone."""

import re
from importlib.metadata import distribution
from pathlib import Path

import downloads
import execution
import maths
import pages
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
METHOD_HEADING = re.compile(r'(<h\d id="[\w.]+\.([A-Z]\w*)\.(\w+)".*?>)\3(?=<)', re.DOTALL)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    font = distribution("ziamath").locate_file("ziamath/fonts/STIXTwoMath-Regular.ttf")
    wheel, package = downloads.wheel(ROOT)
    made: dict[str, str | bytes] = {wheel: package}
    for path in sorted(ROOT.glob("notebooks/*.py")):
        notebook = execution.executed(path, ROOT)
        offer = downloads.offer(path.stem, wheel, config.site_url, config.repo_url)
        made |= pages.page_and_figures(notebook, path.stem, offer)
        made[f"{path.stem}.ipynb"] = downloads.standalone(notebook, wheel, config.site_url)
    files.append(File.generated(config, "assets/maths.ttf", content=font.read_bytes()))
    for name, content in made.items():
        files.append(File.generated(config, f"course/{name}", content=content))
    return files


def on_page_content(content: str, page: Page, **_: object) -> str:
    if page.file.name == "api":  # so that a search for Gamma.invert finds it
        return METHOD_HEADING.sub(r"\1\2.\3", content)
    if page.file.name != "benchmarks":  # whose figures are read down their columns
        content = pages.with_stacking_tables(content)
    content = maths.typeset(pages.with_zooming_figures(content))
    page.present_anchor_ids |= set(re.findall(r'id="(eq-[\w.]+)"', content))
    return content
