"""A table of formatted cells, exported as CSV, or rendered as HTML or LaTeX by pandas' Styler."""

import html
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import pandas as pd
from pandas.io.formats.style import Styler

from fairrepro.utils.files import encode_csv

_MAX_UNWRAPPED_LENGTH = 24  # characters; a text column with a longer cell wraps
_MAX_NARROW_COLUMN_COUNT = 6  # a wider LaTeX table needs a smaller font to fit an article's page

# Styler reads these global options, with which it would truncate, reformat or nest a table.
_override_styler_options = pd.option_context(
    "styler.render.max_elements", sys.maxsize,
    "styler.render.max_rows", None,
    "styler.render.max_columns", None,
    "styler.latex.environment", None,
    "styler.format.escape", None,
    "styler.format.formatter", None,
)  # fmt: skip

# Styler's own escaping omits the symbols, "<>|", and the "[" or "*" that a preceding \\ consumes.
_LATEX_ESCAPES = str.maketrans({
    "&": r"\&", "%": r"\%", "$": r"\$", "#": r"\#", "_": r"\_", "{": r"\{", "}": r"\}",
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "]": "{]}", "*": "{*}", "–": "--",
    "±": r"$\pm$", "−": "$-$", "×": r"$\times$", "γ": r"$\gamma$", "≤": r"$\leq$", "≥": r"$\geq$",
})  # fmt: skip

# \makebox centres the tabular even if it extends into the margins.
_LATEX_TABLE = r"""\begin{table}
\caption{%s}\smallskip
%s
\makebox[\linewidth]{%%
%s\unskip}
\end{table}
"""
_HTML_TABLE = '<p class="caption">%s</p><div class="scroll" tabindex="0">%s</div>'


@dataclass
class Table:
    """A table that renders itself in a notebook, and exports to CSV and LaTeX.

    Parameters
    ----------
    frame : DataFrame
        The cells. The index is shown only if it is named, and its outer levels become heading
        rows above their blocks of rows. A float has two decimals or, below 0.1, two significant
        figures. A missing value is a dash. All text is escaped.
    caption : str, default ""
        The text above the table. LaTeX output omits a leading "Table N.", since LaTeX numbers it.
    bold : DataFrame of bool, optional
        True for each cell to set in bold. It is aligned with ``frame`` by label, and may omit
        rows and columns.
    links : DataFrame of str, optional
        The URL that each cell links to in HTML, aligned in the same way as ``bold``.
    """

    frame: pd.DataFrame
    caption: str = ""
    bold: pd.DataFrame | None = None
    links: pd.DataFrame | None = None

    def to_csv(self) -> bytes:
        """Return the unrounded cells as CSV, with text that a spreadsheet cannot evaluate."""
        return encode_csv(self.frame)

    @_override_styler_options
    def to_latex(self) -> str:
        """Return a LaTeX ``table`` environment, which requires only the ``booktabs`` package."""
        column_format = "l" if any(self.frame.index.names) else ""
        for css_class in self._format_cells().apply(_classify_column):
            column_format += "r" if css_class == "number" else "l"
        is_wide = len(column_format) > _MAX_NARROW_COLUMN_COUNT
        font_size = r"\scriptsize\tabcolsep=2.5pt" if is_wide else r"\small"
        cells = self._mark_up_cells(_escape_latex, r"\textbf{{{}}}")
        # \rlap keeps a long heading from widening the first column.
        styler = _build_styler(cells, _escape_latex, "\\addlinespace\\rlap{\\emph{%s}} \\\\\n")
        tabular = styler.to_latex(column_format=column_format, hrules=True, multicol_align="c")
        caption = re.sub(r"^Table \d+\. ", "", self.caption)
        return _LATEX_TABLE % (_escape_latex(caption), font_size, tabular)

    def __repr__(self) -> str:
        text = self._format_cells().to_string(index=any(self.frame.index.names))
        return f"{self.caption}\n{text}"

    @_override_styler_options
    def _repr_html_(self) -> str:
        cells = self._mark_up_cells(_escape_html, "<b>{}</b>")
        if self.links is not None:
            urls = self.links.reindex_like(cells)
            anchors = '<a href="' + urls.map(_escape_html) + '">' + cells + "</a>"
            cells = cells.where(urls.isna(), anchors)
        # Styler emits classes only together with an id, which two equal tables on a page would
        # share. So its styles are excluded, and each cell and header holds a div with the class.
        css_classes = self._format_cells().apply(_classify_column)
        tags = [f'<div class="{css_class}">' for css_class in css_classes]
        heading = f'<div class="block">%s</div></th><td colspan="{len(tags)}"></td></tr><tr><th>'
        styler = _build_styler(tags + cells + "</div>", _escape_html, heading)
        header_formats = [tag + "{}</div>" for tag in tags]
        styler.relabel_index(header_formats, axis="columns", level=cells.columns.nlevels - 1)
        return _HTML_TABLE % (_escape_html(self.caption), styler.to_html(exclude_styles=True))

    def _format_cells(self) -> pd.DataFrame:
        """Return the cells as plain text. The cast keeps nullable integers from becoming floats."""
        return self.frame.astype(object).map(_format_cell)

    def _mark_up_cells(self, escape: Callable, bold_format: str) -> pd.DataFrame:
        """Return the cells as escaped text, with ``bold_format`` applied where ``bold`` is True."""
        cells = self._format_cells().map(escape)
        if self.bold is None:
            return cells
        is_bold = self.bold.reindex_like(cells).eq(True)
        return cells.mask(is_bold, cells.map(bold_format.format))


