"""The site that `make docs` built, in a real browser, and a notebook downloaded from it."""

import json
import os
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import downloads
import jupytext
import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[1]
SITE = ROOT / "site"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
BROWSER = BROWSER or shutil.which("google-chrome")
NOTEBOOKS = [f"course/{path.stem}.html" for path in sorted(ROOT.glob("notebooks/*.py"))]
CUT_OFF = """selector => [...document.querySelectorAll(selector)].filter(each => {
  if (!each.checkVisibility()) return false;  // the headings of a stacked table
  const box = each.getBoundingClientRect(), page = each.closest("article").getBoundingClientRect();
  return box.left < page.left - 1 || box.right > page.right + 1
    || each.scrollWidth > each.clientWidth + 4;
}).map(each => each.textContent)"""


@pytest.fixture(scope="module")
def address():
    if not (SITE.exists() and BROWSER) and not os.getenv("CI"):
        pytest.skip("needs `make docs`, and Chromium on PATH")
    handler = partial(SimpleHTTPRequestHandler, directory=SITE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def phone(address):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page = browser.new_page(viewport={"width": 390, "height": 844}, base_url=address)
        page.route(re.compile(r"^https://"), lambda route: route.abort())
        yield page


@pytest.mark.parametrize("name", [*NOTEBOOKS, "index.html", "equations.html", "errata.html"])
def test_no_formula_or_table_is_cut_off_on_a_phone(phone, name):
    phone.goto(name)
    phone.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    phone.evaluate("document.body.offsetWidth && document.fonts.ready")
    assert phone.locator("math, td").count()
    assert phone.evaluate(CUT_OFF, "math, .formulas, td") == []

    for figure in phone.locator("img.figure").all():
        assert len(figure.get_attribute("alt").split()) > 8
        # One panel has 540 to 920 pixels. The labels of two would be too small to read.
        assert 0 < figure.evaluate("image => image.naturalWidth") < 1000


def test_a_figure_enlarges(phone):
    phone.goto(NOTEBOOKS[1])
    phone.locator("img.figure").first.click()
    phone.wait_for_url("**/*.png")
    assert phone.locator("img").evaluate("image => image.naturalWidth") > 2000


def test_absolute_value_bars_are_tighter_than_the_bar_of_given(phone):
    phone.goto("course/02_inversion.html")
    gap = "bar => bar.nextSibling.getBoundingClientRect().left - bar.getBoundingClientRect().right"
    given, absolute = (
        phone.locator(f"math > mo:text-is('{bar}'):not(:last-child)").first.evaluate(gap)
        for bar in ("\N{DIVIDES}", "|")
    )
    assert absolute < 0.5 and given > 3


def test_each_link_of_equations_lands_on_its_formula_or_function(phone):
    phone.goto("equations.html")
    links = phone.locator("td a").evaluate_all("all => all.map(a => [a.href, a.textContent])")
    assert len(links) == 60
    for target, text in sorted(links):  # so that each page loads once
        phone.goto(target)
        landed = phone.locator(":target")
        expect(landed).to_be_in_viewport()
        if re.fullmatch(r"[S\d.]+", text):
            expect(landed.locator("math").first).to_be_visible()
            expect(landed.locator(".number")).to_have_text(f"({text})")
        else:
            expect(landed).to_contain_text(re.sub(r"^dvi\.\w+\.", "", text))


@pytest.mark.parametrize(
    ("query", "target"),
    [
        ("S9", "09_elbo.html.*#the-precision-s9"),
        ("1.10", "04_rayleigh.html.*#the-iteration-110"),
        ("Gamma.invert", r"api.html.*#.*\.Gamma\.invert"),
    ],
)
def test_search_leads_to_the_derivation_or_the_function(phone, query, target):
    phone.goto("errata.html")
    phone.locator(".md-header__button[for=__search]").click()
    phone.locator("input[name=query]").press_sequentially(query)
    best_section = phone.locator(".md-search-result__link[href*='#']").first
    expect(best_section).to_have_attribute("href", re.compile(target), timeout=30_000)


def test_links_lead_to_pages_when_the_site_is_opened_from_disk(phone):
    phone.goto((SITE / "index.html").as_uri())
    phone.locator("article").get_by_role("link", name="2. Inverting the score").click()
    phone.locator("article").get_by_role("link", name="notebook 1", exact=True).first.click()
    expect(phone.locator("h1")).to_contain_text("Tweedie's formula")


def test_a_published_notebook_opens_in_colab_and_knows_the_site():
    site, repository = "https://example.org/course-site", "https://github.com/owner/name"
    colab = "colab.research.google.com/github/owner/name/blob/gh-pages/course/02_inversion.ipynb"
    assert colab in downloads.offer("02_inversion", "a.whl", site, repository)
    assert "Colab" not in downloads.offer("02_inversion", "a.whl", "", repository)

    source = jupytext.read(ROOT / "notebooks" / "02_inversion.py")
    cells = json.loads(downloads.standalone(source, "a.whl", site))["cells"]
    text = "".join(line for cell in cells for line in cell["source"])
    assert f"SITE = '{site}/course/'" in text and f"({site}/course/01_tweedie.html)" in text


def run_as_colab(notebook, folder):
    """In a kernel of the environment that .ci/check-colab made, with Pillow already imported."""
    from nbclient import NotebookClient

    command = [os.environ["COLAB_PYTHON"], "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}})
    client.create_kernel_manager().kernel_spec.argv = command
    notebook.cells.insert(0, nbformat.v4.new_code_cell("import PIL.Image, matplotlib.pyplot"))
    client.execute()
    return "".join(
        out.get("text", "") for cell in notebook.cells for out in cell.get("outputs", [])
    )


@pytest.mark.skipif("COLAB_PYTHON" not in os.environ, reason="run by .ci/check-colab")
def test_a_downloaded_notebook_says_what_it_lacks_and_then_installs_only_that(address, tmp_path):
    from nbclient.exceptions import CellExecutionError

    def downloaded(site):
        notebook = nbformat.read(SITE / "course" / "00_five_minutes.ipynb", 4)
        notebook.cells[1].source = re.sub(
            "SITE = '.*'", f"SITE = '{site}'", notebook.cells[1].source
        )
        return notebook

    with pytest.raises(CellExecutionError, match=r"SystemExit.*Download scoreprior-\S+\.whl from"):
        run_as_colab(downloaded(""), tmp_path)
    with pytest.raises(CellExecutionError, match=r"SystemExit.*That failed.*restart the kernel"):
        run_as_colab(downloaded(f"{address}moved/"), tmp_path)

    printed = run_as_colab(downloaded(f"{address}course/"), tmp_path)
    assert "Installing http" in printed and "inside their 90% intervals" in printed
    again = downloaded("")
    del again.cells[2:]
    assert run_as_colab(again, tmp_path) == ""
