"""Table 2's format: our scores beside the paper's."""

import pandas as pd

from fairrepro.data.datasets import title
from fairrepro.models.names import FAIR
from fairrepro.paper.published import (
    BASELINES,
    METRICS,
    TABLE2,
    K,
    counterpart,
    find_best,
    relative_gains,
)
from fairrepro.tables import Table, headings, percent, scores
from fairrepro.utils.checks import check_choice
from fairrepro.validation.comparability import get_k
from fairrepro.validation.compare import means

CAPTION = "Table 2. Held-out scores in per cent; ± is half a 95% interval, and the best is in bold."
GAIN = "The gain is {subject}'s over the best baseline, positive when for the better."


def table2(rows: pd.DataFrame, k: int | None = None, *, subject: str = FAIR) -> Table:
    """Return Table 2 for whatever models and datasets are in ``rows``.

    Parameters
    ----------
    rows : DataFrame
        From ``cross_validate``, with a ``dataset`` column. The paper's numbers stand beside those
        of its own datasets, and of their stand-ins. Its FNDCG is at k = 10, and is headed so.
    k : int, optional
        The list length, which is needed only for rows that do not record it.
    subject : str
        The model whose gain is shown, if the paper's four baselines are in ``rows``.
    """
    if "dataset" not in rows:
        raise ValueError('rows needs a "dataset" column; add it with rows.assign(dataset=name).')
    if subject != FAIR:
        check_choice(subject, "subject", list(rows["model"].unique()))
    headings_by_source = {"Paper": headings(K), "Ours": headings(get_k(rows, k))}
    cells = {}
    bold = {}
    for name, dataset_rows in rows.groupby("dataset", sort=False):
        cells[title(name)], bold[title(name)] = _format_dataset(
            dataset_rows, counterpart(name), headings_by_source, subject
        )
    frame = pd.concat(cells, names=["Dataset", "Model"]).fillna("")
    columns = [
        (labels[metric], source)
        for metric in METRICS
        for source, labels in headings_by_source.items()
    ]
    caption = CAPTION
    if "Gain" in frame.index.unique("Model"):
        caption += f" {GAIN.format(subject=subject)}"
    return Table(frame[[column for column in columns if column in frame]], caption, pd.concat(bold))


def _format_dataset(
    rows: pd.DataFrame,
    dataset: str | None,
    headings_by_source: dict[str, dict[str, str]],
    subject: str,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return one dataset's cells, and which of them are the best of their column."""
    ours = means(rows)
    values = {"Ours": ours}
    text = {"Ours": scores(rows, METRICS).set_axis(METRICS, axis=1)}
    if dataset is not None:
        values["Paper"] = TABLE2.loc[dataset].reindex(ours.index)
        text["Paper"] = values["Paper"].map(percent, digits=2)
    has_gain = set(ours.index) >= {subject, *BASELINES}
    cells = {}
    bold = {}
    for source, table in values.items():
        for metric in METRICS:
            column = text[source][metric].to_dict()
            if has_gain and pd.notna(gain := relative_gains(table, subject)[metric]):
                column["Gain"] = f"{percent(gain, signed=True)}%"
            if source == "Ours" and metric == "fndcg":
                column["Chance"] = percent(rows["chance"].mean())
            heading = headings_by_source[source][metric]
            cells[heading, source] = column
            bold[heading, source] = {find_best(table, metric): table[metric].notna().any()}
    return pd.DataFrame(cells), pd.DataFrame(bold)
