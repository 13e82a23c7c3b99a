"""The rule that tests each claim, given one dataset's rows and the paper's name for that dataset.

A rule sets paired 95% intervals against margins from the paper's tables. Changes and margins are
relative, as in Table 2's brackets, and positive when for the better. No rule picks a gamma by its
test scores: ``FAIREST`` and ``MATCHED`` are chosen inside the training folds.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import pandas as pd

from fairrepro.models.names import COX, FAIR, LIPSCHITZ
from fairrepro.paper.protocol import FAIREST, MATCHED
from fairrepro.paper.published import BASELINES, MODEST_K, TABLE2, TABLE3, find_best, relative_gains
from fairrepro.tables import HEADINGS, interval
from fairrepro.validation.compare import Interval, by_fold, fold_interval, means

ACCURACY = ["c_index", "brier", "auc"]
_GAINS = pd.DataFrame([relative_gains(TABLE2.loc[name]) for name in TABLE3.index])
_FAIR = TABLE2.xs(FAIR, level=1)

# Table 2's smallest gain in FNDCG.
MIN_GAIN = _GAINS["fndcg"].min()
# Table 2's largest loss of accuracy, which the paper calls competitive.
MAX_LOSS = -_GAINS[ACCURACY].min(axis=None)
# Table 2's smallest gain in Brier score over the Cox model.
MIN_BRIER_GAIN = (1 - _FAIR / TABLE2.xs(COX, level=1))["brier"].min()
# Table 3's smallest gain in FNDCG.
MIN_ABLATION_GAIN = (_FAIR / TABLE3 - 1)["fndcg"].min()
# Table 3's loss of C-index on ROSSI, which the paper calls small.
SMALL_LOSS = (1 - _FAIR / TABLE3)["c_index"].max()

# Outcomes, ordered so that the worst of a claim's parts is their minimum.
HOLDS = 1
INCONCLUSIVE = 0
FAILS = -1

_LABELS = HEADINGS | {"fndcg_k": "FNDCG@k", "chance_k": "its chance level"}


class Finding(NamedTuple):
    """A rule's ``outcome``, and the ``evidence`` for it."""

    outcome: int
    evidence: str


def assess_above(change: Interval, bound: float) -> int:
    """Non-inferiority: hold if ``change`` is wholly above ``bound``, and fail if wholly below."""
    return Interval(*(value - bound for value in change)).sign


def assess_below(change: Interval, bound: float) -> int:
    """Hold if ``change`` is wholly below ``bound``, and fail if it is wholly above."""
    return -assess_above(change, bound)


def assess_within(change: Interval, margin: float) -> int:
    """Equivalence: hold if ``change`` is wholly inside ``margin``, and fail if wholly outside."""
    return min(assess_above(change, -margin), assess_below(change, margin))


def assess_effect(change: Interval, minimum: float) -> int:
    """Fail if ``change`` rules out an effect of size ``minimum``; else hold if it excludes 0."""
    if assess_above(change, minimum) == FAILS:
        return FAILS
    return HOLDS if change.sign > 0 else INCONCLUSIVE


def _assess_small_loss(change: Interval) -> int:
    """Apply :func:`assess_effect` to a loss of ``SMALL_LOSS``, which is a negative ``change``."""
    return assess_effect(Interval(-change.mean, -change.high, -change.low), SMALL_LOSS)


def _compute_change(rows: pd.DataFrame, model: Hashable, other: Hashable, metric: str) -> Interval:
    """Return the relative change in ``metric`` from ``other`` to ``model``; positive is better."""
    scores = by_fold(rows, metric)
    change = (scores[model] - scores[other]) / scores[other].mean()
    return fold_interval(-change if metric == "brier" else change, rows["fold"].nunique())


def _build_finding(outcome: int, comparison: str, **changes: Interval) -> Finding:
    parts = [f"{_LABELS[name]} {interval(change, signed=True)}" for name, change in changes.items()]
    return Finding(outcome, f"{comparison}, in per cent: {', '.join(parts)}")


def _get_sweep(rows: pd.DataFrame, column: str) -> pd.Series:
    """Return each model's value in ``column``, in ascending order, for those that have one."""
    return means(rows)[column].dropna().sort_values(kind="stable")


def _judge_gain(
    rows: pd.DataFrame, model: str, other: str, min_gain: float, max_loss: float | None = None
) -> Finding:
    """Require a gain in FNDCG of ``min_gain``, and any loss of C-index under a ``max_loss``."""
    gain = _compute_change(rows, model, other, "fndcg")
    c_index = _compute_change(rows, model, other, "c_index")
    outcome = assess_effect(gain, min_gain)
    if max_loss is not None:
        outcome = min(outcome, assess_above(c_index, -max_loss))
    return _build_finding(outcome, f"against {other}", fndcg=gain, c_index=c_index)


