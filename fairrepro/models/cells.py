"""CellCox, our own model: similar people share a cell, and a cell shares a risk.

Its constants were set on half of the book's outside cohorts, and on ROSSI, COMPAS and SUPPORT.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.utils import gen_batches
from threadpoolctl import threadpool_limits

from fairrepro.models.base import SurvivalEstimator
from fairrepro.models.cell_levels import generate_levels
from fairrepro.models.risk import RiskModel, space_evenly
from fairrepro.utils.array_types import Floats, Ints, Outcomes
from fairrepro.utils.checks import check_count, check_number
from fairrepro.utils.linalg import multiply_rows

RISK_SAMPLE_SIZE = 100_000
CELL_SAMPLE_SIZE = 20_000
MAX_CELL_COUNT = 1000
# The candidate weights of the standardised risk in k-means, where each feature has weight 1.
RISK_WEIGHTS = 1.2 * 1.4 ** np.arange(12)
# The share of a person's own modelled risk in their score, which orders the people of a cell.
INDIVIDUAL_SHARE = 0.02
# The people, evenly spaced by risk, against whom a loss of C-index is estimated.
REFERENCE_COUNT = 100


@dataclass(kw_only=True, repr=False, eq=False)
class CellCox(SurvivalEstimator):
    """An accurate risk model, coarsened into cells of similar people. It is not from the paper.

    The risk model is a ridge Cox model with rank and RBF features. k-means on the standardised
    features and that risk defines the cells. Each cell then gets a level near its mean risk,
    shifted so that cells at near levels hold similar people.

    Risk jumps at a cell's border. Given protected attributes, the cells will split people by them:
    fit on ``cohort.blind()``.

    Parameters
    ----------
    gamma : float
        How far levels may move for fairness; at 0, each is its cell's mean risk.
    n_cells : int, optional
        At most 1,000; by default 1.2 times the root of the number of people. There are never more
        cells than distinct rows.
    tolerance : float
        The risk's weight in k-means rises until, by the risk model's own estimate, the cells'
        mean risks lose at most this much of its C-index.
    max_loss : float
        ``gamma`` is halved until, by the same estimate, the levels lose at most this much.
        Held-out losses can be larger: compare with ``CoxPH`` by cross-validation.
    feature_weights : mapping of column to number, optional
        Each feature's weight in "similar", as in ``metrics.Similarity``. The risk model ignores it.
    random_state : int or None
        Seeds the samples of a large cohort: 100,000 people for the risk model, and 20,000 for the
        cells and levels. Nothing else is random.

    Attributes
    ----------
    cells_ : DataFrame
        A row a cell, from the lowest level up: its training ``people`` and their ``events``, its
        level ``log_hazard``, and its people's ``mean_risk`` under :meth:`predict_risk`.
        :meth:`apply` says who is in each.
    """

    gamma: float = 1.0
    n_cells: int | None = None
    tolerance: float = 0.006
    max_loss: float = 0.015
    feature_weights: Mapping[Any, float] | None = None
    random_state: int | None = 0

    def fit(self, X: Any, y: Outcomes) -> Self:
        """Fit to features ``X`` and (event, time) outcomes ``y``."""
        for name in ("gamma", "tolerance", "max_loss"):
            check_number(getattr(self, name), name)
        if self.n_cells is not None and check_count(self.n_cells, "n_cells") > MAX_CELL_COUNT:
            raise ValueError(f"n_cells must be at most {MAX_CELL_COUNT:,}, not {self.n_cells:,}.")
        if self.random_state is not None:
            check_count(self.random_state, "random_state", 0)
        rows, event, time = self._fit_encoder(X, y)
        self.weights_ = self.encoder_.expand_weights(self.feature_weights or {})
        shuffled = np.random.default_rng(self.random_state).permutation(len(rows))
        sample = np.sort(shuffled[:RISK_SAMPLE_SIZE])
        with threadpool_limits(1):  # the order of a threaded sum would affect its rounding
            self.risk_ = RiskModel(rows[sample], event[sample], time[sample])
            self._fit_cells(rows[np.sort(shuffled[:CELL_SAMPLE_SIZE])])

        cell, risk = self._assign_cells(rows)
        people = pd.DataFrame({"cell": cell, "event": event, "risk": risk}).groupby("cell")
        self.cells_ = people.agg(
            people=("event", "size"), events=("event", "sum"), mean_risk=("risk", "mean")
        ).join(pd.Series(self.levels_, name="log_hazard"))
        self._fit_baseline(rows, event, time)
        return self

    def apply(self, X: Any) -> Ints:
        """Return each person's cell, as a label of ``cells_``.

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            The features that the model was fitted with.
        """
        return self._assign_cells(self._encode(X))[0]

    def predict_risk(self, X: Any) -> Floats:
        """Return the risk model's log-hazard: the prediction without cells.

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            The features that the model was fitted with.
        """
        return self._assign_cells(self._encode(X))[1]

    def _fit_cells(self, rows: Floats) -> None:
        """Set ``centres_``, ``levels_``, and the risk's weight in k-means, ``stretch_``."""
        features = rows * self.weights_
        risk = self.risk_(rows)
        risk_scale = self.weights_.max() / risk.std() if risk.std() > 1e-9 else 0.0
        # k-means starts from distinct people evenly spaced by risk, so it needs no seed.
        _, distinct = np.unique(np.c_[risk.round(6), features], axis=0, return_index=True)
        starts = distinct[space_evenly(len(distinct), self.n_cells or int(1.2 * len(rows) ** 0.5))]
        for risk_weight in risk_scale * RISK_WEIGHTS:
            points = np.column_stack([features, risk_weight * risk])
            k_means = KMeans(len(starts), init=points[starts], max_iter=30).fit(points)
            self.stretch_ = risk_weight
            self.centres_ = k_means.cluster_centers_
            if estimate_c_index_loss(risk, self.centres_[k_means.labels_, -1]) <= self.tolerance:
                break
        occupied, cell = np.unique(self._assign_cells(rows)[0], return_inverse=True)
        for levels in generate_levels(features, risk - risk.mean(), cell, self.gamma):
            if estimate_c_index_loss(risk, levels[cell]) <= self.max_loss:
                break
        order = np.argsort(levels, kind="stable")
        self.centres_ = self.centres_[occupied[order]]
        self.levels_ = levels[order] + risk.mean()

    def _assign_cells(self, rows: Floats) -> tuple[Ints, Floats]:
        """Return each row's nearest centre and modelled risk."""
        half_norms = (self.centres_**2).sum(axis=1) / 2
        cell = np.empty(len(rows), np.int64)
        risk = np.empty(len(rows))
        for batch in gen_batches(len(rows), 4096):
            risk[batch] = self.risk_(rows[batch])
            points = np.column_stack([rows[batch] * self.weights_, self.stretch_ * risk[batch]])
            cell[batch] = (multiply_rows(points, self.centres_.T.copy()) - half_norms).argmax(
                axis=1
            )
        return cell, risk

    def _predict_encoded(self, rows: Floats) -> Floats:
        cell, risk = self._assign_cells(rows)
        return (1 - INDIVIDUAL_SHARE) * self.levels_[cell] + INDIVIDUAL_SHARE * risk


def estimate_c_index_loss(risk: Floats, score: Floats) -> float:
    """Return the C-index that ``score`` loses if ``risk`` is the true log-hazard.

    Of two people ``d`` apart in log-hazard, the riskier has the event first with a probability
    that exceeds the other's by ``tanh(d / 2)``.
    """
    others = np.argsort(risk, kind="stable")[space_evenly(len(risk), REFERENCE_COUNT)]
    margin = np.tanh((risk[:, None] - risk[others]) / 2)
    return np.mean(np.abs(margin) - margin * np.sign(score[:, None] - score[others])) / 2
