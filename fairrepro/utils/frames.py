"""Convert the caller's tables to pandas, and check what their columns hold."""

from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api import types

_TEMPORAL = ("date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period")
_NUMBER_DECORATION = r"[\s,%$£€<>≤≥−]"


def convert_to_pandas(table: Any) -> Any:
    """Convert another library's table, such as a polars frame, to pandas; pass all else through."""
    if isinstance(table, pd.DataFrame | pd.Series | np.ndarray):
        return table
    frame = nw.from_native(table, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return frame.to_pandas() if isinstance(frame, nw.DataFrame | nw.Series) else table


def as_frame(X: Any) -> pd.DataFrame:
    """Return an array or a table of features as a pandas DataFrame."""
    X = convert_to_pandas(X)
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise ValueError(f"X must be two-dimensional, but has shape {np.shape(X)}.")
        X = pd.DataFrame(X, copy=False)
    if 0 in X.shape:
        raise ValueError(f"X is empty: it has {X.shape[0]} rows and {X.shape[1]} columns.")
    if X.columns.has_duplicates:
        raise ValueError(f"X repeats the columns {list(X.columns[X.columns.duplicated()])}.")
    return X.infer_objects()


def convert_number_objects(column: pd.Series) -> pd.Series:
    """Return a column of Python numbers, such as ``Decimal``, as floats; any other unchanged."""
    if column.dtype != object:
        return column
    values = column.dropna()
    if values.empty or not all(isinstance(value, Number | np.bool_) for value in values):
        return column
    if is_temporal(values):  # NumPy counts a timedelta64 as an integer
        return column
    return pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name)


def convert_number_columns(table: Any) -> pd.DataFrame:
    """Return ``table`` as a DataFrame with a default index, and number objects as floats."""
    frame = pd.DataFrame(convert_to_pandas(table)).reset_index(drop=True)
    for position in np.flatnonzero(frame.dtypes == np.dtype(object)):
        column = frame.iloc[:, position]
        if types.infer_dtype(column) != "boolean":  # True and False may be a group's labels
            frame.isetitem(position, convert_number_objects(column))
    return frame


def is_temporal(column: pd.Series | np.ndarray) -> bool:
    """Return whether a column holds dates or durations, by its dtype or as Python objects."""
    return column.dtype.kind in "mM" or types.infer_dtype(column) in _TEMPORAL


def check_text_labels(column: pd.Series) -> None:
    """Refuse a text column whose distinct values are mostly numbers.

    They could be measurements or codes, and the two give different models. Two values give the
    same model either way, and the ``category`` dtype declares codes.
    """
    if column.dtype == "category":
        return
    labels = pd.Series(column.dropna().unique()).astype(str)
    parsed = pd.to_numeric(labels.str.replace(_NUMBER_DECORATION, "", regex=True), errors="coerce")
    numbers = labels[parsed.notna()]
    if len(numbers) > max(2, len(labels) / 2):
        raise ValueError(
            f"X's column {column.name!r} holds numbers as text, such as {numbers.iloc[0]!r}. "
            "Convert it with pandas.to_numeric if they are measurements, or with "
            "astype('category') if they are codes."
        )
