"""The manual's examples run, its reference is current, and the shipped studies give their stored summaries."""

import re
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

import catsim_lab as cl
from catsim_lab.cli.examples import copy_example, examples
from catsim_lab.results.schemas import SCHEMAS
from tests.samples import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_python_examples(page):
    names = {"__name__": "__main__"}
    exec("\n".join(blocks(page, "python")), names)
    assert all(value.failures.empty for value in names.values() if isinstance(value, cl.Results))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=lambda page: page.stem)
def test_study_examples(page):
    shutil.copy(ROOT / "studies" / "pool.csv", ".")
    for text in blocks(page, "toml"):
        Path("study.toml").write_text(text, encoding="utf-8")
        study = cl.Study.from_file("study.toml")
        assert len(study.replay(study.conditions[-1].name, examinee=1).responses) > 0


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_reference_is_current():
    page = runpy.run_path(ROOT / "docs" / "write_settings.py")["page"]()
    assert (ROOT / "docs" / "settings.md").read_text(encoding="utf-8") == page
    text = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    assert [
        name
        for table in ("examinees", "responses", "items")
        for name in SCHEMAS[table].names
        if f"`{name}`" not in text
    ] == []


@pytest.mark.parametrize("name", examples())
def test_shipped_studies(name):
    copy_example(name, Path())
    results = cl.Study.from_file(f"{name}.toml").run(jobs=1)
    stored = pd.read_csv(ROOT / "results" / "reference" / f"{name}.csv")
    pd.testing.assert_frame_equal(pd.read_csv(results.folder / "summary.csv"), stored, rtol=1e-4, atol=1e-7)
