"""The risk level of each of CellCox's cells, chosen so that cells at near levels are similar.

FNDCG rewards a person whose neighbours in risk are also their neighbours in features. So the levels
are restricted to a grid, and coordinate ascent moves one cell at a time to maximise

    gamma * (estimated FNDCG - estimated neighbour gap) - squared distance from the modelled risk.

The method is our own. It reads features and modelled risks, never an outcome.
"""

from collections.abc import Iterator

import numpy as np
from sklearn.neighbors import NearestNeighbors

from fairrepro.utils.array_types import Floats, Ints

GRID_SIZE = 50
MAX_SWEEPS = 10
GAMMA_COUNT = 6  # gamma and its successive halves
NEAR_COUNT = 40  # training neighbours that correspond to the 10 nearest in a test fold
MAX_NEIGHBOURS = 200  # gains beyond these are negligible
BANDWIDTH = 1.5  # of a person's output list on the risk scale, in units of sqrt(SD of risk / n)
# The neighbour gap counts by its change relative to its initial value plus GAP_OFFSET.
GAP_WEIGHT = 0.4
GAP_OFFSET = 0.05
# A move's cost is relative to the risk's variance, capped to keep strong models calibrated.
MAX_VARIANCE = 0.5


def generate_levels(rows: Floats, risk: Floats, cell: Ints, gamma: float) -> Iterator[Floats]:
    """Yield the cells' levels at ``gamma``, at its successive halves, and last their mean risks.

    ``risk`` is centred. The levels are scaled so that it regresses on them with slope 1, so that
    spreading them gains nothing.
    """
    size = np.bincount(cell)
    mean = np.bincount(cell, risk) / size
    if gamma > 0 and np.ptp(mean) > 1e-9:
        grid = np.linspace(mean.min(), mean.max(), GRID_SIZE)
        cost = size[:, None] * (mean[:, None] - grid) ** 2 / min(risk.var(), MAX_VARIANCE) / gamma
        bandwidth = BANDWIDTH * np.sqrt(risk.std() / len(risk))
        kernel = np.exp(-np.abs(grid[:, None] - grid) / bandwidth)
        gain, adjacency = _compute_affinities(rows, cell)
        rank = np.searchsorted(np.sort(risk), grid) / len(risk)
        gap = np.abs(rank[:, None] - rank)
        start = cost.argmin(axis=1)
        gap *= GAP_WEIGHT / (GAP_OFFSET + (adjacency * gap[start][:, start]).sum() / len(risk))
        for multiplier in 2.0 ** np.arange(GAMMA_COUNT):
            index = _run_ascent(size, multiplier * cost, gain, kernel, adjacency + adjacency.T, gap)
            if np.ptp(index) > 0:
                level = grid[index] - np.average(grid[index], weights=size)
                yield level * (size * level * mean).sum() / (size * level**2).sum()
    yield mean


def _compute_affinities(rows: Floats, cell: Ints) -> tuple[Floats, Floats]:
    """Return, from cell to cell, the summed gains (Eq. 11) and shares of near neighbours.

    A person's gains are relative to the mean of their ``NEAR_COUNT`` largest.
    """
    search = NearestNeighbors(n_neighbors=min(MAX_NEIGHBOURS, len(rows) - 1), algorithm="brute")
    distance, neighbour = search.fit(rows).kneighbors()
    gains = np.exp(distance[:, :1] - distance)
    gains /= gains[:, :NEAR_COUNT].mean(axis=1, keepdims=True)
    nearest = neighbour[:, :NEAR_COUNT]
    gain, adjacency = np.zeros((2, cell.max() + 1, cell.max() + 1))
    np.add.at(gain, (cell[:, None], cell[neighbour]), gains)
    np.add.at(adjacency, (cell[:, None], cell[nearest]), 1 / nearest.shape[1])
    return gain, adjacency


def _run_ascent(
    size: Ints, cost: Floats, gain: Floats, kernel: Floats, adjacency: Floats, gap: Floats
) -> Ints:
    """Move one cell at a time to its best grid index, until none moves.

    A cell's estimated FNDCG is a kernel-weighted mean: its total gain from the people at near
    levels, over their density. The density starts at 2, so that a tiny cell cannot fill its lists.
    """
    index = cost.argmin(axis=1)
    cells = np.arange(len(size))
    total_gain = gain @ kernel[index]
    density = 2 + size @ kernel[index]
    for _ in range(MAX_SWEEPS):
        previous = index.copy()
        for cell in cells:
            total_gain -= np.outer(gain[:, cell], kernel[index[cell]])
            density -= size[cell] * kernel[index[cell]]
            # Every cell's FNDCG (rows), with this cell at each grid index (columns).
            fndcg = total_gain[cells, index, None] + gain[:, cell, None] * kernel[index]
            fndcg /= density[index, None] + size[cell] * kernel[index]
            fndcg[cell] = (total_gain[cell] + gain[cell, cell]) / (density + size[cell])
            neighbour_gap = (adjacency[cell] * (cells != cell)) @ gap[index]
            index[cell] = np.argmax(fndcg.sum(axis=0) - neighbour_gap - cost[cell])
            total_gain += np.outer(gain[:, cell], kernel[index[cell]])
            density += size[cell] * kernel[index[cell]]
        if (index == previous).all():
            break
    return index
