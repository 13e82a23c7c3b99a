import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler
from sksurv.util import Surv

from fairrepro import Cohort
from fairrepro.data import encoding
from fairrepro.data.encoding import Encoder, impute

X = pd.DataFrame({"n": [1, 2, 6, 3], "two": list("abab"), "three": list("xyzx"), "constant": 0.1})


def test_matches_standardised_dummies():
    dummies = pd.get_dummies(X, dtype=float).drop(columns=["two_a", "constant"])
    encoded = Encoder(X).transform(X)
    assert_allclose(encoded[:, :-1], StandardScaler().fit_transform(dummies))
    assert not encoded[:, -1].any()


def test_unseen_level_encodes_as_mean():
    assert not Encoder(X).transform(X.assign(two="c", three="w"))[:, 1:].any()


def test_impute_uses_training_rows():
    X_test = pd.DataFrame({"n": [np.nan, 100], "two": pd.Categorical([None, "a"])})
    assert impute(X_test, X).to_numpy().tolist() == [[2.5, "(missing)"], [100, "a"]]
    assert X_test.isna().sum().sum() == 2


def test_cell_limit(monkeypatch):
    monkeypatch.setattr(encoding, "MAX_CELLS", 20)
    with pytest.raises(ValueError, match="widest feature is 'three'"):
        Encoder(X).transform(X)


def test_cohort_blind_and_sample():
    y = Surv.from_arrays([1, 0, 1, 0], [4, 3, 2, 1], name_event="died", name_time="days")
    cohort = Cohort(X, y, groups=X[["two"]])
    assert list(cohort.blind().X) == ["n", "three", "constant"]
    sample = cohort.sample(2)
    assert list(sample.y["time"]) == list(5 - sample.rows)
    assert len({cohort.checksum(), sample.checksum(), cohort.blind().checksum()}) == 3
    with pytest.raises(ValueError, match="X has 4, y has 3"):
        Cohort(X, y[:3])


CODES = [1, 2, 3, 1, 2, 1]
COLUMN_FACTORIES = {
    "float codes": lambda codes: pd.Series(codes, dtype=float).astype("category"),
    "float32 codes": lambda codes: (pd.Series(codes, dtype="float32") / 10).astype("category"),
    "integer codes": lambda codes: pd.Series(codes, dtype="category"),
    "nullable codes": lambda codes: pd.Series(codes, dtype="Float32").astype("category"),
    "boolean codes": lambda codes: pd.Series(
        [code and code > 1 for code in codes], dtype="category"
    ),
    "booleans": lambda codes: pd.Series([code and code > 1 for code in codes]),
    "nullable booleans": lambda codes: pd.Series(
        [code and code > 1 for code in codes], dtype="boolean"
    ),
    "nullable numbers": lambda codes: pd.Series(codes, dtype="Int64"),
    "objects": lambda codes: pd.Series(codes, dtype=object),
    "objects with NA": lambda codes: pd.Series([code or pd.NA for code in codes], dtype=object),
    "mixed": lambda codes: pd.Series(
        [{1: 1.0, 2: np.float32(2), 3: "x"}.get(code) for code in codes]
    ),
    "text": lambda codes: pd.Series([code and f"level{code}.0" for code in codes], dtype="string"),
}


@pytest.mark.parametrize("make_column", COLUMN_FACTORIES.values(), ids=COLUMN_FACTORIES)
@pytest.mark.parametrize("is_missing_in_training", [True, False])
def test_missing_value_dtype_change(make_column, is_missing_in_training):
    """A missing value can change a column's dtype, but not the encoding of the other rows."""
    incomplete = make_column([*CODES, None]).to_frame("feature")
    for complete in (make_column(CODES).to_frame("feature"), incomplete[:-1]):
        training = incomplete if is_missing_in_training else complete
        encoder = Encoder(impute(training, training))
        rows = encoder.transform(impute(complete, training))
        assert_allclose(encoder.transform(impute(incomplete, training))[:-1], rows)
        assert len(np.unique(rows, axis=0)) == complete["feature"].nunique()


@pytest.mark.parametrize("scaling", ["standard", "range"])
@pytest.mark.parametrize("scale", [1e160, 1e-160, 5e307, 2.0**-1070])
def test_feature_scale_invariance(scaling, scale):
    scaled = X.assign(n=(X["n"] - 3) * scale)
    expected = Encoder(X, scaling=scaling).transform(X)
    assert_allclose(Encoder(scaled, scaling=scaling).transform(scaled), expected, atol=1e-12)


@pytest.mark.parametrize("scale", [1e160, 1e-160, 1e20, 2.0**-1070])
def test_extreme_distance_scale(scale):
    with pytest.raises(ValueError, match="'n' has the largest weighted range under scaling='none'"):
        Encoder(X[["n"]] * scale, scaling="none")
    with pytest.raises(ValueError, match="'n' has the largest weight,"):
        Encoder(X[["n"]], weights={"n": scale})
