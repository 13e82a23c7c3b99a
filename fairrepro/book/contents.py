"""An executed notebook as Markdown: its text and verdicts, and links to its tables and figures."""

import html
import re
from collections.abc import Container
from textwrap import indent

from nbformat import NotebookNode

from fairrepro.book import prose
from fairrepro.book.notebook import ExecutedNotebook

UNCHECKED_NOTE = (
    "The text describes the book's reference run, and has not been checked against this one. "
    "The tables, figures and verdicts are this run's."
)
_LOCAL_LINK = re.compile(r"\[([^\]]*)\]\((?!https?:)([^)#]*)(#[^)]*)?\)")
_MARKDOWN_BY_TAG = {
    "</?b>": "**",
    "</?i>": "*",
    "</p>": "\n\n",
    "<li>": "- ",
    "</li>": "\n",
    "<.*?>": "",
}


def render_contents(executed: ExecutedNotebook, chapters: Container[str]) -> str:
    """Return a chapter's ``contents.md``, which links only to the other ``chapters``."""
    cells = executed.document.cells
    if executed.data_error:
        title = next(cell.source for cell in cells if cell.source.startswith("# ")).splitlines()[0]
        return (
            f"{title}\n\n**Missing.** This chapter's data is unavailable. {executed.data_error}\n"
        )
    numbers = executed.get_numbers()
    blocks = []
    for cell in cells:
        if cell.cell_type == "markdown":
            blocks.append(_rewrite_links(prose.render_numbers(cell.source, numbers), chapters))
        elif {"remove-stdout", "hide-cell"}.isdisjoint(cell.metadata.tags):
            blocks += [_render_output(output, chapters) for output in cell.get("outputs", [])]
    if numbers is None:
        disagreements = executed.get_disagreements()
        note = prose.format_disagreements(disagreements) if disagreements else UNCHECKED_NOTE
        title, _, introduction = blocks[0].partition("\n")
        blocks[:1] = title, "> " + note.replace("\n", "\n> "), introduction
    return "\n\n".join(block.strip("\n") for block in blocks if block.strip()) + "\n"


def _render_output(output: NotebookNode, chapters: Container[str]) -> str:
    data = output.get("data", {})
    match output.get("metadata", {}).get("fairrepro"):
        case {"kind": "figure", "file": file, "caption": caption}:
            return f"![](<{file}>)\n\n{caption}"
        case {"file": file, "caption": caption}:
            return f"[{file}](<{file}>): {caption}"
        case {"kind": "verdict"}:
            text = data["text/html"]
            for tag, markdown in _MARKDOWN_BY_TAG.items():
                text = re.sub(tag, markdown, text)
            return html.unescape(text)
        case None if "text/markdown" in data:
            return _rewrite_links(data["text/markdown"], chapters)
        case None if output.get("name") == "stdout" or output.output_type == "execute_result":
            return indent(output.get("text") or data["text/plain"], "    ")
    return ""


def _rewrite_links(markdown: str, chapters: Container[str]) -> str:
    """Point links at the directories of ``chapters``; reduce other local links to their text."""

    def rewrite_link(match: re.Match[str]) -> str:
        text, path, anchor = match.groups("")
        name = path.removesuffix(".ipynb")
        if anchor.startswith("#claim-"):  # only the site has these anchors
            anchor = ""
        if name in chapters:
            return f"[{text}](../{name}/contents.md{anchor})"
        return match[0] if anchor and not path else text

    return _LOCAL_LINK.sub(rewrite_link, markdown)
