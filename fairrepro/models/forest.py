"""The random survival forest baseline."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fairrepro.models.base import SurvivalEstimator
from fairrepro.models.curves import Curves
from fairrepro.utils.array_types import Floats, Outcomes
from fairrepro.utils.checks import check_count, make_outcomes


@dataclass(kw_only=True, repr=False, eq=False)
class RandomSurvivalForest(SurvivalEstimator):
    """scikit-survival's random survival forest (Ishwaran et al., 2008), bounded in size.

    A tree sees at most ``max_samples`` people and ``time_bins`` times, so the forest stays under
    ``2 * n_estimators * max_samples / min_samples_leaf`` nodes however large the cohort. The
    log-hazard is the log of the ensemble's risk score.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    min_samples_leaf : int
        The fewest people in a leaf.
    max_samples : int
        The most people drawn, with replacement, for a tree.
    time_bins : int
        Times are rounded to this many quantiles of the event times, and the end of follow-up.
    random_state : int or None
        Seeds each tree's sample and candidate features.
    n_jobs : int, optional
        Threads that grow trees.
    """

    n_estimators: int = 100
    min_samples_leaf: int = 15
    max_samples: int = 2500
    time_bins: int = 64
    random_state: int | None = 0
    n_jobs: int | None = None

    def fit(self, X: Any, y: Outcomes) -> Self:
        """Fit to features ``X`` and (event, time) outcomes ``y``."""
        from sksurv import ensemble

        bins = check_count(self.time_bins, "time_bins", 2)
        rows, event, time = self._fit_encoder(X, y)
        edges = np.unique(time)
        if len(edges) > bins:
            quantiles = np.quantile(time[event], np.linspace(0, 1, bins), method="nearest")
            edges = np.union1d(quantiles, edges[[0, -1]])
        rounded = edges[np.searchsorted((edges[1:] + edges[:-1]) / 2, time)]
        self.forest_ = ensemble.RandomSurvivalForest(
            self.n_estimators,
            min_samples_leaf=self.min_samples_leaf,
            max_samples=min(check_count(self.max_samples, "max_samples"), len(rows)),
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        ).fit(rows.astype(np.float32), make_outcomes(event, rounded))
        self.unique_times_ = self.forest_.unique_times_
        return self

    def survival_curves(self, X: Any) -> Curves:
        """Return a function from times to survival probabilities, of shape (people, times)."""
        survival = self._average_trees(self._encode(X), lambda nodes: nodes[:, :, 1])
        return Curves.from_survival(self.unique_times_, survival)

    def _predict_cumulative_hazard(self, X: Any) -> Floats:
        """Average the trees' Nelson-Aalen estimates; their survival curves are Kaplan-Meier's."""
        return self._average_trees(self._encode(X), lambda nodes: nodes[:, :, 0])

    def _predict_encoded(self, rows: Floats) -> Floats:
        is_event_time = self.forest_.is_event_time_
        risk = self._average_trees(rows, lambda nodes: nodes[:, is_event_time, 0].sum(axis=1))
        # Someone whose every leaf lacks events gets the minimum that one event could add.
        return np.log(np.maximum(risk, 1 / (self.n_estimators * self.max_samples)))

    def _average_trees(self, rows: Floats, select: Any) -> Any:
        """Average part of each tree's (node, time, [cumulative hazard, survival]) table.

        Applying ``select`` before the lookup avoids a people-by-times array for each tree.
        """
        single = rows.astype(np.float32)
        trees = [estimator.tree_ for estimator in self.forest_.estimators_]
        return sum(select(tree.value)[tree.apply(single)] for tree in trees) / len(trees)
