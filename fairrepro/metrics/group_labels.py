"""Each person's group, from one or more protected attributes."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from fairrepro.data.encoding import MISSING
from fairrepro.utils.array_types import Ints
from fairrepro.utils.frames import convert_to_pandas

MAX_GROUPS = 200


def label_groups(sensitive_features: Any) -> pd.Categorical:
    """Return each person's group as text; several columns give their intersections.

    A missing or blank label is the group ``"(missing)"``.
    """
    sensitive_features = convert_to_pandas(sensitive_features)
    if np.ndim(sensitive_features) not in (1, 2) or 0 in np.shape(sensitive_features):
        raise ValueError("sensitive_features must be one or more columns, with a row a person.")
    columns = pd.DataFrame(sensitive_features).items()
    return reduce(intersect_groups, (_label_column(column) for _, column in columns))


def intersect_groups(first: pd.Categorical, second: pd.Categorical) -> pd.Categorical:
    """Return each person's labels in ``first`` and ``second`` as one label."""
    width = len(second.categories)
    codes, pairs = _factorize_groups(first.codes.astype(int) * width + second.codes)
    names = first.categories[pairs // width] + " × " + second.categories[pairs % width]
    return pd.Categorical(names, names.unique())[codes]


def split_by_code(codes: Ints, count: int = 0) -> list[Ints]:
    """Return the positions of each code from 0 up, for at least ``count`` codes."""
    edges = np.bincount(codes, minlength=count).cumsum()[:-1]
    return np.split(np.argsort(codes, kind="stable"), edges)


def _label_column(column: pd.Series) -> pd.Categorical:
    codes, values = _factorize_groups(column)
    values = np.asarray(values)
    if not all(isinstance(value, str) for value in values):
        values = pd.Series(values).convert_dtypes()  # a missing value casts 1, 2 to 1.0, 2.0
    names = pd.Index([MISSING if pd.isna(v) or not str(v).strip() else str(v) for v in values])
    return pd.Categorical(names, names.unique())[codes]


def _factorize_groups(values: Any) -> tuple[Ints, Any]:
    codes, groups = pd.factorize(values, sort=True, use_na_sentinel=False)
    if len(groups) > MAX_GROUPS:
        raise ValueError(
            f"sensitive_features has {len(groups):,} groups, past the limit of {MAX_GROUPS}; "
            "merge them, or cut a number such as age into bands."
        )
    return codes, groups
