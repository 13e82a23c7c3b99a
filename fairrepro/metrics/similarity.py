"""What "similar" means in the input space, which the paper leaves open."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, spatial
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fairrepro.data.encoding import SCALINGS, Encoder
from fairrepro.utils.array_types import Floats
from fairrepro.utils.checks import check_choice, check_lengths, check_row_order
from fairrepro.utils.frames import as_frame, convert_to_pandas

# Given two arrays of rows, returns the distance from each row of the first to each of the second.
Metric = Callable[[Floats, Floats], Floats]

# A cosine or correlation distance below this is rounding error, and ties with 0.
MIN_ANGULAR_DISTANCE = 1e-14
# SciPy's metrics that test only whether a value is 0, which a centred value never is.
BOOLEAN_METRICS = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")


@dataclass(frozen=True, kw_only=True)
class Similarity:
    """Input similarity: ``embed`` the people, scale them, apply ``metric``, then its ``gain``.

    Whatever is learned on the way, such as a column's SD, is learned from the people compared: a
    test fold in scoring, and the training people in a fit.

    Parameters
    ----------
    gain : {"exp", "inverse", "scaled"}
        ``exp(-d)``, ``1 / (1 + d)`` or ``exp(-d / sqrt(p))``, for the distance ``d`` over ``p``
        encoded columns that vary.
    scaling : {"standard", "range", "none"}, optional
        Centre each column and divide it by its SD or by its range, or do neither. The default
        is ``"standard"``, but ``"none"`` for an embedding or a metric of 0/1 columns such as
        ``"jaccard"``, and ``"range"`` for Gower's metric.
    weights : mapping of column to number, optional
        Multiplies a column after scaling. Unnamed columns keep weight 1; 0 leaves one out.
    embed : function or transformer, optional
        Receives ``X`` as a DataFrame, unscaled and with its categories, and returns a row a person,
        whose columns replace those of ``X``. A fitted transformer is used unchanged; an unfitted
        one is cloned and fitted, without outcomes, to the people compared.
    metric : str or function
        ``"gower"``, a metric of ``scipy.spatial.distance`` such as ``"cosine"``, or a function of
        two rows, which is far slower. The rows are arrays of numbers: scaled and weighted, with
        categories as 0/1 columns. Any metric but ``"euclidean"`` measures every pair, a block at a
        time, and can score at most 20,000 people at once.
    """

    gain: str = "exp"
    scaling: str | None = None
    weights: Mapping[Any, float] | None = None
    embed: Any = None
    metric: str | Callable[[Floats, Floats], float] = "euclidean"

    def __post_init__(self) -> None:
        # The permitted scalings, with the default first.
        scalings = [*SCALINGS] if self.embed is None else ["none", "standard", "range"]
        if self.metric == "gower":
            scalings = ["range"]
        elif self.metric in BOOLEAN_METRICS:
            scalings = ["none"]
        if self.scaling is None:
            object.__setattr__(self, "scaling", scalings[0])
        check_choice(self.gain, "gain", ("exp", "inverse", "scaled"))
        check_choice(self.scaling, "scaling", scalings)
        if not (callable(self.metric) or self.metric in ["gower", *spatial.distance.__all__]):
            raise ValueError(
                f"Unknown metric {self.metric!r}; give 'gower', SciPy's or a function."
            )
        if not (self.embed is None or callable(self.embed) or hasattr(self.embed, "transform")):
            raise ValueError(f"embed must be a function or a transformer, not {self.embed!r}.")

    @property
    def is_cacheable(self) -> bool:
        """Whether it holds only names and numbers, since edits to a function are undetectable."""
        return type(self) is Similarity and self.embed is None and isinstance(self.metric, str)

    def encode_features(self, X: Any) -> tuple[Floats, float]:
        """Return the rows that distances are taken between, and the gain's exponential rate.

        A rate of 0 stands for the inverse gain.
        """
        if self.embed is not None:
            X = _apply_embedding(self.embed, as_frame(X))
        centred = self.scaling != "none" or self.metric == "euclidean"
        encoder = Encoder(X, scaling=str(self.scaling), weights=self.weights, centred=centred)
        rows = encoder.transform(X)
        if self.metric == "gower":
            # A mismatch appears in two of a category's columns, if it has several.
            multiplicity = np.minimum(list(map(encoder.sources.count, encoder.sources)), 2)
            total_weight = sum((self.weights or {}).get(name, 1) for name in encoder.columns)
            rows /= multiplicity * (total_weight or 1)
        column_count = max(1, int(np.count_nonzero(encoder.factor)))
        return rows, {"exp": 1.0, "inverse": 0.0, "scaled": column_count**-0.5}[self.gain]

    def build_metric(self, rows: Floats) -> Metric | None:
        """Return the metric for the encoded ``rows``; None for Euclidean, which is compiled."""
        options = {}  # SciPy would estimate these again from each batch
        if self.metric == "mahalanobis":
            options["VI"] = np.linalg.pinv(np.atleast_2d(np.cov(rows.T)), 1e-12, hermitian=True)
        elif self.metric == "seuclidean":
            options["V"] = np.where(np.ptp(rows, axis=0) > 0, rows.var(axis=0, ddof=1), 1)
        metric = "cityblock" if self.metric == "gower" else self.metric
        return None if metric == "euclidean" else partial(_compute_distances, metric, options)


def check_similarity(similarity: Any) -> Similarity:
    """Return ``similarity``, or the default one for None."""
    if not isinstance(similarity, Similarity | None):
        raise ValueError(f"similarity must be a metrics.Similarity, not {similarity!r}.")
    return similarity or Similarity()


def _apply_embedding(embed: Any, X: pd.DataFrame) -> pd.DataFrame:
    if isinstance(embed, BaseEstimator):
        try:
            check_is_fitted(embed)
        except NotFittedError:
            embed = clone(embed).fit(X.copy())
    rows = getattr(embed, "transform", embed)(X.copy())
    # A frame built from an array has the default index, and the rows of X in their order.
    if isinstance(rows, pd.DataFrame | pd.Series) and not rows.index.equals(pd.RangeIndex(len(X))):
        check_row_order(X=X, embedding=rows)
    rows = convert_to_pandas(rows)
    if hasattr(rows, "detach"):  # a torch tensor
        rows = rows.detach().cpu()
    if not isinstance(rows, pd.DataFrame):
        rows = pd.DataFrame(rows.toarray() if sparse.issparse(rows) else np.asarray(rows))
    check_lengths(X=X, embedding=rows)
    return rows


def _compute_distances(metric: Any, options: Any, a: Floats, b: Floats) -> Floats:
    distance = spatial.distance.cdist(a, b, metric, **options)
    if metric in ("cosine", "correlation"):
        distance[distance < MIN_ANGULAR_DISTANCE] = 0
    if not (np.isfinite(distance) & (distance >= 0)).all():
        raise ValueError(f"metric={metric!r} gives a negative, NaN or infinite distance here.")
    return distance
