"""ProPublica's two-year table, as the chapters on group fairness use it."""

from typing import NamedTuple

import pandas as pd

from fairrepro.data.compas import load_two_year_table
from fairrepro.metrics.group_labels import label_groups
from fairrepro.utils.checks import check_choice

FEATURE_LABELS = {
    "age": "Age",
    "priors_count": "Prior offences",
    "juv_fel_count": "Juvenile felonies",
    "juv_misd_count": "Juvenile misdemeanours",
    "juv_other_count": "Other juvenile offences",
}


class Rearrests(NamedTuple):
    """The 7,214 people of the table, numbered from 0."""

    X: pd.DataFrame  # age, record and charge: no race, sex, COMPAS score or outcome
    outcome: pd.Series  # rearrested within two years
    groups: pd.Series
    decile: pd.Series  # COMPAS's own score, from 1 to 10
    screened_early: pd.Series  # by 1 April 2014


def rearrests(attribute: str = "race") -> Rearrests:
    """Return ProPublica's two-year table as ``X``, ``outcome``, ``groups``, ``decile`` and more.

    Parameters
    ----------
    attribute : {"race", "sex", "race,sex"}
        What defines the groups.

    Raises
    ------
    DataUnavailable
        If the table is not cached and cannot be downloaded.
    """
    check_choice(attribute, "attribute", ["race", "sex", "race,sex"])
    table = load_two_year_table().reset_index(drop=True)
    X = table[list(FEATURE_LABELS)].rename(columns=FEATURE_LABELS)
    X["Felony charge"] = (table["c_charge_degree"] == "F").astype(int)
    groups = pd.Series(label_groups(table[attribute.split(",")]), name="group").astype(str)
    outcome = table["two_year_recid"].astype(bool)
    return Rearrests(X, outcome, groups, table["decile_score"], table["screened_early"])
