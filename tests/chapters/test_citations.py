"""The notebooks' citations, against the bibliography."""

import re

import jupytext
import pytest

from tools import ROOT

NOTEBOOK_PATHS = sorted((ROOT / "notebooks").glob("*.py"))
LINK = re.compile(r"\[(?P<text>[^\[\]]*)\]\((?P<url>https?://[^\s)]+)\)")
CITATION = re.compile(r"(?:[A-Z][a-z]+|et al\.)(?:, | \()(?:19|20)\d\d\b")
"""An author-year citation, such as "Cox, 1972" or "et al. (2021)"."""

parametrize_notebooks = pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)


def read_bibliography_urls():
    """Return the URLs from each entry's `doi` and `url` fields, by citation key."""
    bibliography = (ROOT / "book" / "references.bib").read_text(encoding="utf-8")
    urls_by_key = {}
    for entry in re.split(r"^@\w+\{", bibliography, flags=re.MULTILINE)[1:]:
        key = entry.partition(",")[0]
        dois = re.findall(r"\bdoi = \{(10\.\S+)\}", entry)
        urls = re.findall(r"\burl = \{(https://\S+)\}", entry)
        urls_by_key[key] = [f"https://doi.org/{doi}" for doi in dois] + urls
    return urls_by_key


def read_prose(path):
    """Return a notebook's Markdown cells as a single line."""
    cells = [cell.source for cell in jupytext.read(path).cells if cell.cell_type == "markdown"]
    return " ".join(" ".join(cells).split())


def test_entries_have_doi_or_url():
    urls_by_key = read_bibliography_urls()
    assert urls_by_key
    assert [key for key, urls in urls_by_key.items() if not urls] == []


@parametrize_notebooks
def test_citations_in_bibliography(path):
    bibliography_urls = {url for urls in read_bibliography_urls().values() for url in urls}
    cited_urls = {
        url
        for text, url in LINK.findall(read_prose(path))
        if "doi.org/" in url or CITATION.search(text)
    }
    assert cited_urls - bibliography_urls == set()


@parametrize_notebooks
def test_citations_are_links(path):
    unlinked_prose = LINK.sub("", read_prose(path))
    assert CITATION.findall(unlinked_prose) == []
