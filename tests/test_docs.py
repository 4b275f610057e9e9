"""The manual's code runs, and its links lead somewhere.

A page's `python` blocks make one script. A `py` block needs a server or a package that the tests
lack, and is only compiled.
"""

import os
import re
import shlex
import shutil
from types import SimpleNamespace

import pytest

from compstat_dist.catalog import METHODS
from compstat_dist.results.families import summary_module
from tests.models.imported.models import require_stan
from tests.processes import ROOT, compstat, python, write

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.S | re.M)


def each(pages, slow=()):
    cases = [pytest.param(p, id=p.stem, marks=[pytest.mark.slow] * (p in slow)) for p in pages]
    return pytest.mark.parametrize("page", cases)


@each([page for page in PAGES if blocks(page, "python")], slow=PAGES[1:])
def test_the_code_runs_without_doubts(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = write(tmp_path / "page.py", "\n".join(blocks(page, "python")))
    finished = python(script, cwd=tmp_path, env=os.environ | {"MPLBACKEND": "agg"})
    assert "DiagnosticWarning" not in finished.stderr
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("compstat "):
            finished = compstat(*shlex.split(line, comments=True)[1:], cwd=tmp_path)
            assert finished.returncode == 0, finished.stderr


@each([page for page in PAGES if blocks(page, "py")])
def test_fragments_are_python(page):
    assert compile("\n".join(blocks(page, "py")), page.name, "exec").co_names


@pytest.mark.slow
def test_the_readmes_stan_model_runs(tmp_path):
    require_stan()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    finished = python(write(tmp_path / "page.py", blocks(README, "py")[0]), cwd=tmp_path)
    assert "tau" in finished.stdout and "DiagnosticWarning" not in finished.stderr


@each(PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(README)] == []


@pytest.mark.parametrize("method", METHODS)
def test_each_method_can_be_chosen_and_has_its_plots_listed(method):
    assert f"`{method}`" in prose(ROOT / "docs/choosing.md")
    rows = [line.split("|") for line in prose(ROOT / "docs/results.md").splitlines()]
    (kinds,) = [row[2] for row in rows if len(row) == 4 and f"`{method}`" in row[1]]
    family = summary_module(SimpleNamespace(attributes={"method": method}))
    assert tuple(re.findall(r"`(\w+)`", kinds)) == family.PLOTS
