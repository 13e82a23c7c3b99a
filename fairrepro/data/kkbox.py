"""The KKBox churn data, which Kaggle gives only to people who accept its competition's rules.

With Kaggle credentials and the ``kkbox`` extra, ``python -m fairrepro.data.kkbox`` downloads it
into the data cache. That has been tested on made-up files only, never on the real data.
"""

import os
import shutil
from contextlib import redirect_stdout
from datetime import datetime
from http import HTTPStatus
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd

from fairrepro.data import storage
from fairrepro.data.cohort import Cohort
from fairrepro.data.encoding import MISSING
from fairrepro.data.storage import DataUnavailable
from fairrepro.utils.checks import make_outcomes

ROW_COUNT = 2_814_735
COMMAND = 'pip install ".[kkbox]" && python -m fairrepro.data.kkbox'
COMPETITION = "kkbox-churn-prediction-challenge"
ARCHIVES = ("train.csv.7z", "transactions.csv.7z", "members_v3.csv.7z")
RULES_URL = f"https://www.kaggle.com/c/{COMPETITION}/rules"
LOGIN_ADVICE = "Kaggle needs valid credentials. Run `kaggle auth login`, or set KAGGLE_API_TOKEN."
NUMERIC = [
    "n_prev_churns",
    "age_at_start",
    "log_days_between_subs",
    "log_days_since_reg_init",
    "log_payment_plan_days",
    "log_plan_list_price",
    "log_actual_amount_paid",
]
BOOLEAN = ["is_auto_renew", "is_cancel", "strange_age", "nan_days_since_reg_init", "no_prev_churns"]
CATEGORICAL = ["payment_method_id", "city", "gender", "registered_via"]
COLUMNS = ["msno", *NUMERIC, *BOOLEAN, *CATEGORICAL, "duration", "event"]


def load_kkbox() -> Cohort:
    """Return the cached KKBox table as a cohort."""
    if path := storage.find_table("kkbox"):
        return as_cohort(storage.read_table(path, COLUMNS), "kkbox")
    raise DataUnavailable(
        f"kkbox is not in {storage.get_data_directory()}. With Kaggle credentials, and the rules "
        f"of the KKBox churn competition accepted, this fetches it: {COMMAND}"
    )


def as_cohort(table: pd.DataFrame, name: str) -> Cohort:
    """Turn a table with pycox's columns into a cohort whose units are the customers."""
    X = table[NUMERIC + BOOLEAN].astype(dict.fromkeys(BOOLEAN, bool))
    X = X.assign(**{column: _as_text_category(table[column]) for column in CATEGORICAL})
    return Cohort(
        X=X,
        y=make_outcomes(table["event"], table["duration"]),
        groups=X[["gender"]],
        name=name,
        units=pd.factorize(table["msno"])[0],
        notes=("A row is one subscription. A customer's subscriptions share a fold.",),
    )


def _as_text_category(column: pd.Series) -> pd.Series:
    """Return a category of text labels, in which a missing value is a level of its own."""
    category = column.astype("category").cat.rename_categories(
        lambda level: level if isinstance(level, str) else str(int(level))
    )
    return category.cat.add_categories(MISSING).fillna(MISSING).cat.remove_unused_categories()


def download_archive(name: str, directory: Path) -> None:
    """Download one of the competition's files into ``directory``, unless it is there.

    Kaggle's client resumes an interrupted download, which is kept apart until it is complete. The
    server may wrap a large file in a zip archive, which ``unzip`` removes.
    """
    import kaggle

    if not (directory / name).exists():
        incomplete = directory / "incomplete"
        incomplete.mkdir(parents=True, exist_ok=True)
        kaggle.api.competition_download_file(COMPETITION, name, path=incomplete, unzip=True)
        (incomplete / name).move_into(directory)


def download_table(directory: Path) -> pd.DataFrame:
    """Download the archives into ``directory``, and return the table that pycox prepares."""
    import kaggle

    def copy_archive(competition: str, name: str, path: Path, force: bool) -> None:
        (directory / name).copy_into(path)

    for name in ARCHIVES:
        download_archive(name, directory)
    with TemporaryDirectory() as scratch, patch.dict(os.environ, PYCOX_DATA_DIR=scratch):
        from pycox.datasets import kkbox  # reads PYCOX_DATA_DIR on import

        with (
            patch.object(kaggle.api, "competition_download_file", copy_archive),
            patch.object(pd, "datetime", datetime, create=True),  # pycox calls it; pandas lacks it
        ):
            kkbox.download_kkbox()
        table = kkbox.read_df()
    if table is None:
        raise DataUnavailable("pycox finished without writing the KKBox table.")
    return table[COLUMNS].assign(msno=pd.factorize(table["msno"])[0])


def log_in() -> None:
    """Have the kaggle package find the user's credentials, or stop and say how to get some."""
    with redirect_stdout(StringIO()):  # it prints a page of advice at each failure
        import kaggle  # tries to log in, but hides a failure

        try:
            kaggle.api.authenticate()
        except SystemExit:
            raise SystemExit(LOGIN_ADVICE) from None


def main() -> None:
    """Download KKBox into the data cache, or say what the user must do first."""
    if not (find_spec("pycox") and find_spec("kaggle")):
        raise SystemExit(f"This needs pycox and kaggle: {COMMAND}")
    import requests  # kaggle's HTTP library

    directory = storage.get_writable_directory() / "kkbox-download"
    try:
        log_in()
        print(f"Downloading to {directory}. If this fails, a rerun resumes from the files there.")
        table = download_table(directory)
    except requests.RequestException as error:
        if error.response is None:
            raise SystemExit(f"Could not reach Kaggle. Check the network. {error}") from None
        advice: dict[int, str] = {
            HTTPStatus.UNAUTHORIZED: LOGIN_ADVICE,
            HTTPStatus.FORBIDDEN: f"Kaggle refused the files. Accept the rules at {RULES_URL}.",
        }
        raise SystemExit(advice.get(error.response.status_code, f"Kaggle said: {error}")) from None
    path = storage.write_file("kkbox.parquet", table.to_parquet(index=False))
    shutil.rmtree(directory)  # the archives hold customers' identifiers
    print(f"Wrote {len(table):,} subscriptions to {path}; the paper has {ROW_COUNT:,}.")


if __name__ == "__main__":
    main()
