"""Building pages from a notebook and its run, in a one-chapter book with the real theme."""

import re
import shutil

import nbformat
import numpy as np
import pandas as pd
import pytest
import yaml
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_output
from playwright.sync_api import sync_playwright

from fairrepro import book, paper, plots
from fairrepro.book.notebook import ExecutedNotebook, Notebook
from fairrepro.tables import Table
from tools import ROOT, browser, links, pages

SITE_URL = "https://example.org/book"
URL_VARIABLES = {
    "GITHUB_SERVER_URL": "https://example.org",
    "GITHUB_REPOSITORY": "someone/book",
    "FAIRREPRO_SITE_URL": f"{SITE_URL}/",
}
SOURCE = r"""# ---
# jupyter:
#   jupytext: {formats: "py:percent,ipynb"}
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Toy
#
# The gain is <span title="gain">1.0</span>: see [the scale](index.ipynb#the-scale-of-γ),
# [the `limits`](../book/guide/limits.md), [the verdict](index.ipynb#claim-levels) and
# [Cox](https://example.org/cox.md). Run `papermill notebooks/index.ipynb out.ipynb`.

# %% tags=["parameters"]
seed = 0

# %%
show_all_outputs()

# %% [markdown]
# ## The scale of γ
#
# $$a + b + c + d + e + f + g + h + i + j + k + l + m$$
#
# $$a + b + c + d + e + f + g + h + i = 1 \tag{13}$$

# %% tags=["hide-cell"]
if book.checks_prose("compas"):
    book.quote(gain=gain)
"""


def show_all_outputs():
    figure, panels = plots.panels(16, columns=4, height=1)
    panels[0].plot([0, 1])
    book.show(figure, "plot", 'Sixteen "small" <panels>')
    rows = book.kept("results")
    book.show(paper.table2(rows), "table2")
    book.show_verdict(paper.judge("results", rows), "levels")
    targets = ["index.ipynb#claim-levels", "index.ipynb#the-scale-of-γ", "../book/guide/limits.md"]
    cells = pd.DataFrame({"Where": ["Verdict", "Scale", "Limits"]})
    book.show(Table(cells, links=pd.DataFrame({"Where": targets})), "links")
    claims = pd.DataFrame({"§": ["5.2"], "Claim": ["A grid search finds a fairer model"]})
    book.show(Table(claims.assign(**dict.fromkeys("ABCDE", "inconclusive"))), "claims")
    book.keep(pd.DataFrame({"x": np.arange(3)}))


def capture_outputs(call):
    outputs = []

    def record_output(bundle, raw, metadata):
        outputs.append(new_output("display_data", bundle, metadata=metadata))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fairrepro.book.outputs.display", record_output)
        call()
    return outputs


def build_run(notebook, outputs=(), numbers=None, data_error=""):
    document = notebook.read_document()
    for cell in document.cells:
        cell.metadata.setdefault("tags", [])
    document.cells[2].outputs = list(outputs)
    document.cells[4].outputs = capture_outputs(lambda: book.quote(**numbers)) if numbers else []
    document.cells.insert(2, new_code_cell("seed = 1", metadata={"tags": ["injected-parameters"]}))
    return ExecutedNotebook(document, 0, data_error)


def get_markdown(document):
    return "\n".join(cell.source for cell in document.cells if cell.cell_type == "markdown")


