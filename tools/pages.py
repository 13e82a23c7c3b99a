"""Build the book's pages from the prose and the executed notebooks."""

import base64
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat import NotebookNode
from nbformat.v4 import new_output
from PIL import Image

from fairrepro.book import prose
from fairrepro.book.notebook import ExecutedNotebook, Notebook
from fairrepro.data import storage
from tools import BuildError, links

PAPER_URL = "https://arxiv.org/abs/2302.08015"
DOWNLOAD_DIRECTORY = "files"
"""The site's directory of downloads, with a subdirectory for each chapter."""


@dataclass(frozen=True)
class Chapter:
    """The inputs of one page.

    Attributes
    ----------
    notebook : Notebook
        The chapter's current source.
    executed : ExecutedNotebook or None
        Its last run; None if there is none, or if the code has changed since.
    overrides : dict
        The run's parameters that differ from their defaults.
    """

    notebook: Notebook
    executed: ExecutedNotebook | None
    overrides: dict[str, Any]


def stage_sources(book: Path, chapters: list[Chapter], source: Path) -> None:
    """Write the files of the ``book`` directory and the ``chapters`` to the ``source`` directory.

    An unchanged file keeps its modification time, so that Sphinx does not read it again.
    """
    contents = {
        file.relative_to(book): file.read_bytes()
        for entry in book.iterdir()
        if entry.name != "_build"
        for file in [entry, *entry.rglob("*")]
        if file.is_file() and "__pycache__" not in file.parts
    }
    for path in contents:
        if path.suffix == ".md":
            contents[path] = links.rewrite_for_book(contents[path].decode()).encode()
    contents[Path("_config.yml")] = _build_config(book / "_config.yml").encode()
    for chapter in chapters:
        name = chapter.notebook.name
        contents[Path(f"{name}.ipynb")] = nbformat.writes(build_page(chapter)).encode()
        downloads = chapter.executed.extract_files() if chapter.executed else {}
        downloads[f"{name}.ipynb"] = nbformat.writes(build_download(chapter)).encode()
        for file_name, content in downloads.items():
            contents[Path("_extra", DOWNLOAD_DIRECTORY, name, file_name)] = content

    for file in list(source.rglob("*")):
        if file.is_file() and file.relative_to(source) not in contents:
            file.unlink()
    for path, content in contents.items():
        file = source / path
        if not file.exists() or file.read_bytes() != content:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)


def render_site(source: Path, out: Path) -> None:
    """Render the ``source`` directory to ``out/_build/html``; any Sphinx warning is an error."""
    site_directory = out / "_build" / "html"
    # Sphinx does not delete obsolete downloads. It copies downloads and static files only if it
    # writes a page, so one page is deleted too.
    shutil.rmtree(site_directory / DOWNLOAD_DIRECTORY, ignore_errors=True)
    (site_directory / "index.html").unlink(missing_ok=True)
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    options = ["--path-output", str(out), "-W", "-n", "--keep-going", "-q"]
    process = subprocess.run([*command, str(source), *options], stdout=subprocess.DEVNULL)
    if process.returncode:
        # With its cache, Sphinx would skip an unchanged page and not repeat that page's warning.
        shutil.rmtree(out / "_build" / ".doctrees", ignore_errors=True)
        raise BuildError("Jupyter Book failed; its warnings are above.")


def build_page(chapter: Chapter) -> NotebookNode:
    """Merge a notebook's current prose with its run's outputs, so a prose edit needs no rerun."""
    name = chapter.notebook.name
    executed = chapter.executed
    document = _read_document(chapter)
    document.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    code_cells = [cell for cell in document.cells if cell.cell_type == "code"]
    for cell in code_cells:
        if "parameters" in cell.metadata.get("tags", []):
            cell.metadata.tags = ["parameters", "hide-input"]
            cell.metadata.mystnb = {"code_prompt_show": "Parameters"}
        elif "checks_prose(" in cell.source:
            cell.metadata.mystnb = {"code_prompt_show": "The checks on this page's text"}
    if executed and not executed.data_error:
        executed_cells = [
            cell
            for cell in executed.document.cells
            if cell.cell_type == "code" and "injected-parameters" not in cell.metadata.tags
        ]
        for cell, executed_cell in zip(code_cells, executed_cells, strict=True):
            outputs = [_convert_output(output, name) for output in executed_cell.outputs]
            cell.outputs = [output for output in outputs if output]

    markdown_cells = [cell for cell in document.cells if cell.cell_type == "markdown"]
    title, _, introduction = markdown_cells[0].source.partition("\n")
    parts = [title, _format_source_links(name), _format_admonition(chapter), introduction]
    markdown_cells[0].source = "\n\n".join(parts)
    for cell in markdown_cells:
        cell.source = links.rewrite_for_book(cell.source)
    return document


def build_download(chapter: Chapter) -> NotebookNode:
    """Return a chapter's notebook without outputs, for use outside the repository."""
    document = _read_document(chapter)
    file_name = f"{chapter.notebook.name}.ipynb"
    for cell in document.cells:
        if cell.cell_type == "markdown":
            markdown = links.rewrite_for_download(cell.source, _get_site_url())
            cell.source = markdown.replace(f"notebooks/{file_name}", file_name)
    return document


def _get_numbers(chapter: Chapter) -> dict[str, str] | None:
    """Return the numbers to insert in the prose; None unless the run confirmed the prose."""
    return chapter.executed.get_numbers() if chapter.executed else None


