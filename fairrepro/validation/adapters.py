"""Adapt scikit-survival's estimators, bare or wrapped, to the inputs and outputs of ours."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer
from sksurv import ensemble, linear_model, meta, metrics, tree
from sksurv.base import SurvivalAnalysisMixin
from sksurv.functions import StepFunction
from sksurv.kernels import ClinicalKernelTransform

from fairrepro.models.curves import Curves, breslow
from fairrepro.utils.array_types import Floats, Ints, Outcomes
from fairrepro.utils.checks import check_outcomes, check_row_order
from fairrepro.utils.frames import as_frame, check_text_labels

_CATEGORY_READERS = ClinicalKernelTransform, ColumnTransformer, FeatureUnion, FunctionTransformer
_TREES = tree.SurvivalTree, ensemble.RandomSurvivalForest, ensemble.ExtraSurvivalTrees
_SCORERS = (
    metrics.as_concordance_index_ipcw_scorer,
    metrics.as_cumulative_dynamic_auc_scorer,
    metrics.as_integrated_brier_score_scorer,
)


def encode_features(model: Any, X: pd.DataFrame, train: Ints) -> pd.DataFrame:
    """Return everyone's features as ``model`` accepts them. Numeric columns are unchanged.

    Where it needs numbers, a category becomes 0/1 columns for all its levels in ``train`` but the
    first. A level that ``train`` lacks is encoded as the average person.
    """
    X = as_frame(X)
    categories = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    if not categories or not _needs_numbers(model):
        return X
    for name in categories:
        check_text_labels(X[name])
    dummies = pd.concat(
        [_encode_dummies(X[name].astype(str), train) for name in categories], axis=1
    )
    # Collinear columns, as when two features are missing together, would make a Cox fit fail.
    centred = (dummies.iloc[train] - dummies.iloc[train].mean()).to_numpy()
    if dummies.shape[1]:
        order = linalg.qr(centred, mode="r", pivoting=True)[1]
        dummies = dummies.iloc[:, np.sort(order[: np.linalg.matrix_rank(centred)])]
    return pd.concat([X.drop(columns=categories), dummies], axis=1).rename(columns=str)


def predict_fold(
    model: Any, X: pd.DataFrame, times: Floats, X_train: pd.DataFrame, y_train: Outcomes
) -> tuple[Floats, Curves | None]:
    """Return a fitted model's log-hazards for ``X``, and survival curves where they are defined.

    A log-hazard model without curves of its own gets them from Breslow's baseline hazard.
    """
    score = _predict_scores(model, X)
    inner_model, inner_X = _unwrap_model(model, X)
    curves = _predict_curves(inner_model, inner_X, times)
    source = _find_scale_source(inner_model)
    if not getattr(source, "_predict_risk_score", True):
        score = -np.log(np.maximum(score, np.finfo(float).tiny))
    elif isinstance(source, _TREES):
        # Someone whose every leaf lacks events gets the minimum that one event could add.
        minimum = 1 / (len(y_train) * getattr(source, "n_estimators", 1))
        score = np.log(np.maximum(score, minimum))
    elif curves is None and _predicts_log_hazard(inner_model):
        train_score = _predict_scores(model, X_train)
        steps, log_baseline = breslow(*check_outcomes(y_train), train_score, ties="efron")
        curves = Curves(steps, log_baseline[None], score)
    return score, curves


def _predict_scores(model: Any, X: pd.DataFrame) -> Floats:
    prediction = model.predict(X)
    check_row_order(X=X, prediction=prediction)
    return np.asarray(prediction, dtype=float)


def _predicts_log_hazard(model: Any) -> bool:
    """Return whether ``model`` predicts a log-hazard, given that it has no curves.

    The caller's own classes are required to. Of scikit-survival's, only Coxnet does.
    """
    bases = set(type(model).__mro__) - {SurvivalAnalysisMixin}
    is_library_model = any(base.__module__.startswith("sksurv.") for base in bases)
    return not is_library_model or isinstance(model, linear_model.CoxnetSurvivalAnalysis)


def _needs_numbers(model: Any) -> bool:
    """Return whether the first step to read the features is a library's, and no encoder."""
    if isinstance(model, Pipeline):
        return _needs_numbers(
            next(s for s in _get_steps(model) if not isinstance(s, SimpleImputer))
        )
    if isinstance(model, meta.Stacking):
        return all(_needs_numbers(base) for _, base in model.base_estimators)
    if not type(model).__module__.startswith(("sklearn.", "sksurv.")):
        return False
    if hasattr(getattr(model, "estimator", None), "fit"):  # a search, or another wrapper
        return _needs_numbers(model.estimator)
    return not (type(model).__name__.endswith("Encoder") or isinstance(model, _CATEGORY_READERS))


def _get_steps(pipeline: Pipeline) -> list[Any]:
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def _encode_dummies(column: pd.Series, train: Ints) -> pd.DataFrame:
    levels = sorted(column.iloc[train].unique())
    columns = {f"{column.name}={level}": column == level for level in levels[1:]}
    dummies = pd.DataFrame(columns, column.index, dtype=float)
    dummies.loc[~column.isin(levels)] = dummies.iloc[train].mean().to_numpy()
    return dummies


def _unwrap_model(model: Any, X: Any = None) -> tuple[Any, Any]:
    """Return the fitted model inside any pipelines and searches, and ``X`` as it reaches it."""
    if isinstance(model, Pipeline):
        *transformers, last = _get_steps(model)
        for transformer in transformers:
            X = None if X is None else transformer.transform(X)
        return _unwrap_model(last, X)
    if isinstance(model, _SCORERS):
        return _unwrap_model(model.estimator_, X)
    return (
        _unwrap_model(model.best_estimator_, X) if hasattr(model, "best_estimator_") else (model, X)
    )


def _find_scale_source(model: Any) -> Any:
    """Return the model that sets the scale of the predictions. An average has its members'."""
    model, _ = _unwrap_model(model)
    if isinstance(model, meta.EnsembleSelection):
        return _find_scale_source(model.fitted_models_[0].base_estimators[0])
    if type(model) is meta.Stacking:
        averaged = isinstance(model.final_estimator_, meta.MeanEstimator)
        return _find_scale_source(model.estimators_[0] if averaged else model.final_estimator_)
    return model


def _predict_curves(model: Any, X: Any, times: Floats) -> Curves | None:
    if hasattr(model, "survival_curves"):
        return model.survival_curves(X)
    if not hasattr(model, "predict_survival_function") or not len(times):
        return None
    try:
        steps = model.predict_survival_function(X)
    except NotImplementedError:  # a forest with low_memory
        return None
    except ValueError as error:
        if "`fit` must be called with" in str(error):  # Coxnet or boosting, without a baseline
            return None
        raise
    return Curves.from_survival(
        times, np.array([_evaluate_survival(step, times) for step in steps])
    )


def _evaluate_survival(step: Any, times: Floats) -> Floats:
    """Survival is 1 before a curve's first step, and is constant after its last."""
    if not isinstance(step, StepFunction):
        return step(times)
    return np.where(times < step.x[0], 1.0, step(np.clip(times, step.x[0], step.x[-1])))