@pytest.fixture(autouse=True)
def unset_url_variables(monkeypatch):
    for name in URL_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def notebook(tmp_path):
    (tmp_path / "index.py").write_text(SOURCE, encoding="utf-8")
    return Notebook(tmp_path / "index.py")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Build a one-chapter book with URLs set, and return its directory and the chapter's run."""
    root = tmp_path_factory.mktemp("toy")
    ignored = shutil.ignore_patterns("_build", "*.md", "reference", "benchmarks")
    shutil.copytree(ROOT / "book", root / "book", ignore=ignored)
    contents = "format: jb-book\nroot: index\nchapters:\n- file: guide/limits"
    (root / "book" / "_toc.yml").write_text(contents)
    (root / "book" / "guide" / "limits.md").write_text(
        "# Limits\n\n[The verdict](../index.ipynb#claim-levels)\n\n"
        "```{eval-rst}\n.. autofunction:: fairrepro.paper.table2\n\n"
        ".. automodule:: fairrepro.book\n   :members:\n```"
    )
    (root / "index.py").write_text(SOURCE, encoding="utf-8")
    notebook = Notebook(root / "index.py")
    run = build_run(notebook, capture_outputs(show_all_outputs), {"gain": "2.5"})
    stale = root / "_build" / "html" / "files" / "index" / "stale.csv"
    stale.parent.mkdir(parents=True)
    stale.touch()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in URL_VARIABLES.items():
            patch.setenv(name, value)
        pages.stage_sources(root / "book", [pages.Chapter(notebook, run, {})], root / "source")
    pages.render_site(root / "source", root)
    return root / "_build" / "html", run


def test_page_numbers_and_downloads(site):
    site_directory, run = site
    html = (site_directory / "index.html").read_text(encoding="utf-8")
    files = {
        path.name: path.read_bytes() for path in (site_directory / "files" / "index").iterdir()
    }
    assert all(f'href="files/index/{name}"' in html for name in files)
    del files["index.ipynb"]
    assert files == run.extract_files()
    assert "The gain is 2.5:" in html
    image = BeautifulSoup(html, "html.parser").select_one("figure.plot img")
    assert image["alt"] == 'Sixteen "small" <panels>'
    assert "base64" not in html
    assert "reference run" not in html


def test_unchanged_rebuild_keeps_downloads(site):
    site_directory, _ = site
    root = site_directory.parents[1]
    pages.render_site(root / "source", root)
    assert (site_directory / "files" / "index" / "plot.png").exists()


def test_page_source_links(site):
    site_directory, _ = site
    html = (site_directory / "guide" / "limits.html").read_text(encoding="utf-8")
    source = "../_modules/fairrepro/paper/table2.html#table2"
    for url in (pages.PAPER_URL, "https://example.org/someone/book", source):
        assert f'href="{url}"' in html


def test_site_browser_checks(site, find_faults):
    assert find_faults(site[0]) == []


@pytest.mark.parametrize("width", [browser.PHONE_WIDTH, 1300])
def test_verdict_link_scroll_position(site, find_faults, width):
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=browser.find_browser())
        page = chromium.new_page(viewport={"width": width, "height": 500}, reduced_motion="reduce")
        page.goto((site[0] / "guide" / "limits.html").as_uri())
        page.get_by_text("The verdict").click()
        page.wait_for_url("**#claim-levels")
        header = page.locator(".bd-header-article").bounding_box()
        gap = page.locator("#claim-levels").bounding_box()["y"] - header["y"] - header["height"]
    assert 0 <= gap < 100


def test_api_reference_has_no_machine_path(site):
    html = (site[0] / "guide" / "limits.html").read_text(encoding="utf-8")
    assert 'id="fairrepro.book.checks_prose"' in html
    assert str(ROOT) not in html


@pytest.mark.usefixtures("find_faults")
def test_figure_viewer_closes(site):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser.find_browser()).new_page()
        page.goto((site[0] / "index.html").as_uri())
        viewer = page.locator("dialog.figure-viewer")
        page.get_by_text("Enlarge").click()
        viewer.press("Escape")
        viewer.wait_for(state="detached", timeout=5000)
        page.get_by_text("Enlarge").click()
        viewer.get_by_text("Close").click()
        viewer.wait_for(state="detached", timeout=5000)


