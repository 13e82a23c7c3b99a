"""ROSSI and SUPPORT, which ship with the package. ``files/README.md`` gives their credit."""

from pathlib import Path

import pandas as pd

from fairrepro.data.cohort import Cohort
from fairrepro.data.encoding import MISSING
from fairrepro.utils.checks import make_outcomes

FILES = Path(__file__).with_name("files")
SUPPORT_FEATURES = [
    "age",
    "sex",
    "race",
    "num.co",
    "diabetes",
    "dementia",
    "ca",
    "meanbp",
    "hrt",
    "resp",
    "temp",
    "wblc",
    "sod",
    "crea",
]
CLINICAL_FEATURES = [
    "dzgroup",
    "scoma",
    "sps",
    "aps",
    "hday",
    "pafi",
    "alb",
    "bili",
    "ph",
    "bun",
    "adlsc",
]


def load_rossi() -> Cohort:
    """Return the ROSSI cohort."""
    table = pd.read_csv(FILES / "rossi.csv")
    return Cohort(
        X=table.drop(columns=["week", "arrest"]),
        y=make_outcomes(table["arrest"], table["week"]),
        groups=table["race"].map({1: "black", 0: "other"}).astype("category").to_frame(),
        name="rossi",
    )


def load_support(*, clinical: bool = False) -> Cohort:
    """Return SUPPORT with its usual 14 features or, for the same people, with 11 more."""
    unfiltered = pd.read_csv(FILES / "support.csv.gz")
    table = unfiltered.fillna({"race": MISSING}).dropna(subset=SUPPORT_FEATURES)
    table = table.astype(dict.fromkeys(["sex", "race", "ca", "dzgroup"], "category"))
    return Cohort(
        X=table[SUPPORT_FEATURES + CLINICAL_FEATURES if clinical else SUPPORT_FEATURES],
        y=make_outcomes(table["death"], table["d.time"]),
        groups=table[["race", "sex"]],
        rows=table.index.to_numpy() + 1,
        name="support-clinical" if clinical else "support",
        notes=(
            f"{len(unfiltered) - len(table)} of {len(unfiltered):,} patients are left out for lack "
            "of one of the usual 14 features. A missing race is a level of its own.",
        ),
    )
