"""Figures of the per-fold rows of ``cross_validate``, with a panel or a row for each dataset."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fairrepro.data.datasets import title
from fairrepro.models.names import COX
from fairrepro.plots.style import GREY, legend_below, look, panels, styled
from fairrepro.tables.results import get_headings
from fairrepro.validation.comparability import SIMILARITY_METRICS, check_same_similarity, get_k
from fairrepro.validation.compare import means, summarise


def dataset_panels(
    rows: pd.DataFrame, **options: Any
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """Return a figure, and for each dataset a titled panel with that dataset's rows.

    Parameters
    ----------
    rows : DataFrame
        With a ``dataset`` column.
    **options
        For :func:`panels`.
    """
    datasets = rows.groupby("dataset", sort=False)
    figure, grid = panels(len(datasets), **options)
    pairs = []
    for axes, (name, dataset_rows) in zip(grid, datasets, strict=True):
        axes.set_title(title(name))
        pairs.append((axes, dataset_rows))
    return figure, pairs


@styled()
def fairness_against_accuracy(rows: pd.DataFrame, k: int | None = None) -> Figure:
    """Plot each model's FNDCG against its C-index, with 95% intervals, a panel a dataset.

    Parameters
    ----------
    rows : DataFrame
        From ``cross_validate``, with a ``dataset`` column.
    k : int, optional
        The list length in the axis label, which is needed only for rows that do not record it.
    """
    k = get_k(rows, k)
    figure, datasets = dataset_panels(rows, height=3.4)
    names = list(rows["model"].unique())
    for axes, dataset_rows in datasets:
        check_same_similarity(dataset_rows)
        c_index = 100 * summarise(dataset_rows, "c_index")
        fndcg = 100 * summarise(dataset_rows, "fndcg")
        for model, x, _, x_high in c_index.itertuples():
            y, _, y_high = fndcg.loc[model]
            axes.errorbar(
                x,
                y,
                xerr=x_high - x,
                yerr=y_high - y,
                linestyle="",
                elinewidth=0.8,
                label=model,
                **look(model, names),
            )
        axes.axhline(100 * dataset_rows["chance"].mean(), color=GREY, linestyle=":", label="Chance")
        axes.set(xlabel="C-index (%)", ylabel=f"FNDCG@{k} (%)", ylim=0)
    legend_below(figure, 6 if len(names) <= 5 else 4)
    return figure


@styled()
def sweep(
    rows: pd.DataFrame,
    along: str,
    label: str,
    metrics: Sequence[str],
    k: int | None = None,
    *,
    name: str | None = None,
) -> Figure:
    """Plot each metric along a swept column, with a 95% band, beside the Cox model and chance.

    There is a row of panels for each dataset, and a column for each metric.

    Parameters
    ----------
    rows, k
        As for :func:`fairness_against_accuracy`.
    along : str
        The swept column. The swept models are those with a value in it.
    label : str
        That axis's label.
    metrics : sequence of str
        The columns to plot.
    name : str, optional
        The line's label. By default it has the first and last swept models' names.
    """
    titles = get_headings(rows, metrics, k)
    swept_models = rows.dropna(subset=along).sort_values(along, kind="stable")["model"]
    name = name or " to ".join(map(str, swept_models.iloc[[0, -1]].unique()))
    datasets = rows.groupby("dataset", sort=False)
    figure, flat = panels(
        len(datasets) * len(metrics), columns=len(metrics), height=2.1, sharex=True
    )
    figure.set_figheight(figure.get_figheight() + 0.7)
    grid = np.array(flat).reshape(-1, len(metrics))
    for axes_row, (dataset, dataset_rows) in zip(grid, datasets, strict=True):
        axes_row[0].set_ylabel(title(dataset))
        for axes, metric in zip(axes_row, metrics, strict=True):
            _draw_sweep(axes, dataset_rows, along, metric, name)
    for top, bottom, metric in zip(grid[0], grid[-1], metrics, strict=True):
        top.set_title(f"{titles.get(metric, metric)} (%)")
        bottom.set_xlabel(label)
    legend_below(figure)
    return figure


def _draw_sweep(axes: Axes, rows: pd.DataFrame, along: str, metric: str, name: str) -> None:
    if metric in SIMILARITY_METRICS:
        check_same_similarity(rows)
    swept = rows.dropna(subset=along).sort_values(along, kind="stable")
    x = means(swept)[along]
    band = 100 * summarise(swept, metric)
    axes.fill_between(x, band["low"], band["high"], color=look(name)["color"], alpha=0.18, lw=0)
    axes.plot(x, band["mean"], markersize=3, label=name, **look(name))
    cox = rows.loc[rows["model"] == COX, metric]
    if len(cox):
        axes.axhline(100 * cox.mean(), color=look(COX)["color"], linestyle="--", label=COX)
    if metric == "fndcg":
        axes.axhline(100 * swept["chance"].mean(), color=GREY, linestyle=":", label="Chance")
        axes.set_ylim(0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
