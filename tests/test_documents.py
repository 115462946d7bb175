"""The README, the docs and the notebooks are run, so they cannot drift from the code."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

import kalmanlab as kl
from driver import SOURCES
from kalmanlab import studies
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def python_in(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if python_in(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in python_in(page):
        exec(compile(block, str(page), "exec"), names)
    assert len(names) > 2


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_api_page_lists_every_export():
    listed = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    exports = [*kl.__all__, *kl.ising.__all__, *kl.examples.__all__, *studies.__all__]
    assert [name for name in exports if not re.search(rf"`(\w+\.)?{name}\b", listed)] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_lesson_is_stored_bare_with_a_page_and_exercises(path):
    cells = nbformat.read(path, as_version=4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    text = "\n".join(cell.source for cell in cells)
    assert re.search(r"Page\(.*## Exercises.*## Worked answers", text, re.S)


def test_the_lessons_run(tmp_path, monkeypatch):
    """In one kernel, cleared between them, since starting a kernel takes longer than a lesson."""
    monkeypatch.setenv("PYTHONPATH", SOURCES)
    course = nbformat.v4.new_notebook()
    for path in NOTEBOOKS:
        sources = [c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code"]
        course.cells += map(nbformat.v4.new_code_cell, ["%reset -f", *sources])
    NotebookClient(course, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in course.cells for output in cell.outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
