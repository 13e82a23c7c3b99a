"""The KKBox loader, on synthetic data. It has never been run on the real files."""

import os
import subprocess
import sys
from importlib.util import find_spec
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import requests

from fairrepro.data import kkbox
from fairrepro.data.datasets import DataUnavailable, load, resolve_dataset
from fairrepro.data.encoding import MISSING


@pytest.fixture(autouse=True)
def data_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRREPRO_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


def make_pycox_table(row_count=60):
    """Return a table like pycox's ``kkbox.read_df()``, with its dtypes and non-contiguous index."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"msno": [f"customer{i // 2}=" for i in range(row_count)]})
    table[kkbox.NUMERIC] = rng.random((row_count, 7))
    table[kkbox.BOOLEAN] = rng.random((row_count, 5)) < 0.5
    table = table.assign(
        payment_method_id=pd.Categorical(rng.choice([36, 41], row_count)),
        city=pd.Categorical(rng.choice([1.0, 13.0, np.nan], row_count)),
        gender=pd.Categorical(rng.choice(np.array(["male", "female", None]), row_count)),
        registered_via=pd.Categorical(rng.choice([-1.0, 7.0, np.nan], row_count)),
        duration=rng.integers(1, 760, row_count),
        event=rng.random(row_count) < 0.6,
        censor_duration=759,
    )
    return table.set_axis(pd.Index(2 * np.arange(row_count), name="index_survival"))


def mock_download(monkeypatch, table):
    """Replace kaggle's API and pycox's dataset with mocks that produce ``table``."""
    dataset = SimpleNamespace(download_kkbox=lambda: pd.datetime(2017, 3, 1), read_df=lambda: table)
    monkeypatch.setitem(sys.modules, "pycox.datasets", SimpleNamespace(kkbox=dataset))
    api = SimpleNamespace(
        authenticate=lambda: None,
        competition_download_file=lambda _, name, path, unzip: (path / name).touch(),
    )
    monkeypatch.setitem(sys.modules, "kaggle", SimpleNamespace(api=api))
    monkeypatch.setattr(kkbox, "find_spec", lambda name: True)
    return api, dataset


def test_download_and_load(data_cache, monkeypatch):
    """The cached table has integer codes in place of customer identifiers."""
    table = make_pycox_table()
    mock_download(monkeypatch, table)
    kkbox.main()
    assert not hasattr(pd, "datetime")
    assert os.listdir(data_cache) == ["kkbox.parquet"]
    assert pd.read_parquet(data_cache / "kkbox.parquet")["msno"].dtype.kind == "i"
    cohort = load("kkbox")
    assert list(cohort.X) == kkbox.NUMERIC + kkbox.BOOLEAN + kkbox.CATEGORICAL
    np.testing.assert_array_equal(cohort.units, np.arange(60) // 2)
    np.testing.assert_array_equal(cohort.y["time"], table["duration"])
    np.testing.assert_array_equal(cohort.y["event"], table["event"])
    assert set(cohort.X["city"]) == {"1", "13", MISSING}
    np.testing.assert_array_equal(cohort.groups["gender"] == MISSING, table["gender"].isna())

    sample, notice = resolve_dataset("kkbox", kkbox_rows=20)
    assert len(sample) == 20
    assert notice == "KKBox is a subsample here: 20 rows, not 2,814,735."
    cohort, notice = resolve_dataset("kkbox", kkbox_rows=None)
    assert len(cohort) == 60
    assert notice == ""


def test_missing_table_or_dependencies(monkeypatch):
    mock_download(monkeypatch, None)
    with pytest.raises(DataUnavailable, match="without writing"):
        kkbox.main()
    monkeypatch.setattr(kkbox, "find_spec", lambda name: None)
    with pytest.raises(SystemExit, match="needs pycox and kaggle"):
        kkbox.main()


def make_http_error(status):
    response = requests.Response()
    response.status_code = status
    return requests.HTTPError(f"status {status}", response=response)


@pytest.mark.parametrize(
    ("method", "error", "message"),
    [
        ("authenticate", SystemExit(1), "kaggle auth login"),
        ("authenticate", requests.ConnectionError(), "Check the network"),
        ("competition_download_file", make_http_error(401), "kaggle auth login"),
        ("competition_download_file", make_http_error(403), "Accept the rules at https://"),
        ("competition_download_file", make_http_error(503), "Kaggle said: status 503"),
        ("competition_download_file", requests.Timeout(), "Check the network"),
    ],
)
def test_kaggle_error_messages(data_cache, monkeypatch, method, error, message):
    api, _ = mock_download(monkeypatch, make_pycox_table())
    setattr(api, method, Mock(side_effect=error))
    with pytest.raises(SystemExit, match=message):
        kkbox.main()
    assert not list(data_cache.glob("kkbox.*"))


def test_download_resumes(data_cache, monkeypatch):
    api, dataset = mock_download(monkeypatch, make_pycox_table())
    requested = []

    def download_file(competition, name, path, unzip):
        requested.append(name)
        (path / name).touch()
        if len(requested) == 2:
            raise requests.ConnectionError

    api.competition_download_file = download_file
    dataset.download_kkbox = Mock(side_effect=[MemoryError, None])
    for error in SystemExit, MemoryError:
        with pytest.raises(error):
            kkbox.main()
    kkbox.main()
    first, second, third = kkbox.ARCHIVES
    assert requested == [first, second, second, third]
    assert os.listdir(data_cache) == ["kkbox.parquet"]


def test_simulated_fallback():
    with pytest.raises(DataUnavailable, match=r"python -m fairrepro\.data\.kkbox"):
        load("kkbox")
    cohort, notice = resolve_dataset("kkbox", kkbox_rows=500)
    assert cohort.name == "kkbox-simulated"
    assert len(cohort) == 500
    for phrase in ("KKBox is missing", "500 rows", kkbox.COMMAND, "Simulated data says nothing"):
        assert phrase in notice


MOCK_KAGGLE_SOURCE = """
import pathlib, types, py7zr