def _build_styler(cells: pd.DataFrame, escape: Callable, heading_format: str) -> Styler:
    """Return a Styler of the marked-up ``cells``, with ``escape`` applied to every label.

    The outer index levels become heading rows: as columns, they would make Table 2 too wide for a
    laptop's screen or an article's page. Styler has no such rows, so the first label of each block
    is prefixed with ``heading_format``, which holds the heading and then starts a new row.
    """
    cells = cells.rename(columns=escape)
    if not any(cells.index.names):
        return cells.style.hide()
    labels = []
    previous_heading = ""
    for *outer_labels, label in cells.index.to_frame().astype(object).map(escape).values:
        heading = ", ".join(outer_labels)
        labels.append(label if heading == previous_heading else heading_format % heading + label)
        previous_heading = heading
    # Styler gives the index's name an extra row, but puts the columns' names in the corner cells.
    corner = [""] * cells.columns.nlevels
    corner[-1] = escape(cells.index.names[-1] or "")
    return cells.set_axis(labels).rename_axis(columns=corner).style


def _format_cell(cell: Any) -> str:
    """Return a cell's value as plain text."""
    if pd.isna(cell):
        return "–"
    if isinstance(cell, bool) or not isinstance(cell, Real):
        return str(cell)
    if isinstance(cell, Integral):
        return f"{cell:,}"
    return f"{cell:#.2g}" if 0 < abs(float(cell)) < 0.1 else f"{cell:z,.2f}"


def _classify_column(column: pd.Series) -> str:
    """Return "number" to align right, "words" to align left, or "words sentence" to wrap too.

    A cell is text if it starts with a letter or has four letters in a row, so "1.2 (0.9 to 1.5)"
    is a number. A column is text if more than half of its non-empty cells are.
    """
    is_text = [bool(re.search(r"^[^\W\d]|[^\W\d]{4}", cell)) for cell in column if cell]
    if 2 * sum(is_text) <= len(is_text):
        return "number"
    return "words sentence" if max(map(len, column)) > _MAX_UNWRAPPED_LENGTH else "words"


def _escape_html(value: Any) -> str:
    return html.escape(str(value))


def _escape_latex(value: Any) -> str:
    return str(value).translate(_LATEX_ESCAPES)
