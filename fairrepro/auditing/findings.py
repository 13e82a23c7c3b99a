"""Check a cohort's score, describe it, and set other models beside it.

Nothing here is cached, since the people are the user's own.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import delayed
from pandas.api import types
from tqdm import tqdm

from fairrepro import metrics
from fairrepro.auditing import alternatives
from fairrepro.auditing.alternatives import OWN, Tested
from fairrepro.auditing.checks import Finding, run_checks
from fairrepro.auditing.question import Question, check_cohort
from fairrepro.auditing.reading.screening import find_recoded_features
from fairrepro.auditing.reading.table import check_size, find_column
from fairrepro.data.cohort import Cohort
from fairrepro.data.encoding import Encoder, impute
from fairrepro.metrics import Pool, Similarity, time_grid
from fairrepro.metrics.similarity import check_similarity
from fairrepro.models.names import COX
from fairrepro.utils.array_types import Floats, Outcomes
from fairrepro.utils.checks import check_count
from fairrepro.validation.fitting import Fold
from fairrepro.validation.parallel import choose_job_count, run_in_parallel
from fairrepro.validation.splits import choose_repeat_count, split_cohort

MAX_ENCODED = 1_000
MAX_ENCODED_CELLS = 50_000_000
# Half of a cohort this large trains the models nearly as well as four fifths, so they are fitted
# twice, each time on the folds that the other fit is tested on.
LARGE = 5_000
LARGE_EVENTS = 1_000
FAR = 0.25
"""A neighbour gap above this puts someone far from their neighbours."""


@dataclass(frozen=True)
class Findings:
    """What an audit measured.

    Attributes
    ----------
    question : Question
        About the ``subject``: the cohort's own score or, without one, CoxPH's held-out risks.
    checks : dict
        The findings on each score; only the subject's are searched for subgroups.
    tests : list of Tested
    pool, single, neighbour_gap
        Everyone, under one score for all, since the folds' differences would look like unfairness.
    """

    question: Question
    subject: str
    score_kind: str | None
    similarity: Similarity
    checks: dict[str, list[Finding]]
    tests: list[Tested]
    pool: Pool
    single: Floats
    neighbour_gap: Floats

    @property
    def first_split(self) -> list[Tested]:
        """The folds of the first split, which test everyone once."""
        return [test for test in self.tests if test.fold.repeat == 0]


def compute_findings(
    question: Question,
    score_kind: str | None,
    similarity: Similarity,
    chosen: dict[str, Any],
    *,
    k: int,
    folds: int,
    progress: bool,
) -> Findings:
    """Fit the ``chosen`` estimators on shared folds, and check every score."""
    cohort = question.cohort
    plan = _build_fold_batches(cohort, _choose_fold_count(cohort, folds, k), question.seed)
    filled = impute(cohort.X, cohort.X)
    everyone = Pool(filled, k, similarity=similarity)
    calls = (delayed(alternatives.evaluate_folds)(f, question, chosen, similarity, k) for f in plan)
    jobs = choose_job_count(None, sum(len(first.train) for first, *_ in plan) if chosen else 0)
    batches = run_in_parallel(calls, jobs, estimators=chosen.values())
    bar = tqdm(batches, "Fitting", len(plan), leave=False, disable=None if progress else True)
    tests = [test for batch in bar for test in batch]

    risks = {name: np.zeros(len(cohort)) for name in chosen}
    for test in (test for test in tests if test.fold.repeat == 0):
        for name, risk in test.risk.items():
            risks[name][test.fold.test] = risk
    subject = OWN
    single = question.log_hazard
    if cohort.score is None:
        question = question.about(risks.pop(COX), "probability")
        subject = COX
        single = alternatives.fit(question, {COX: chosen[COX]})[COX].estimator.predict(filled)
    alike = replace(question, threshold=None, selection_rate=question.share_flagged)
    checks = {subject: run_checks(question)} | {
        name: run_checks(alike.about(risk, "probability"), search=False)
        for name, risk in risks.items()
    }
    gaps = metrics.neighbour_gap_samples(everyone, single, k)
    return Findings(
        question, subject, score_kind, similarity, checks, tests, everyone, single, gaps
    )


def drop_recoded_features(cohort: Cohort) -> Cohort:
    """Return the cohort with no feature that is, or recodes, a group or the score."""
    cohort = check_cohort(cohort).blind()
    check_size(*cohort.X.shape)
    doubtful = cohort.X.drop(columns=list(cohort.kept), errors="ignore")
    reasons = find_recoded_features(doubtful, cohort.groups, cohort.score)
    notes = (*cohort.notes, *(f"Left out {name!r}: {why}." for name, why in reasons.items()))
    cohort = replace(cohort, X=cohort.X.drop(columns=list(reasons)), notes=notes)
    if not (cohort.X.nunique(dropna=False) > 1).any():
        raise ValueError(" ".join(["No feature is left by which to tell who is similar.", *notes]))
    widths = {n: 1 if types.is_numeric_dtype(c) else c.nunique() for n, c in cohort.X.items()}
    if (width := sum(widths.values())) > min(MAX_ENCODED, MAX_ENCODED_CELLS / len(cohort)):
        raise ValueError(
            f"With a column for each category, there are {width:,} features for {len(cohort):,} "
            f"people; the limits are {MAX_ENCODED:,} features and {MAX_ENCODED_CELLS:,} cells. "
            f"The widest is {max(widths, key=lambda name: widths[name])!r}."
        )
    return cohort


def resolve_similarity(
    similarity: Similarity | None, cohort: Cohort, left_out: set[Any]
) -> Similarity:
    """Return the similarity with its weights under the cohort's own spelling of each feature."""
    similarity = check_similarity(similarity)
    if not similarity.weights or similarity.embed is not None:
        return similarity
    weights = {
        find_column(name, cohort.X, "The similarity, which has only the features,"): weight
        for name, weight in similarity.weights.items()
        if weight != 0 or name not in left_out
    }
    if not Encoder(impute(cohort.X, cohort.X), weights=weights).factor.any():
        raise ValueError("The weights leave no feature by which to tell who is similar.")
    return replace(similarity, weights=weights)


