"""The base class of every survival estimator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fairrepro.data.encoding import Encoder
from fairrepro.metrics.concordance import concordance_index
from fairrepro.models.curves import Curves
from fairrepro.models.risk_sets import estimate_baseline
from fairrepro.utils.array_types import Bools, Floats, Outcomes
from fairrepro.utils.checks import check_lengths, check_outcomes
from fairrepro.utils.frames import convert_to_pandas


class SurvivalEstimator(BaseEstimator):
    """A model that encodes and scales its own features, and predicts a log-hazard."""

    unique_times_: Floats

    def predict(self, X: Any) -> Floats:
        """Return each person's log-hazard; higher means riskier.

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            The features that the model was fitted with. A table's columns are matched by name.
        """
        return self._predict_encoded(self._encode(X))

    def score(self, X: Any, y: Outcomes) -> float:
        """Return Harrell's C-index.

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            The features that the model was fitted with.
        y : structured array of shape (n,)
            Event indicator, then time.
        """
        return concordance_index(y, self.predict(X))

    def survival_curves(self, X: Any) -> Curves:
        """Return a function from times to survival probabilities, of shape (people, times).

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            The features that the model was fitted with.
        """
        log_hazard = self.predict(X)
        return Curves(self.unique_times_, self.log_baseline_[None], log_hazard)

    def predict_survival_function(self, X: Any, return_array: bool = False) -> np.ndarray:
        """Return each person's survival curve, as in scikit-survival.

        For many people, :meth:`survival_curves` needs far less memory.

        Parameters
        ----------
        X : array or DataFrame of shape (n, p)
            The features that the model was fitted with.
        return_array : bool
            Return the values at ``unique_times_``, in place of a step function for each person.
        """
        values = self.survival_curves(X)(self.unique_times_)
        return values if return_array else self._make_step_functions(values)

    def predict_cumulative_hazard_function(self, X: Any, return_array: bool = False) -> np.ndarray:
        """Return each person's cumulative hazard, as in scikit-survival.

        Parameters
        ----------
        X, return_array
            As for :meth:`predict_survival_function`.
        """
        values = self._predict_cumulative_hazard(X)
        return values if return_array else self._make_step_functions(values)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "unique_times_")

    def _predict_encoded(self, rows: Floats) -> Floats:
        raise NotImplementedError

    def _predict_cumulative_hazard(self, X: Any) -> Floats:
        return self.survival_curves(X).cumulative_hazard(self.unique_times_)

    def _make_step_functions(self, values: Floats) -> np.ndarray:
        from sksurv.functions import StepFunction

        return np.array([StepFunction(self.unique_times_, row) for row in values], dtype=object)

    def _encode(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.encoder_.transform(X)

    def _fit_encoder(self, X: Any, y: Outcomes) -> tuple[Floats, Bools, Floats]:
        """Discard any earlier fit, learn the encoding of ``X``, and return (rows, event, time)."""
        event, time = check_outcomes(y)
        X = convert_to_pandas(X)
        encoder = Encoder(X)
        rows = encoder.transform(X)
        check_lengths(X=rows, y=time)
        for name in list(vars(self)):
            if name.endswith("_"):
                delattr(self, name)
        self.encoder_ = encoder
        self.n_features_in_ = len(encoder.columns)
        if isinstance(X, pd.DataFrame):
            self.feature_names_in_ = np.array(encoder.columns, dtype=object)
        return rows, event, time

    def _get_baseline_ties(self) -> str:
        return "efron"

    def _fit_baseline(self, rows: Floats, event: Bools, time: Floats) -> None:
        log_hazard = self._predict_encoded(rows)
        self.unique_times_, self.log_baseline_ = estimate_baseline(
            event, time, log_hazard, self._get_baseline_ties()
        )
