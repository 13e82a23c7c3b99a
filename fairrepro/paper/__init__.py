"""The paper: the numbers that it prints, its protocol, its claims and its Table 2."""

from fairrepro.data.datasets import title
from fairrepro.paper.claims import CLAIMS
from fairrepro.paper.protocol import CHOICES, HALF_STEPS, cohorts, fair_sweep, repeats, rivals
from fairrepro.paper.published import (
    BASELINES,
    METRICS,
    TABLE1,
    TABLE2,
    TABLE3,
    K,
    counterpart,
    relative_gains,
)
from fairrepro.paper.recidivism import rearrests
from fairrepro.paper.table2 import table2
from fairrepro.paper.verdicts import judge, verdict
from fairrepro.validation.search import KS, LOG_GAMMAS

__all__ = [
    "BASELINES",
    "CHOICES",
    "CLAIMS",
    "HALF_STEPS",
    "KS",
    "LOG_GAMMAS",
    "METRICS",
    "TABLE1",
    "TABLE2",
    "TABLE3",
    "K",
    "cohorts",
    "counterpart",
    "fair_sweep",
    "judge",
    "rearrests",
    "relative_gains",
    "repeats",
    "rivals",
    "table2",
    "title",
    "verdict",
]