def _build_fold_batches(cohort: Cohort, folds: int, seed: int) -> list[list[Fold]]:
    """Return the test folds, in batches that share their training people and so their models."""
    splits = split_cohort(cohort, folds=folds, repeats=choose_repeat_count(cohort), seed=seed)
    tests = [test for _, test in splits]
    batches = [[number] for number in range(len(tests))]
    if len(cohort) >= LARGE and cohort.y["event"].sum() >= LARGE_EVENTS:
        batches = [list(range(folds // 2)), list(range(folds // 2, folds))]
    X = cohort.X
    y = cohort.y
    times = time_grid(cohort.y, tests)
    plan = []
    for batch in batches:
        train = np.setdiff1d(np.arange(len(y)), np.concatenate([tests[n] for n in batch]))
        filled = impute(X, X.iloc[train])
        own = []
        for number in batch:
            test = tests[number]
            repeat, fold = divmod(number, folds)
            _check_comparable(y[test])
            own.append(
                Fold(repeat, fold, train, test, filled.iloc[test], y[test], y[train], times, {})
            )
        plan.append(own)
    return plan


def _choose_fold_count(cohort: Cohort, folds: int, k: int) -> int:
    """Return ``folds``, or fewer if that is what gives each two events and 1.5 k people."""
    events = int(cohort.y["event"].sum())
    pool = max(3 * check_count(k, "k") // 2, 4)
    if events < 4 or len(cohort) < 2 * pool:
        raise ValueError(
            f"Too little data: {len(cohort):,} people with {events:,} event(s). To fit models on "
            f"one half and test them on the other takes at least 4 events and, for lists of k={k} "
            f"neighbours, {2 * pool} people."
        )
    return min(check_count(folds, "folds", 2), events // 2, len(cohort) // pool)


def _check_comparable(y: Outcomes) -> None:
    event = y["event"]
    time = y["time"]
    first = time[event].min()
    if not ((time > first) | ((time == first) & ~event)).any():
        raise ValueError(
            "Too few people outlast an event: a test fold has none, so nobody in it can be "
            "ranked. Check that the time column holds each person's length of follow-up."
        )
