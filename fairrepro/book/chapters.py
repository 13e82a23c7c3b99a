"""The book's chapters, their dependencies, and the location of their files."""

from pathlib import Path

# The notebooks that ``fairrepro reproduce`` can run, with their topics.
CHAPTERS = {
    "method": "the worked example, and Figure 1",
    "data": "Table 1",
    "results": "Table 2",
    "lipschitz": "Table 3",
    "gamma": "Figure 2",
    "frontier": "Eq. 13 solved as printed",
    "k": "Figure 3",
    "grid_search": "the search over gamma and k",
    "readings": "the central claims under other similarities, features and solvers",
    "differences": "why our numbers differ from the paper's",
    "recidivism": "the recidivism walk-through",
    "definitions": "definitions of group fairness",
    "impossibility": "why they cannot all hold",
    "censored_groups": "group fairness under censoring",
    "bridge": "group and individual fairness together",
    "cells": "CellCox",
    "cohorts": "36 more cohorts, from the SurvSet package",
    "detection": "what FNDCG and the audit's checks can detect",
    "index": "the verdicts, after the chapters that give them",
}
# The chapters whose results the front page reads. The build record reads every chapter's.
INDEX_SOURCES = ("results", "lipschitz", "gamma", "k", "grid_search", "readings", "bridge")
# These start first, so that no core is left alone with a long run at the end.
SLOWEST_CHAPTERS = ("readings", "frontier", "cohorts", "cells", "grid_search", "detection", "gamma")
COMPAS_ONLY = ("recidivism", "definitions", "impossibility")
WITH_OWN_DATA = ("cohorts", "detection")


def shipped(folder: str) -> Path:
    """Return one of the directories that come with the package, in a wheel or in a clone.

    Parameters
    ----------
    folder : {"notebooks", "reference", "benchmarks"}
        The chapters' sources, the reference results or the recorded benchmarks.
    """
    package = Path(__file__).parents[1]
    if (package / "shipped").is_dir():
        return package / "shipped" / folder
    return package.parent / ("notebooks" if folder == "notebooks" else f"book/{folder}")


REFERENCE = shipped("reference")