def _read_document(chapter: Chapter) -> NotebookNode:
    """Read the notebook's current source, and insert its run's numbers in the prose."""
    document = chapter.notebook.read_document()
    document.metadata.pop("jupytext", None)
    numbers = _get_numbers(chapter)
    for index, cell in enumerate(document.cells):
        cell.id = f"cell-{index}"  # a random id would change every staged page on every build
        if cell.cell_type == "markdown":
            cell.source = prose.render_numbers(cell.source, numbers)
    return document


def _convert_output(output: NotebookNode, chapter_name: str) -> NotebookNode | None:
    """Return a cell's output for the page, or None to omit it.

    An output of ``fairrepro.book`` links to its file in ``DOWNLOAD_DIRECTORY``.
    """
    metadata = output.get("metadata", {}).get("fairrepro", {})
    kind = metadata.get("kind")
    if kind in ("numbers", "disagreement", "caption"):
        return None
    html = output.get("data", {}).get("text/html")
    if "file" in metadata:
        file_name = escape(metadata["file"])
        caption = escape(metadata["caption"])
        url = f"{DOWNLOAD_DIRECTORY}/{chapter_name}/{file_name}"
        link = f'<a download href="{url}">{file_name}</a>'
        if kind == "figure":
            html = _format_figure(base64.b64decode(output.data["image/png"]), url, caption)
        elif kind == "table":
            html += f'<p class="attachment of-table">{link}</p>'
        else:
            html = f'<p class="attachment">{link}: {caption}</p>'
    if html is None:
        return output
    return new_output("display_data", {"text/html": links.rewrite_for_output(html)})


def _format_figure(png: bytes, url: str, caption: str) -> str:
    """Return a figure's HTML. ``figures.js`` opens its links in a full-window dialog."""
    # An explicit size prevents a layout shift, which would move a link's target off the screen.
    width, height = Image.open(BytesIO(png)).size
    image = f'<img src="{url}" alt="{caption}" width="{width}" height="{height}">'
    return (
        f'<figure class="plot"><a href="{url}">{image}</a>'
        f'<figcaption>{caption} <a href="{url}">Enlarge</a></figcaption></figure>'
    )


def _format_admonition(chapter: Chapter) -> str:
    """Return the MyST warning or note for the top of a page; empty if it needs neither."""
    if chapter.executed and (disagreements := chapter.executed.get_disagreements()):
        return f"````{{warning}}\n{prose.format_disagreements(disagreements)}\n````"
    if note := _describe_run(chapter):
        return f"````{{note}}\n{note}\n````"
    return ""


def _describe_run(chapter: Chapter) -> str:
    """Describe how the chapter's run differs from the reference run; empty if it does not."""
    if chapter.executed is None:
        return (
            "This page has not been run, so it has no tables or figures, and its text describes "
            "the reference run. `nox` runs it."
        )
    data_hint = "[The data chapter](data.ipynb#stand-ins) says how to get it."
    if chapter.executed.data_error:
        return (
            "**Missing.** This page's data is unavailable, so it has no tables or figures, and "
            f"its text describes the reference run. {data_hint}"
        )
    code = chapter.notebook.path.read_text(encoding="utf-8")
    check_call = re.search(r"checks_prose\((.*)\)", code)
    sentences = []
    if check_call and _get_numbers(chapter) is None:
        sentences.append(
            "The text describes the reference run, while the tables, figures and verdicts follow "
            "this one."
        )
        compas_datasets = re.findall(r'"(compas[\w-]*)"', check_call[1])
        if not all(map(storage.find_table, compas_datasets)):
            sentences.append(f"COMPAS is missing here. {data_hint}")
        elif not chapter.overrides:
            sentences.append("A chapter that it summarises was not run as it was then.")
    if chapter.overrides:
        lines = "".join(f"\n    {name} = {value!r}" for name, value in chapter.overrides.items())
        sentences.append(f"This page was run with other parameters:\n{lines}")
    return " ".join(sentences)


def _format_source_links(chapter_name: str) -> str:
    """Return the HTML of the links under a chapter's title: notebook, paper and repository."""
    notebook_url = f"{DOWNLOAD_DIRECTORY}/{chapter_name}/{chapter_name}.ipynb"
    anchors = [
        f'<a download href="{notebook_url}">Download this notebook</a>',
        f'<a href="{PAPER_URL}">The paper</a>',
    ]
    if repository_url := _get_repository_url():
        anchors.append(f'<a href="{escape(repository_url)}">The repository</a>')
    return f'<p class="sources">{" ".join(anchors)}</p>'


def _build_config(path: Path) -> str:
    """Return the Jupyter Book configuration at ``path``, with the URLs from the environment."""
    config = yaml.safe_load(path.read_text(encoding="utf-8"))
    if repository_url := _get_repository_url():
        config["repository"] = {"url": repository_url}
        config["html"]["use_repository_button"] = True
    if site_url := _get_site_url():
        config["html"]["baseurl"] = site_url
    return yaml.safe_dump(config, sort_keys=False)


def _get_repository_url() -> str:
    """Return the repository's URL on GitHub Actions, and an empty string elsewhere."""
    server_url = os.environ.get("GITHUB_SERVER_URL")
    repository = os.environ.get("GITHUB_REPOSITORY")
    return f"{server_url}/{repository}" if server_url and repository else ""


def _get_site_url() -> str:
    """Return ``FAIRREPRO_SITE_URL`` without a trailing slash; empty if it is not set."""
    return os.environ.get("FAIRREPRO_SITE_URL", "").rstrip("/")
