"""Rewrite a notebook's links, which are written to resolve in Jupyter within the repository."""

import re

_LOCAL_LINK = re.compile(
    r"\[(?P<text>(?:[^\[\]]|\[[^\[\]]*\])+)\]"
    r"\((?=[^)])(?:\.\./book/)?(?P<path>[\w./-]+\.\w+)?(?P<anchor>#[^\s)]+)?\)"
)
"""A Markdown link to a file of the project, to an anchor, or to an anchor in such a file."""


def rewrite_for_book(markdown: str) -> str:
    """Return ``markdown`` for the Sphinx source, where notebooks and pages share a directory."""

    def rewrite_link(match: re.Match[str]) -> str:
        text, path, anchor = match.groups("")
        if anchor.startswith("#claim-"):  # Sphinx cannot resolve an anchor inside a cell's output
            return f'<a href="{_get_html_path(path)}{anchor}">{text}</a>'
        return f"[{text}]({path}{anchor})"

    return _LOCAL_LINK.sub(rewrite_link, markdown)


def rewrite_for_output(html: str) -> str:
    """Return a cell's HTML output, with links to source files replaced by links to their pages."""
    pattern = r'(?<=href=")(?:\.\./book/)?([\w/-]+)\.(?:ipynb|md)(?=["#])'
    return re.sub(pattern, r"\1.html", html)


def rewrite_for_download(markdown: str, site_url: str) -> str:
    """Return ``markdown`` with local links under ``site_url``, or unlinked if that is empty."""

    def rewrite_link(match: re.Match[str]) -> str:
        text, path, anchor = match.groups("")
        if site_url and path.endswith((".ipynb", ".md")):
            return f"[{text}]({site_url}/{_get_html_path(path)}{anchor})"
        return text

    return _LOCAL_LINK.sub(rewrite_link, markdown)


def _get_html_path(source_path: str) -> str:
    return re.sub(r"\.(ipynb|md)$", ".html", source_path)