def competition_download_file(competition, name, path, force=False, unzip=False):
    source = pathlib.Path(__file__).with_name(name.removesuffix(".7z"))
    with py7zr.SevenZipFile(path / name, "w") as archive:
        archive.write(source, source.name)
    if name.startswith("transactions") and not unzip:  # the server zips a large file
        (path / name).rename(path / f"{name}.zip")

api = types.SimpleNamespace(
    authenticate=lambda: None, competition_download_file=competition_download_file
)
"""


@pytest.mark.skipif(not find_spec("pycox"), reason="pycox is not installed")
def test_pycox_integration(tmp_path):
    (tmp_path / "kaggle.py").write_text(MOCK_KAGGLE_SOURCE)
    (tmp_path / "train.csv").write_text("msno,is_churn\nstays,0\n")
    (tmp_path / "members_v3.csv").write_text(
        "msno,city,bd,gender,registered_via,registration_init_time\n"
        "returns,5,30,female,7,20140101\nstays,1,0,,9,20150101\n"
    )
    (tmp_path / "transactions.csv").write_text(
        "msno,payment_method_id,payment_plan_days,plan_list_price,actual_amount_paid,"
        "is_auto_renew,transaction_date,membership_expire_date,is_cancel\n"
        "returns,41,30,149,149,0,20150301,20150331,0\n"
        "returns,41,30,149,149,0,20160301,20160331,0\n"
        "stays,36,410,1788,1788,1,20170101,20180215,0\n"
        "unlisted,35,7,0,0,0,20160101,20160108,0\n"
    )
    subprocess.run([sys.executable, "-m", "fairrepro.data.kkbox"], cwd=tmp_path, check=True)
    cohort = load("kkbox")
    assert cohort.y.tolist() == [(True, 30), (True, 30), (False, 28), (True, 7)]
    assert cohort.units.tolist() == [0, 0, 1, 2]
    assert cohort.X["gender"].tolist() == ["female", "female", MISSING, MISSING]
    assert cohort.X["n_prev_churns"].tolist() == [0, 1, 0, 0]
