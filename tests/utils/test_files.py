import csv
from codecs import BOM_UTF8
from io import BytesIO, StringIO
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairrepro.utils.files import encode_csv, write_atomically


def test_failed_atomic_write(tmp_path, monkeypatch):
    path = tmp_path / "new" / "table.csv"
    write_atomically(path, b"earlier")

    def raise_disk_full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(path, b"later")
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"earlier"


def test_csv_formula_escaping():
    columns = pd.MultiIndex.from_tuples([("=a", "γ"), ("=a", "@b")], names=["+c", None])
    cells = [["+1.2 ± 0.3", -0.5], ["+20.8%", 2.0]]
    frame = pd.DataFrame(cells, pd.CategoricalIndex(["-d", "e;=f"], name="=g"), columns)
    before = frame.copy()
    data = encode_csv(frame)
    assert data.startswith(BOM_UTF8)
    assert list(csv.reader(StringIO(data.decode("utf-8-sig")))) == [
        ["'+c", "'=a", "'=a"],
        ["", "γ", "'@b"],
        ["'=g", "", ""],
        ["'-d", "'+1.2 ± 0.3", "-0.5"],
        ["e;'=f", "'+20.8%", "2.0"],
    ]
    pd.testing.assert_frame_equal(frame, before)


@given(st.lists(st.floats(), min_size=1))
def test_csv_float_round_trip(values):
    frame = pd.DataFrame({"dataset": "rossi", "fold": -1, "fndcg": values})
    # The default parser of pandas 2 can be out in the last digit.
    converters = {"fndcg": lambda text: float(text or "nan")}
    parsed = pd.read_csv(BytesIO(encode_csv(frame)), converters=converters)
    pd.testing.assert_frame_equal(parsed, frame, check_exact=True)
