"""Simulated people whose true risk is known, with a score that is true or has a known fault."""

import numpy as np
import pandas as pd

from fairrepro.data.cohort import Cohort
from fairrepro.utils.checks import check_choice, check_count, make_outcomes

HORIZON = 5.0
SETTINGS = (
    "identical groups",
    "different base rates",
    "non-proportional hazards",
    "censoring by group",
    "many small groups",
    "competing events",
)
# Each fault's default size, on the scale of the log-hazard.
FAULTS = {"group": 0.4, "intersection": 0.6, "subgroup": 0.9, "calibration": np.log(2), "noise": 1}
_COEFFICIENTS = np.array([0.6, 0.4, -0.3, 0.2, 0.0, 0.0])
# The average person's cumulative hazard at the horizon. A third of people have an observed event.
_BASELINE = 0.4


def simulate_score(
    people: int = 3000,
    *,
    setting: str = "identical groups",
    fault: str | None = None,
    size: float | None = None,
    seed: int = 0,
) -> Cohort:
    """Return people with six features, a sex, a region, and a probability of the event by time 5.

    A fault changes only the score, so one seed and setting always give the same people.

    Parameters
    ----------
    people : int
        The number of people.
    setting : str
        ``"identical groups"``; ``"different base rates"``, where women and the north have riskier
        features; or that and one more difficulty: ``"non-proportional hazards"`` (women and people
        with a high ``x1`` have their events earlier), ``"censoring by group"`` (women leave four
        times as fast), ``"many small groups"`` (30 regions) or ``"competing events"`` (three times
        the hazard for women).
    fault : str, optional
        By default the score is true. It under-rates the north under ``"group"``, women there under
        ``"intersection"``, and the tenth with ``x2 > 0.5 and x5 > 0.45`` under ``"subgroup"``. It
        over-rates everyone under ``"calibration"``, and is off at random for 5% under ``"noise"``.
    size : float, optional
        The error in the log-hazard; by default 0.4, 0.6, 0.9, log 2 and an SD of 1, in that order.
    seed : int
        Seeds the people and any noise.
    """
    check_choice(setting, "setting", SETTINGS)
    n = check_count(people, "people")
    rng = np.random.default_rng(seed)
    regions = ["north", "mid", "south"]
    if setting == "many small groups":
        regions[1:] = [f"area {i}" for i in range(29)]
    region = rng.integers(len(regions), size=n)
    north = region == 0
    X = rng.normal(size=(n, 6))
    female = rng.random(n) < 0.5
    if setting != "identical groups":
        X[:, 0] += 0.8 * (female - 0.5) + 0.6 * (north - north.mean())

    # Times are Weibull, in units of the horizon, so a hazard is also its cumulative hazard there.
    hazard = _BASELINE * np.exp(X @ _COEFFICIENTS)
    shape = np.ones(n)
    if setting == "non-proportional hazards":
        shape = np.exp(-0.3 * X[:, 0] - 0.5 * (female - 0.5))
    censoring_rate = np.where(female, 0.8, 0.2) if setting == "censoring by group" else 0.25
    has_competing = setting == "competing events"
    competing_hazard = has_competing * np.where(female, 0.6, 0.2)
    event_time = (rng.exponential(size=n) / (hazard + competing_hazard)) ** (1 / shape)
    censoring_time = np.minimum(rng.exponential(size=n) / censoring_rate, 1.1)
    is_observed = event_time <= censoring_time
    is_primary = rng.random(n) < hazard / (hazard + competing_hazard)

    if fault is not None:
        check_choice(fault, "fault", FAULTS)
        errors = {
            "group": -1.0 * north,
            "intersection": -1.0 * (north & female),
            "subgroup": -1.0 * ((X[:, 1] > 0.5) & (X[:, 4] > 0.45)),
            "calibration": np.ones(n),
            "noise": rng.normal(size=n) * (rng.random(n) < 0.05),
        }
        hazard *= np.exp(errors[fault] * (FAULTS[fault] if size is None else size))
    groups = {
        "sex": pd.Categorical.from_codes(female.astype(int), ["male", "female"]),
        "region": pd.Categorical.from_codes(region, regions),
    }
    return Cohort(
        X=pd.DataFrame(X, columns=["x1", "x2", "x3", "x4", "x5", "x6"]),
        y=make_outcomes(is_observed & is_primary, HORIZON * np.minimum(event_time, censoring_time)),
        groups=pd.DataFrame(groups),
        score=hazard / (hazard + competing_hazard) * -np.expm1(-hazard - competing_hazard),
        competing=is_observed & ~is_primary if has_competing else None,
        name="simulated",
    )
