"""Turn a table of features into the scaled numbers that models and distances use."""

import hashlib
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from fairrepro.utils.array_types import Floats
from fairrepro.utils.checks import check_choice, check_number, check_vector
from fairrepro.utils.frames import (
    as_frame,
    check_text_labels,
    convert_number_objects,
    convert_to_pandas,
    is_temporal,
)

MISSING = "(missing)"
SCALINGS = ("standard", "range", "none")
# Rows times encoded columns: 4 GB of floats, over twice the whole of KKBox.
MAX_CELLS = 500_000_000
# The largest range of an encoded column must lie between this and its inverse. Outside those,
# exp(-distance) is lost to rounding.
MAX_SCALE = 1e12


def hash_frame(X: pd.DataFrame) -> str:
    """Return a checksum of the names, types and values of the columns of ``X``, in row order."""
    checksum = hashlib.sha256()
    for name, column in X.items():
        checksum.update(f"{name!r}:{column.dtype.kind}".encode())
        checksum.update(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes())
        # pandas hashes an object by its text, and anything else by its bits, so add the type.
        values = column.cat.categories if column.dtype == "category" else column
        is_default_dtype = str(column.dtype) in ("int64", "float64", "bool")
        if not is_default_dtype and types.infer_dtype(values) != "string":
            checksum.update(repr(list(values) if values.dtype == object else values.dtype).encode())
    return checksum.hexdigest()


