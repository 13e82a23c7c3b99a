"""Figures of the group metrics: dots with their intervals."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairrepro.plots.style import PALETTE, legend_below, panels, styled
from fairrepro.tables.groups import LABELS, UNDEFINED


def dots(axes: Axes, table: pd.DataFrame, column: str) -> None:
    """Draw a column of fractions as dots with intervals.

    Parameters
    ----------
    axes : Axes
        The panel to draw in.
    table : DataFrame
        Indexed by two levels. The first, such as the model, sets the colour; the second, the row.
    column : str
        The column to draw. ``COLUMN_low`` and ``COLUMN_high`` hold its interval.
    """
    series = table.index.unique(0)
    labels = table.index.unique(1)
    offsets = np.linspace(-0.35, 0.35, len(series) + 2)[1:-1]
    for name, offset, colour, marker in zip(series, offsets, cycle(PALETTE), cycle("osD^v")):
        rows = table.loc[name].reindex(labels)
        x = rows[column]
        y = np.arange(len(labels)) + offset
        axes.hlines(y, rows[f"{column}_low"], rows[f"{column}_high"], color=colour)
        axes.plot(x, y, marker, color=colour, markersize=5, label=name)
        for height in y[x.isna()]:
            axes.text(0.03, height, UNDEFINED, transform=axes.get_yaxis_transform(), c=colour)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=5, steps=[1, 2, 2.5, 5, 10])
    axes.xaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    axes.grid(axis="y", visible=False)


@styled()
def rates_by_group(table: pd.DataFrame, rates: Sequence[str] = ("fpr", "fnr", "ppv")) -> Figure:
    """Draw a panel of :func:`dots` for each rate.

    Parameters
    ----------
    table : DataFrame
        Tables of ``group_rates`` with intervals, concatenated under a key for each model.
    rates : sequence of str
        The columns to draw.
    """
    height = 1.5 + 0.4 * len(table.index.unique(1))
    figure, grid = panels(len(rates), columns=len(rates), height=height, sharex=True, sharey=True)
    for axes, rate in zip(grid, rates, strict=True):
        dots(axes, table, rate)
        axes.set_title(LABELS[rate])
    legend_below(figure)
    return figure
