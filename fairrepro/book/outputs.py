"""What a chapter displays. Each output's metadata tells the scheduler its kind and file name."""

import base64
from html import escape
from typing import Any

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from fairrepro import paper, plots
from fairrepro.data.cohort import Cohort
from fairrepro.data.datasets import DATASETS, title
from fairrepro.tables import Table


def show(item: Table | pd.DataFrame | Figure, name: str, caption: str = "") -> None:
    """Display a table or a figure.

    Parameters
    ----------
    item : tables.Table, DataFrame or Figure
        What to display.
    name : str
        The stem of the CSV or PNG file that ``fairrepro reproduce`` writes.
    caption : str
        For a DataFrame or a figure; a ``Table`` has its own.
    """
    if isinstance(item, Figure):
        image = {"image/png": base64.b64encode(plots.png(item)).decode(), "text/plain": caption}
        _display_output(image, kind="figure", file=f"{name}.png", caption=caption)
        _display_output({"text/html": f'<p class="caption">{escape(caption)}</p>'}, kind="caption")
    else:
        table = _as_table(item, caption)
        _display_csv(table._repr_html_(), table.to_csv(), name, "table", table.caption)


def attach(item: Table | pd.DataFrame, name: str, caption: str = "") -> None:
    """Display a link to a table's CSV file, in place of the table.

    Parameters
    ----------
    item : tables.Table or DataFrame
        The table to link to.
    name : str
        The file's stem.
    caption : str
        For a DataFrame; a ``Table`` has its own.
    """
    _display_link(_as_table(item, caption), name, "link")


def keep(
    rows: pd.DataFrame,
    cohorts: dict[str, Cohort] | None = None,
    *,
    name: str = "folds",
    caption: str = "The unrounded results behind this page.",
) -> None:
    """Display a link to unrounded rows, which the build compares with the reference results.

    Parameters
    ----------
    rows : DataFrame
        The results, such as those of ``cross_validate``.
    cohorts : mapping of dataset name to Cohort, optional
        If given, each row starts with its ``dataset`` and that cohort's ``checksum``.
    name : str
        The file's stem, which :func:`kept` takes.
    caption : str
        The text beside the link.
    """
    if cohorts is not None:
        checksums = {dataset: cohort.checksum() for dataset, cohort in cohorts.items()}
        rows = rows.assign(checksum=rows["dataset"].map(checksums))
        rows = rows.set_index(["dataset", "checksum"]).reset_index()
    _display_link(Table(rows.reset_index(drop=True), caption), name, "rows")


def show_verdict(findings: pd.DataFrame, key: str) -> None:
    """Display a claim's verdict, rule and evidence.

    Parameters
    ----------
    findings : DataFrame
        The result of ``paper.judge``.
    key : str
        The claim's key in ``paper.CLAIMS``.
    """
    claim = paper.CLAIMS[key]
    items = ""
    for row in findings[findings["claim"] == key].itertuples():
        caveat = ", but does not count" if DATASETS[row.dataset].is_stand_in else ""
        label = f"{title(row.dataset)}, {row.outcome}{caveat}"
        items += f"<li><i>{label}:</i> {escape(row.evidence)}.</li>"
    html = (
        f'<div class="verdict" id="claim-{key}">'
        f"<p><b>{claim.statement} (§{claim.section}): {paper.verdict(findings, key)}.</b></p>"
        f"<p>The test: {escape(claim.rule)}.</p><ul>{items}</ul></div>"
    )
    _display_output({"text/html": html}, kind="verdict")


def quote(**numbers: object) -> None:
    """Pass the build the numbers to insert into the prose.

    Parameters
    ----------
    **numbers
        Each value's text replaces the content of ``<span title="NAME">``, for its keyword.
    """
    texts = {name: str(number) for name, number in numbers.items()}
    _display_output({"text/plain": ""}, kind="numbers", numbers=texts)


def _as_table(item: Table | pd.DataFrame, caption: str) -> Table:
    return item if isinstance(item, Table) else Table(item, caption)


def _display_link(table: Table, name: str, kind: str) -> None:
    csv = table.to_csv()
    url = f"data:text/csv;base64,{base64.b64encode(csv).decode()}"
    link = f'<a download="{name}.csv" href="{url}">{name}.csv</a>'
    html = f'<p class="attachment">{link}: {escape(table.caption)}</p>'
    _display_csv(html, csv, name, kind, table.caption)


def _display_csv(html: str, csv: bytes, name: str, kind: str, caption: str) -> None:
    bundle = {"text/html": html, "text/csv": csv.decode()}
    _display_output(bundle, kind=kind, file=f"{name}.csv", caption=caption)


def _display_output(bundle: dict[str, str], **metadata: Any) -> None:
    display(bundle, raw=True, metadata={"fairrepro": metadata})
