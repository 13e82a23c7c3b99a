"""One colour-blind-safe style for every figure, with one colour a model."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from fairrepro.models.names import CELLS, COX, FAIR, LIPSCHITZ, SUMMED

# Okabe and Ito's colours, with indigo and grey for their yellow and black.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#777777")
GREY = PALETTE[7]
_MODELS = {
    COX: (PALETTE[0], "o"),
    "DeepSurv": (PALETTE[4], "s"),
    "RSF": (PALETTE[2], "^"),
    "FDCPH": (PALETTE[3], "v"),
    FAIR: (PALETTE[5], "D"),
    SUMMED: ("#882255", "d"),
    f"{FAIR} (hidden layer)": ("#999933", "p"),
    LIPSCHITZ: (PALETTE[1], "X"),
    CELLS: (PALETTE[6], "P"),
}
_OTHER_COLOURS = ("black", "#8C510A", "#AA4499", "#44AA99", GREY)
_OTHER_MARKERS = "*h<>12x+"


def look(model: str, others: list[str] | None = None) -> dict[str, Any]:
    """Return a model's colour and marker, as keyword arguments for Matplotlib.

    Parameters
    ----------
    model : str
        The model's name. Each of the book's models has a fixed style.
    others : list of str, optional
        All the names in the figure. Any other model's style depends on its index among these.
    """
    if model in _MODELS:
        colour, marker = _MODELS[model]
        return {"color": colour, "marker": marker}
    index = [name for name in others or [model] if name not in _MODELS].index(model)
    return {
        "color": _OTHER_COLOURS[index % len(_OTHER_COLOURS)],
        "marker": _OTHER_MARKERS[index % len(_OTHER_MARKERS)],
    }


def use_style() -> None:
    """Draw every later figure in the house style."""
    sns.set_style("whitegrid", {"font.family": "DejaVu Sans", "grid.color": "#E8E8E8"})
    mpl.rc("axes", prop_cycle=cycler(color=PALETTE), titlesize=11)
    mpl.rc("axes.spines", right=False, top=False)
    mpl.rc("legend", frameon=False)


@contextmanager
def styled() -> Iterator[None]:
    """Use the house style within a block or a decorated function only."""
    with mpl.rc_context():
        use_style()
        yield


def panels(
    count: int = 1,
    *,
    columns: int | None = None,
    height: float = 3.2,
    width: float = 9.0,
    **shared: Any,
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its axes, row by row.

    Parameters
    ----------
    count : int
        The number of panels.
    columns : int, optional
        By default, up to three panels share a row, and more are in two columns.
    height, width : float
        One row's height and the figure's width, in inches.
    **shared
        For ``Figure.subplots``, as in ``sharey=True``.
    """
    columns = columns or (count if count <= 3 else 2)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in grid[count:]:
        unused.remove()
    return figure, grid[:count]


def legend_below(figure: Figure, columns: int = 4) -> None:
    """Give a figure one legend for all its panels.

    Parameters
    ----------
    figure : Figure
        Its panels supply the entries.
    columns : int
        The legend's number of columns.
    """
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)


def png(figure: Figure) -> bytes:
    """Return a figure as an image for a page.

    Parameters
    ----------
    figure : Figure
        The figure to render as a PNG file.
    """
    with BytesIO() as buffer:
        figure.savefig(buffer, format="png", dpi=130)
        return buffer.getvalue()
