"""Every Python sample in the docs runs. The notebooks run when `make docs` builds the site."""

import pkgutil
import re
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


def test_each_equation_has_a_notebook_that_numbers_it_and_a_function_that_exists():
    rows = re.findall(
        r"^\| \[([\w. ]+)\]\(course/(\w+)\.md.*\[`([\w.]+)`\]\(api\.md#([\w.]+)\) \|$",
        (ROOT / "docs" / "equations.md").read_text("utf-8"),
        re.MULTILINE,
    )
    wanted = [*(f"1.{n}" for n in range(1, 14)), "Table 1", *(f"S{n}" for n in range(1, 17))]
    assert [name for name, *_ in rows] == wanted
    for name, notebook, shown, linked in rows:
        source = (ROOT / f"notebooks/{notebook}.py").read_text("utf-8")
        assert rf"\tag{{{name}}}" in source or f"## {name}" in source
        assert pkgutil.resolve_name(f"scoreprior.{shown}") is pkgutil.resolve_name(linked)
