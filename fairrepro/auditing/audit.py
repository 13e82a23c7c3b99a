"""Audit a score: whether it is right, for whom it is not, and who bears its errors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from fairrepro.auditing import saving, text
from fairrepro.auditing.alternatives import FittedModel, build_estimators, fit
from fairrepro.auditing.findings import compute_findings, drop_recoded_features, resolve_similarity
from fairrepro.auditing.page import SECTIONS, Page, build_page
from fairrepro.auditing.question import Reference, build_config
from fairrepro.auditing.reading.table import find_column
from fairrepro.auditing.tables import build_tables
from fairrepro.data.cohort import Cohort
from fairrepro.metrics import Similarity
from fairrepro.models.names import COX


@dataclass(frozen=True, repr=False)
class Audit:
    """The result of :func:`~fairrepro.audit`.

    It prints as its summary, and shows in full in a notebook. It can be pickled, and then holds
    the people's rows.

    Attributes
    ----------
    name : str
        The cohort's.
    summary : list of str
        The findings in plain words, the clearest first; then cautions, and a description.
    tables : dict of DataFrame
        ``findings`` (as from :func:`check_score`), ``features``, ``models``, ``folds``,
        ``least_fair`` and ``scores``; with groups, ``groups`` and ``gaps``; and for a probability
        with its horizon, ``calibration``. Rates and metrics are fractions.
    page : dict of list
        The report's sentences, formatted tables and pictures, by section.
    """

    name: str
    summary: list[str]
    tables: dict[str, pd.DataFrame]
    page: Page
    _fit: Callable[[], dict[str, FittedModel]]

    @cached_property
    def models(self) -> dict[str, FittedModel]:
        """The audit's models by name, fitted on everyone when they are first asked for."""
        return self._fit()

    def save(self, folder: str | Path, *, source: str | Path = "", command: str = "") -> Path:
        """Write ``report.html`` and a CSV file for each table, and return the page's path.

        An earlier audit in the directory is replaced whole, or not at all. Other files are kept.

        Parameters
        ----------
        folder : str or Path
            The output directory, which is created if it does not exist.
        source : str or Path, optional
            The file that was audited, so that the report never replaces it.
        command : str, optional
            The command line that made the report, shown at the end of the page.

        Raises
        ------
        FileExistsError
            If the report would overwrite ``source`` or a file that no audit wrote, or if a file
            of the earlier audit has been edited.
        """
        if source:
            saving.check_output_directory(folder, source=source)
        files = saving.render_files(self.page, self.name, self.tables, command)
        saving.get_output_directory(folder).write_files(files)
        return Path(folder).expanduser() / saving.PAGE

    def __repr__(self) -> str:
        return "\n".join(self.summary)

    def _repr_html_(self) -> str:
        return "".join(
            f"<h2>{title}</h2>" + "".join(p._repr_html_() for p in self.page[key])
            for key, title in SECTIONS.items()
        )


def audit(
    cohort: Cohort,
    score_kind: str | None = None,
    similarity: Similarity | None = None,
    *,
    horizon: float | None = None,
    selection_rate: float | None = None,
    threshold: float | None = None,
    reference: Reference = None,
    alternatives: bool = True,
    k: int = 10,
    folds: int = 5,
    seed: int = 0,
    epochs: int = 50,
    progress: bool = True,
) -> Audit:
    """Audit a cohort's score or, if it has none, a Cox model fitted to it.

    It checks calibration, each group, subgroups that nobody named, and who bears the errors. It
    then describes how alike like people are treated, and what other models would change. Group
    columns, the score and their recodings are kept out of the models and the similarity. Nothing
    is written to disk until ``save``.

    Parameters
    ----------
    cohort : Cohort
        From :func:`read_cohort`, with at least 4 events and ``3 * k`` people.
    score_kind : {"log-hazard", "hazard", "probability", "higher-is-safer"}
        What ``cohort.score`` is; required if there is one.
    similarity : metrics.Similarity, optional
        What "similar" means; by default, near in all the standardised features. FairIndvCox is
        trained towards it, and CellCox towards its weights.
    horizon : float, optional
        The time by which the event counts; by default, when three quarters of the observed events
        have happened. Give a probability's own horizon, or its calibration is not checked.
    selection_rate : float, optional
        The share of people flagged, as nearly as ties allow; by default, the probability of the
        event by ``horizon``.
    threshold : float, optional
        In place of that, flag scores at least this risky, in their own units. Without a score, it
        is the Cox model's probability of the event by ``horizon``.
    reference : str or list of str, optional
        The group whose errors the others' are compared with, as ``"VALUE"`` or ``"COL=VALUE"``;
        by default, each column's largest that has a label.
    alternatives : bool
        Test CoxPH, FairIndvCox and CellCox beside the score, on the same folds.
    k : int
        How many neighbours each person is compared with.
    folds : int
        Fewer are used if the cohort is too small. Under 1,000 people are split four times.
    seed : int
        Seeds the folds, the models, the subgroup search and the groups' intervals.
    epochs : int
        The number of training epochs for FairIndvCox.
    progress : bool
        Show a progress bar, on a terminal only.

    Returns
    -------
    Audit
    """
    blind = drop_recoded_features(cohort)
    asked: dict[str, Any] = {"horizon": horizon, "selection_rate": selection_rate}
    asked |= {"threshold": threshold, "reference": reference, "seed": seed}
    question = build_config(blind, score_kind, **asked)
    similarity = resolve_similarity(similarity, blind, set(cohort.X) - set(blind.X))
    chosen = build_estimators(similarity, k, epochs, seed)
    if not alternatives:
        chosen = {COX: chosen[COX]} if cohort.score is None else {}
    found = compute_findings(
        question, score_kind, similarity, chosen, k=k, folds=folds, progress=progress
    )

    asked |= {"alternatives": alternatives, "k": k, "folds": folds, "epochs": epochs}
    options = "".join(f", {name}={value!r}" for name, value in asked.items() if value is not None)
    if similarity not in (Similarity(), Similarity(weights={})):
        options = f", {similarity!r}{options}"
    frames = build_tables(found)
    points = text.build_points(found, frames)
    page = build_page(found, frames, points, f"fairrepro.audit(cohort, {score_kind!r}{options})")
    summary = text.build_summary(found, frames, points)
    return Audit(cohort.name, summary, frames, page, partial(fit, question, chosen))


def similar_by(cohort: Cohort, features: Sequence[str], weights: Mapping[str, float]) -> Similarity:
    """Return a similarity on some of a cohort's features.

    Parameters
    ----------
    cohort : Cohort
        Names are matched to the columns of ``cohort.X``, whatever their letter case and spacing.
    features : list of str
        The features that get weight 1; the others get 0. If it is empty, all get 1.
    weights : mapping of name to float
        Weights that override those of ``features``.

    Returns
    -------
    metrics.Similarity
    """
    chosen = dict.fromkeys(cohort.X, 0.0) if features else {}
    for name, weight in [*dict.fromkeys(features, 1.0).items(), *weights.items()]:
        chosen[find_column(name, cohort.X, "The similarity, which has only the features,")] = weight
    return Similarity(weights=chosen)
