"""Cross-validation on shared folds, and comparisons that allow for their overlap."""

from fairrepro.validation.compare import (
    Interval,
    by_fold,
    fold_interval,
    means,
    paired_difference,
    summarise,
)
from fairrepro.validation.cross_validation import cross_validate
from fairrepro.validation.fitting import Fold, Prediction, held_out
from fairrepro.validation.groups import GAPS, decision_rule, gap_change, out_of_fold, score_groups
from fairrepro.validation.scoring import score_folds
from fairrepro.validation.search import fairest_within, nested_validate, search_fairest

__all__ = [
    "GAPS",
    "Fold",
    "Interval",
    "Prediction",
    "by_fold",
    "cross_validate",
    "decision_rule",
    "fairest_within",
    "fold_interval",
    "gap_change",
    "held_out",
    "means",
    "nested_validate",
    "out_of_fold",
    "paired_difference",
    "score_folds",
    "score_groups",
    "search_fairest",
    "summarise",
]
