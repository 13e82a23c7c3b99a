"""Fairness and accuracy metrics. All are fractions, and a higher score means a higher risk."""

from fairrepro.metrics.accuracy import integrated_brier_score, time_dependent_auc, time_grid
from fairrepro.metrics.concordance import concordance_index, individual_concordance
from fairrepro.metrics.estimate import Estimate
from fairrepro.metrics.group import flag_highest, group_gaps, group_rates
from fairrepro.metrics.group_censored import (
    concordance_imparity,
    event_probability,
    group_calibration,
    group_concordance,
    horizon_gaps,
    horizon_rates,
)
from fairrepro.metrics.incidence import cumulative_incidence, kaplan_meier
from fairrepro.metrics.individual import (
    fndcg,
    fndcg_chance,
    fndcg_estimate,
    fndcg_samples,
    neighbour_gap,
    neighbour_gap_samples,
)
from fairrepro.metrics.pool import Pool
from fairrepro.metrics.similarity import Similarity

__all__ = [
    "Estimate",
    "Pool",
    "Similarity",
    "concordance_imparity",
    "concordance_index",
    "cumulative_incidence",
    "event_probability",
    "flag_highest",
    "fndcg",
    "fndcg_chance",
    "fndcg_estimate",
    "fndcg_samples",
    "group_calibration",
    "group_concordance",
    "group_gaps",
    "group_rates",
    "horizon_gaps",
    "horizon_rates",
    "individual_concordance",
    "integrated_brier_score",
    "kaplan_meier",
    "neighbour_gap",
    "neighbour_gap_samples",
    "time_dependent_auc",
    "time_grid",
]
