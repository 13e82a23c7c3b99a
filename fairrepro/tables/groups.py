"""Tables of the group metrics. Each shows counts, and an undefined value as "undefined"."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairrepro.tables.format import percent
from fairrepro.tables.table import Table

UNDEFINED = "undefined"
COUNTS = {"count": "People", "censored": "Censored early", "events": "Events"}
LABELS = {
    "base_rate": "Base rate",
    "selection_rate": "Selection rate",
    "accuracy": "Accuracy",
    "fpr": "FPR",
    "fnr": "FNR",
    "tpr": "TPR",
    "ppv": "PPV",
    "concordance": "Concordance, any partner",
    "c_index": "C-index within group",
    "predicted": "Predicted risk",
    "observed": "Kaplan-Meier risk",
    "brier": "Brier score",
}
DEFAULT_COLUMNS = ("base_rate", "selection_rate", "fpr", "fnr", "ppv")


def format_estimate(row: pd.Series, name: str, digits: int = 1, scale: float = 1) -> str:
    """Format ``row[name]`` in per cent, with its interval if ``row`` has ``name_low``."""
    if np.isnan(row.get(name, np.nan)):
        return UNDEFINED
    value, low, high = (
        percent(scale * row.get(name + suffix, np.nan), digits) for suffix in ("", "_low", "_high")
    )
    return value if pd.isna(row.get(f"{name}_low")) else f"{value} ({low}–{high})"


def group_table(
    values: pd.DataFrame, caption: str, columns: Sequence[str] = DEFAULT_COLUMNS, *, digits: int = 1
) -> Table:
    """Format a table of metrics by group, with its counts first.

    Parameters
    ----------
    values : DataFrame
        From ``group_rates``, ``horizon_rates``, ``group_concordance`` or ``group_calibration``.
    caption : str
        The text above the table.
    columns : sequence of str
        The columns to show in per cent, with any intervals. Absent ones are skipped.
    digits : int
        Decimal places.
    """
    counts = [name for name in COUNTS if name in values]
    frame = values[counts].rename(columns=COUNTS)
    for name in columns:
        if name in values:
            cells = [format_estimate(row, name, digits) for _, row in values.iterrows()]
            frame[LABELS.get(name, name)] = cells
    return Table(_capitalise_index_names(frame), caption)


def gaps_table(gaps: pd.DataFrame, caption: str) -> Table:
    """Format a table of gaps between groups.

    Parameters
    ----------
    gaps : DataFrame
        From ``group_gaps`` or ``horizon_gaps``, or several of those concatenated.
    caption : str
        The text above the table.
    """
    rows = [
        {
            "Gap, points": format_estimate(row, "gap"),
            "Ratio": format_estimate(row, "ratio", 2, scale=0.01),
            "Gap set by": UNDEFINED
            if pd.isna(row["gap"])
            else f"{LABELS[row['rate']]}: {row['highest']} above {row['lowest']}",
            "Groups": f"{row['compared']} of {row['compared'] + row['left_out']}",
            "People": row["count"],
        }
        for _, row in gaps.iterrows()
    ]
    frame = _capitalise_index_names(pd.DataFrame(rows, gaps.index).rename(index=_capitalise_first))
    ratio = "The ratio is the lowest rate over the highest; for equalised odds, the worse of two."
    return Table(frame, f"{caption} {ratio}")


def _capitalise_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def _capitalise_index_names(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.rename_axis([_capitalise_first(str(name)) for name in frame.index.names])