def impute(X: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """Fill missing numbers with the training median; a missing category becomes its own level.

    Parameters
    ----------
    X : DataFrame
        The features to fill. It is not modified.
    training : DataFrame
        The rows that supply the medians, with the same columns.
    """
    X = convert_to_pandas(X).copy(deep=False)
    training = convert_to_pandas(training)
    for name in X.columns[X.isna().any()]:
        observed = convert_number_objects(training[name]).dropna()  # as the encoder will read it
        if types.is_numeric_dtype(observed):
            median = observed.astype(float).median() if len(observed) else 0.0
            X[name] = pd.to_numeric(X[name]).astype(float).fillna(median)
        else:
            codes, levels = _factorize_as_text(X[name])
            labels = np.array([*levels, MISSING], dtype=object)[codes]
            X[name] = pd.Categorical(labels) if X[name].dtype == "category" else labels
    return X


class Encoder:
    """One-hot encoding and scaling, learned from ``X``.

    A two-level category is one 0/1 column, and one with more levels gets a column a level.
    Constant columns become zeros. A level that ``X`` lacks is encoded as the average person.

    Parameters
    ----------
    X : array or DataFrame of shape (n, p)
        Numbers of any type are measurements. Text and the ``category`` dtype are categories.
    scaling : {"standard", "range", "none"}
        Divide each centred column by its population SD, by its range, or by nothing.
    weights : mapping of column to number, optional
        Multiplies a feature after scaling. Unnamed features keep weight 1. The largest weight, and
        the widest column's range in the end, must be within ``MAX_SCALE`` and its inverse.
    centred : bool
        If false, which suits ``scaling="none"`` alone, columns keep their means, even if constant.

    Attributes
    ----------
    columns : list
        The features, in order.
    sources : list
        The feature that each encoded column comes from.
    levels : dict
        Each categorical feature's sorted levels.
    exponent, centre, factor : arrays
        An encoded column is ``(value / 2**exponent - centre) * factor``.
    """

    def __init__(
        self,
        X: Any,
        *,
        scaling: str = "standard",
        weights: Mapping[Any, float] | None = None,
        centred: bool = True,
    ) -> None:
        check_choice(scaling, "scaling", SCALINGS)
        frame = as_frame(X)
        self.columns = list(frame.columns)
        self.levels: dict[Hashable, pd.Index] = {}
        self.sources: list[Hashable] = []
        statistics = []
        for name, column in frame.items():
            column = convert_number_objects(column)
            if types.is_numeric_dtype(column):
                values = np.sort(_check_numbers(column))  # so that row order cannot affect rounding
                # Dividing by a power of two is exact, and keeps the squares from overflowing.
                exponent = np.frexp(np.abs(values).max())[1]
                values = np.ldexp(values, -exponent)
                statistics.append((exponent, values.mean(), values.std(), np.ptp(values)))
                self.sources.append(name)
                continue
            codes, labels = _check_labels(column)
            check_text_labels(column)
            order = labels.argsort()
            self.levels[name] = labels[order]
            shares = (np.bincount(codes) / len(codes))[order]
            for share in shares[1:] if len(shares) == 2 else shares:
                statistics.append((0, share, np.sqrt(share * (1 - share)), share < 1))
                self.sources.append(name)
        self.exponent, self.centre, sds, ranges = map(np.array, zip(*statistics, strict=True))
        with np.errstate(over="ignore", divide="ignore"):
            unscaled = np.ldexp(1.0, self.exponent)
            self.factor = {"standard": 1 / sds, "range": 1 / ranges, "none": unscaled}[scaling]
            if centred:
                self.factor[ranges == 0] = 0
            else:
                self.centre[:] = 0
            self.factor *= self.expand_weights(weights or {})
            self._check_scale(ranges * self.factor, f"weighted range under scaling={scaling!r}")

    def expand_weights(self, weights: Mapping[Any, float]) -> Floats:
        """Return each encoded column's weight: its feature's in ``weights``, or else 1."""
        if not isinstance(weights, Mapping):
            raise ValueError(f"weights must map features to numbers, not be {weights!r}.")
        if unknown := [name for name in weights if name not in self.columns]:
            raise ValueError(f"weights names {unknown}, which X lacks; X has {self.columns}.")
        expanded = np.array(
            [check_number(weights.get(name, 1), f"weights[{name!r}]") for name in self.sources]
        )
        self._check_scale(expanded, "weight")
        return expanded

    def unscale_coefficients(self, coefficients: Floats) -> Floats:
        """Convert ``coefficients`` of the encoded columns to the features' original units."""
        return np.ldexp(coefficients * self.factor, -self.exponent)

    def generate_contrasts(self) -> Iterator[tuple[Hashable, Floats]]:
        """Yield a label for each unit increase or change of level, and the encoded row's change."""
        for name in self.columns:
            start = self.sources.index(name)
            count = self.sources.count(name)
            steps = self.unscale_coefficients(np.eye(count, len(self.sources), start))
            levels = self.levels.get(name, ())
            if len(levels) < 2:
                yield name, steps[0]
            elif len(levels) == 2:
                yield f"{name}: {levels[1]} vs {levels[0]}", steps[0]
            else:
                reference = self.centre[start : start + count].argmax()
                for index, level in enumerate(levels):
                    if index != reference:
                        label = f"{name}: {level} vs {levels[reference]}"
                        yield label, steps[index] - steps[reference]

    def transform(self, X: Any) -> Floats:
        """Return the encoded rows of ``X``, of shape (n, len(sources))."""
        frame = self._align_columns(X)
        if len(frame) * len(self.sources) > MAX_CELLS:
            widest = max(self.columns, key=self.sources.count)
            raise ValueError(
                f"X encodes to {len(frame):,} rows by {len(self.sources):,} columns, past the "
                f"limit of {MAX_CELLS:,} cells; its widest feature is {widest!r}."
            )
        encoded = np.zeros((len(frame), len(self.sources)))
        start = 0
        for name in self.columns:
            if name not in self.levels:
                encoded[:, start] = np.ldexp(_check_numbers(frame[name]), -self.exponent[start])
                start += 1
                continue
            codes, labels = _check_labels(frame[name])
            level = self.levels[name].get_indexer(labels)[codes]
            first_level = int(len(self.levels[name]) == 2)
            stop = start + len(self.levels[name]) - first_level
            has_column = level >= first_level
            encoded[has_column, start + level[has_column] - first_level] = 1.0
            encoded[level < 0, start:stop] = self.centre[start:stop]
            start = stop
        encoded -= self.centre
        encoded *= self.factor
        return encoded

    def _check_scale(self, scales: Floats, description: str) -> None:
        if scales.any() and not 1 / MAX_SCALE <= scales.max() <= MAX_SCALE:
            raise ValueError(
                f"Distances cannot be compared: {self.sources[scales.argmax()]!r} has the largest "
                f"{description}, {scales.max():.3g}. Rescale it to between {1 / MAX_SCALE:g} and "
                f"{MAX_SCALE:g}."
            )

    def _align_columns(self, X: Any) -> pd.DataFrame:
        """Match a table's columns to the fitted ones by name, and an array's by position."""
        X = convert_to_pandas(X)
        frame = as_frame(X)
        if not isinstance(X, pd.DataFrame):
            if frame.shape[1] != len(self.columns):
                raise ValueError(
                    f"X has {frame.shape[1]} columns, but was fitted with {len(self.columns)}."
                )
            return frame.set_axis(self.columns, axis=1)
        if set(frame) != set(self.columns):
            raise ValueError(
                "X's columns have changed since fitting: "
                f"missing {[name for name in self.columns if name not in frame]}, "
                f"unexpected {[name for name in frame if name not in self.columns]}."
            )
        return frame


def _check_numbers(column: pd.Series) -> Floats:
    return check_vector(column, f"X's column {column.name!r}")


def _check_labels(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return the codes and the levels of a column without missing values, compared as text."""
    codes, texts = _factorize_as_text(column)
    if (missing := codes < 0).any():
        raise ValueError(
            f"X's column {column.name!r} has {missing.sum()} NaN (missing) value(s), "
            f"first at position {missing.argmax()}."
        )
    text_codes, levels = pd.factorize(pd.Index(texts))
    return text_codes[codes], levels


def _factorize_as_text(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each value's code, or -1 if it is missing, and the text for each code."""
    if is_temporal(column):
        raise ValueError(f"X's column {column.name!r} holds dates or durations; make it numeric.")
    codes, values = pd.factorize(column)
    return codes, list(map(_format_level, values))


def _format_level(value: Any) -> str:
    """Format a code alike in every dtype: pandas casts 3 to 3.0 when another value is missing."""
    if not isinstance(value, float | np.floating):
        return str(value)
    if value.is_integer():
        return str(int(value))
    single = np.float32(value)  # whose 0.1 is 0.10000000149 as a double
    return str(float(str(single)) if float(single) == value else float(value))
