"""A simulated stand-in for KKBox, of any size.

It has KKBox's columns, and is calibrated to the targets below. How the features are distributed,
and how they affect churn, is invented, so it shows that code runs at scale and nothing more.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from fairrepro.data import kkbox
from fairrepro.data.cohort import Cohort
from fairrepro.utils.array_types import Bools, Floats, Ints

# Kaplan-Meier survival by day, from a third party's run on the real data.
SURVIVAL = {7: 0.858, 29: 0.771, 30: 0.654, 365: 0.417, 759: 0.224}
# The share of censored subscriptions in the paper's Table 1.
CENSORED = 0.347
LAST_DAY = max(SURVIVAL)

# Scales the log-hazard so that a Cox model's C-index is about 0.8, as on the real data.
_SIGNAL = 1.2
# A day on which plans expire has as much hazard as this many ordinary days.
_EXPIRY_DAYS = 30
_PLANS = pd.DataFrame(
    [
        (30, 149, 0.42, 0.75),
        (30, 99, 0.15, 0.98),
        (30, 129, 0.04, 0.95),
        (30, 180, 0.04, 0.60),
        (31, 149, 0.08, 0.90),
        (0, 0, 0.04, 0.85),
        (7, 0, 0.14, 0.02),
        (10, 0, 0.01, 0.02),
        (60, 300, 0.01, 0.02),
        (90, 447, 0.01, 0.02),
        (180, 536, 0.01, 0.02),
        (195, 894, 0.025, 0.02),
        (410, 1788, 0.025, 0.02),
    ],
    columns=["days", "price", "share", "renews"],
)


def simulate_kkbox(size: int = kkbox.ROW_COUNT, *, seed: int = 0) -> Cohort:
    """Return ``size`` simulated subscriptions; the same size and seed give the same cohort."""
    rng = np.random.default_rng(seed)
    table = _draw_features(size, rng)
    survival = _interpolate_survival()
    # Any increasing map of these latent times keeps the hazards proportional. This one gives
    # them the target survival curve.
    latent = np.log(rng.exponential(size=size)) - _compute_log_hazard(table)
    churn = np.searchsorted(1 - survival, (rankdata(latent) - 0.5) / size)
    # Subscriptions start evenly through the study, but for a share already running when it opens.
    # That share mixes the two censoring rates into the target.
    censored_if_even = survival[1:].mean()
    share_running = (censored_if_even - CENSORED) / (censored_if_even - survival[-1])
    running = rng.random(size) < share_running
    follow_up = np.where(running, LAST_DAY, rng.integers(1, LAST_DAY + 1, size))
    table["duration"] = np.minimum(churn, follow_up)
    table["event"] = churn <= follow_up
    return kkbox.as_cohort(table, "kkbox-simulated")


def _interpolate_survival() -> Floats:
    """Return survival on days 0 to 759: through the targets, falling most when plans expire."""
    days = np.arange(LAST_DAY + 1)
    expiry = (days % 30 == 0) | (days == 7)  # of monthly plans, and of the week's trial
    exposure = np.cumsum(np.where(expiry, _EXPIRY_DAYS, 1))
    return np.exp(np.interp(exposure, exposure[[0, *SURVIVAL]], np.log([1, *SURVIVAL.values()])))


def _draw_features(size: int, rng: Generator) -> pd.DataFrame:
    """Draw the features. Their shares and shapes are invented; -1 marks a missing value."""

    def draw_category(shares: ArrayLike) -> Ints:
        weights = np.asarray(shares)
        return rng.choice(len(weights), size, p=weights / weights.sum())

    def draw_flag(probability: ArrayLike) -> Bools:
        return rng.random(size) < np.asarray(probability)

    # A customer's spells are adjacent, and share the traits drawn for the first of them.
    row = np.arange(size)
    first = np.maximum.accumulate(np.where(draw_flag(0.2), 0, row))
    churns = row - first
    unknown = draw_flag(0.12)[first]
    no_profile = unknown | draw_flag(0.5)[first]
    age = np.clip(np.round(13 + rng.gamma(3.0, 5.0, size)), 1, 99)[first]
    city = np.where(no_profile, 0, draw_category(1 / np.arange(2, 23))[first])
    lapse = np.clip(np.round(30 + rng.lognormal(4, 1, size)), 31, 750)
    days_away = np.where(churns > 0, lapse, 0)
    new = draw_flag(0.35)
    tenure = np.where(new, 0, np.minimum(rng.gamma(1.1, 900, size), 4500).round())[first]
    total_away = np.cumsum(days_away)

    plan = _PLANS.to_records()[draw_category(_PLANS["share"])]
    price = plan["price"]
    renews = draw_flag(plan["renews"])
    paid = np.where(draw_flag(0.07), np.round(price * rng.choice([0, 0.5, 0.8], size)), price)
    method = (draw_category(1 / np.arange(1, 31) ** 1.4) + np.where(renews, 0, 3)) % 30
    channel = draw_category([0.35, 0.3, 0.22, 0.12, 0.01])[first]
    gender = np.where(no_profile, -1, draw_category([0.48, 0.52])[first])
    since_registration = np.where(unknown, -1, tenure + total_away - total_away[first])
    return pd.DataFrame(
        {
            "msno": first,
            "n_prev_churns": churns,
            "age_at_start": np.select([unknown, no_profile], [-1, 0], age),
            "log_days_between_subs": np.log1p(days_away),
            "log_days_since_reg_init": np.log(since_registration + 2),
            "log_payment_plan_days": np.log1p(plan["days"]),
            "log_plan_list_price": np.log1p(price),
            "log_actual_amount_paid": np.log1p(paid),
            "is_auto_renew": renews,
            "is_cancel": renews & draw_flag(0.03),
            "strange_age": no_profile & ~unknown,
            "nan_days_since_reg_init": unknown,
            "no_prev_churns": churns == 0,
            "payment_method_id": _make_category(method, range(1, 31)),
            "city": _make_category(np.where(unknown, -1, city), range(1, 22)),
            "gender": _make_category(gender, ["female", "male"]),
            "registered_via": _make_category(np.where(unknown, -1, channel), range(1, 6)),
        }
    )


def _make_category(codes: Ints, levels: ArrayLike) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(levels).astype(str))


def _compute_log_hazard(table: pd.DataFrame) -> Floats:
    """Return the true log-hazard, parts of which a linear model cannot express."""
    trial = (table["log_actual_amount_paid"] == 0) & ~table["is_auto_renew"]
    young = table["age_at_start"].between(1, 24)
    risk = (
        1.5 * trial
        + 2.0 * table["is_cancel"]
        + 0.4 * young
        + 0.35 * table["n_prev_churns"].clip(upper=3)
        - 1.3 * table["is_auto_renew"]
        - 0.35 * table["log_payment_plan_days"]
        - 0.1 * table["log_days_since_reg_init"]
        + 0.6 * np.sin(2.0 * table["payment_method_id"].cat.codes.astype(float))
        + 0.3 * np.cos(2.0 * table["registered_via"].cat.codes.astype(float))
        + 0.1 * np.cos(table["city"].cat.codes.astype(float))
    )
    return _SIGNAL * risk.to_numpy(float)
