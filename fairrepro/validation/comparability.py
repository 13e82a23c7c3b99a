"""What result rows were scored with, and checks that they can be compared.

The recorded columns are integers, so that ``groupby(...).mean()`` works on a whole table. Rows that
lack them, such as those built by hand, pass every check.
"""

import zlib

import numpy as np
import pandas as pd

from fairrepro.metrics.similarity import Similarity
from fairrepro.utils.frames import as_frame
from fairrepro.validation.fitting import Fold

DEFAULT_K = 10
SCORING_COLUMNS = ("scoring_k", "similarity_checksum", "split_checksum")
SIMILARITY_METRICS = ("fndcg", "chance", "neighbour_gap")  # these depend on k and the similarity
STORED_PRECISION = 1e-4  # the reference results keep five significant digits


def describe_scoring(
    fold: Fold, k: int, similarity: Similarity, concordance: bool
) -> dict[str, int]:
    """Return the ``SCORING_COLUMNS`` of one fold."""
    weights = (similarity.weights or {}).items()
    definition = (
        sorted(map(str, as_frame(fold.X))),
        sorted((str(name), float(weight)) for name, weight in weights if weight != 1),
        [_get_name(getattr(similarity, part)) for part in ("gain", "scaling", "embed", "metric")],
        bool(concordance),
    )
    values = k, zlib.crc32(repr(definition).encode()), compute_split_checksum(fold)
    return dict(zip(SCORING_COLUMNS, values, strict=True))


def _get_name(value: object) -> str:
    """Return an option's own text, or the name of a function or of an object's class."""
    if isinstance(value, str):
        return value
    return getattr(value, "__name__", type(value).__name__)


def compute_split_checksum(fold: Fold) -> int:
    """Return a checksum of the fold's test positions, and of its test and training outcomes."""
    positions = np.asarray(fold.test, np.int64)
    return zlib.crc32(positions.tobytes() + fold.y.tobytes() + fold.y_train.tobytes())


def get_k(rows: pd.DataFrame, k: int | None = None) -> int:
    """Return the one k that ``rows`` were scored at; if they do not record it, ``k`` or else 10."""
    recorded = sorted(map(int, rows["scoring_k"].dropna().unique())) if "scoring_k" in rows else []
    if len(recorded) > 1:
        raise ValueError(f"The rows were scored at different k, {recorded}; score them at one.")
    if recorded and k not in (None, recorded[0]):
        raise ValueError(f"k is {k}, but the rows were scored at k={recorded[0]}; omit k.")
    return recorded[0] if recorded else k or DEFAULT_K


def check_same_similarity(rows: pd.DataFrame) -> None:
    """Require one k and one similarity.

    The checksum covers only the names of features and functions. A difference in their values or
    code shows in the chance level, which is otherwise equal for all rows of a fold.
    """
    get_k(rows)
    is_different = "similarity_checksum" in rows and rows["similarity_checksum"].nunique() > 1
    if {"chance", "split_checksum"} <= set(rows):
        chance = rows.groupby("split_checksum")["chance"]
        is_different |= (chance.max() > chance.min() * (1 + STORED_PRECISION)).any()
    if is_different:
        raise ValueError(
            "The rows were scored with a different similarity, features or concordance setting, "
            "so their FNDCG cannot be compared; score every model with the same."
        )


def check_same_split(rows: pd.DataFrame) -> None:
    """Require that rows with equal fold numbers have equal test and training people."""
    if "split_checksum" not in rows:
        return
    if (rows.groupby(["repeat", "fold"])["split_checksum"].nunique() > 1).any():
        raise ValueError(
            "The rows come from different splits, so they cannot be paired; cross-validate every "
            "model on one cohort, with the same folds and seed."
        )