def _judge_ends(
    rows: pd.DataFrame, models: Any, metrics: list[str], assess: Callable[[Interval], int]
) -> Finding:
    """Compare the last of ``models`` with the first, and ``assess`` the first metric's change."""
    if len(models) < 2:
        return Finding(INCONCLUSIVE, "the sweep is too short to tell")
    changes = {metric: _compute_change(rows, models[-1], models[0], metric) for metric in metrics}
    return _build_finding(
        assess(changes[metrics[0]]), f"{models[-1]} against {models[0]}", **changes
    )


def judge_search(rows: pd.DataFrame, dataset: str) -> Finding:
    return _judge_gain(rows, MATCHED, COX, MIN_GAIN, MAX_LOSS)


def judge_fairest(rows: pd.DataFrame, dataset: str) -> Finding:
    return _judge_gain(rows, FAIREST, find_best(means(rows).loc[BASELINES], "fndcg"), MIN_GAIN)


def judge_competitive(rows: pd.DataFrame, dataset: str) -> Finding:
    baselines = means(rows).loc[BASELINES]
    gain = _compute_change(rows, MATCHED, COX, "fndcg")
    changes = {m: _compute_change(rows, MATCHED, find_best(baselines, m), m) for m in ACCURACY}
    accuracy = min(assess_above(change, -MAX_LOSS) for change in changes.values())
    outcome = min(assess_effect(gain, MIN_GAIN), accuracy)
    return _build_finding(outcome, f"against {COX}, then the best baselines", fndcg=gain, **changes)


def judge_prediction(rows: pd.DataFrame, dataset: str) -> Finding:
    changes = {m: _compute_change(rows, MATCHED, COX, m) for m in ("brier", "c_index")}
    outcome = assess_effect(changes["brier"], MIN_BRIER_GAIN)
    return _build_finding(outcome, f"against {COX}", **changes)


def judge_levels(rows: pd.DataFrame, dataset: str) -> Finding:
    published = TABLE2.loc[dataset, COX]
    fndcg, c_index = (
        fold_interval(by_fold(rows, m)[COX] / published[m] - 1, rows["fold"].nunique())
        for m in ("fndcg", "c_index")
    )
    outcome = min(assess_within(fndcg, MIN_GAIN), assess_within(c_index, MAX_LOSS))
    return _build_finding(outcome, f"our {COX} against the paper's", fndcg=fndcg, c_index=c_index)


def judge_ablation(rows: pd.DataFrame, dataset: str) -> Finding:
    return _judge_gain(rows, FAIREST, LIPSCHITZ, MIN_ABLATION_GAIN)


def judge_ablation_accuracy(rows: pd.DataFrame, dataset: str) -> Finding:
    return _judge_gain(rows, MATCHED, LIPSCHITZ, MIN_ABLATION_GAIN, SMALL_LOSS)


def judge_small_gamma(rows: pd.DataFrame, dataset: str) -> Finding:
    smallest = _get_sweep(rows, "log_gamma").index[0]
    gain = _compute_change(rows, smallest, COX, "fndcg")
    c_index = _compute_change(rows, smallest, COX, "c_index")
    outcome = min(assess_within(gain, MIN_GAIN), assess_within(c_index, SMALL_LOSS))
    return _build_finding(outcome, f"{smallest} against {COX}", fndcg=gain, c_index=c_index)


def judge_trade_off(rows: pd.DataFrame, dataset: str) -> Finding:
    outcome, evidence = _judge_gain(rows, FAIREST, COX, MIN_GAIN)
    c_index = _compute_change(rows, FAIREST, COX, "c_index")
    return Finding(min(outcome, _assess_small_loss(c_index)), evidence)


def judge_plateau(rows: pd.DataFrame, dataset: str) -> Finding:
    sweep = _get_sweep(rows, "log_gamma")
    models = [*sweep.index[sweep <= sweep.max() - 2][-1:], sweep.index[-1]]
    return _judge_ends(rows, models, ["fndcg"], lambda gain: assess_below(gain, MIN_GAIN))


def judge_longer_lists(rows: pd.DataFrame, dataset: str) -> Finding:
    models = _get_sweep(rows, "k").index
    metrics = ["fndcg_k", "chance_k"]
    return _judge_ends(rows, models, metrics, lambda gain: assess_effect(gain, MIN_GAIN))


def judge_modest_k(rows: pd.DataFrame, dataset: str) -> Finding:
    sweep = _get_sweep(rows, "k")
    models = sweep.index[sweep <= MODEST_K[dataset]]
    return _judge_ends(rows, models, ["c_index"], lambda change: assess_above(change, -SMALL_LOSS))


def judge_large_k(rows: pd.DataFrame, dataset: str) -> Finding:
    sweep = _get_sweep(rows, "k")
    models = sweep.index[sweep >= MODEST_K[dataset]]
    return _judge_ends(rows, models, ["c_index"], _assess_small_loss)