def test_download_outputs_and_links(site):
    document = nbformat.read(site[0] / "files" / "index" / "index.ipynb", as_version=4)
    nbformat.validate(document)
    assert not any(cell.get("outputs") for cell in document.cells)
    assert document.cells[1].metadata.tags == ["parameters"]
    assert set(document.metadata) == {"kernelspec"}
    assert "papermill index.ipynb" in get_markdown(document)
    assert re.findall(r"\]\((.*?)\)", get_markdown(document)) == [
        f"{SITE_URL}/index.html#the-scale-of-γ",
        f"{SITE_URL}/guide/limits.html",
        f"{SITE_URL}/index.html#claim-levels",
        "https://example.org/cox.md",
    ]


def test_links_ignore_maths_and_code():
    text = "$E[h](t)$ and `scorers[0](rows)`"
    assert links.rewrite_for_download(text, "") == text
    assert links.rewrite_for_download(text, SITE_URL) == text
    assert links.rewrite_for_book(text) == text


def test_no_urls_without_environment(notebook, tmp_path):
    chapter = pages.Chapter(notebook, None, {})
    assert "see the scale,\nthe `limits`, the verdict and" in get_markdown(
        pages.build_download(chapter)
    )
    assert "repository" not in get_markdown(pages.build_page(chapter))
    pages.stage_sources(ROOT / "book", [chapter], tmp_path / "source")
    config = yaml.safe_load((tmp_path / "source" / "_config.yml").read_text(encoding="utf-8"))
    assert "repository" not in config
    assert "baseurl" not in config["html"]


def test_folded_cells(notebook):
    document = pages.build_page(pages.Chapter(notebook, build_run(notebook), {}))
    tags = [cell.metadata.get("tags") for cell in document.cells if cell.cell_type == "code"]
    assert tags == [["parameters", "hide-input"], None, ["hide-cell"]]


@pytest.mark.parametrize("has_compas", [True, False])
def test_non_reference_run_note(notebook, monkeypatch, has_compas):
    monkeypatch.setattr("fairrepro.data.storage.find_table", lambda name: has_compas)
    changed = {"seed": 1} if has_compas else {}
    text = get_markdown(pages.build_page(pages.Chapter(notebook, build_run(notebook), changed)))
    assert text.count("{note}") == 1
    assert text.index("The text describes the reference run") < text.index("The gain is 1.0:")
    assert ("seed = 1" in text) == has_compas
    assert ("COMPAS is missing" in text) == ("data.ipynb#stand-ins" in text) != has_compas


@pytest.mark.parametrize("was_run", [True, False])
def test_page_without_results(notebook, was_run):
    error = new_output("error", ename="DataUnavailable", evalue="", traceback=[])
    run = build_run(notebook, [error], data_error="unavailable") if was_run else None
    document = pages.build_page(pages.Chapter(notebook, run, {}))
    assert document.cells[2].source == "show_all_outputs()"
    assert not any(cell.get("outputs") for cell in document.cells)
    assert get_markdown(document).count("{note}") == 1
    assert ("**Missing.**" if was_run else "has not been run") in get_markdown(document)


def test_stage_sources_incremental(notebook, tmp_path):
    def stage_and_get_mtimes(chapters):
        pages.stage_sources(ROOT / "book", chapters, tmp_path / "source")
        return {file: file.stat().st_mtime_ns for file in (tmp_path / "source").rglob("*.*")}

    chapters = [pages.Chapter(notebook, build_run(notebook), {})]
    before = stage_and_get_mtimes(chapters)
    assert stage_and_get_mtimes(chapters) == before
    assert {file.name for file in set(before) - set(stage_and_get_mtimes([]))} == {"index.ipynb"}


def test_toc_lists_every_page():
    contents = yaml.safe_load((ROOT / "book" / "_toc.yml").read_text())
    listed = {entry["file"] for part in contents["parts"] for entry in part["chapters"]}
    notebooks = {path.stem for path in (ROOT / "notebooks").glob("*.py")}
    prose = {
        path.relative_to(ROOT / "book").with_suffix("").as_posix()
        for pattern in ("*.md", "guide/*.md")
        for path in (ROOT / "book").glob(pattern)
    }
    assert listed | {contents["root"]} == notebooks | prose
    assert not listed & {"search", "genindex"}, "Sphinx writes its own pages of these names"
