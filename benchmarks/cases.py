"""The benchmark's sections, and how closely a peer's answers must match ours."""

import pandas as pd

SECTIONS = ("peers", "kkbox", "scaling", "book")
# The variant labels of the working tree and of the last release.
CURRENT = "fairrepro"
RELEASE = "0.1.0"
RELEASE_COMMIT = "e3259c5"
GAUSSIAN_WIDTHS = {f"gaussian-{width}": width for width in (18, 64, 200)}

TOLERANCES = {
    "concordance": 1e-9,
    "fndcg-small": 1e-9,
    "fndcg-large": 1e-5,  # faiss searches in single precision
    "sweep": 0.015,  # the C-index varies with the random batches
    "fit": 0.015,
    "rescore": 1e-9,
    "cox": 1e-3,  # lifelines has a looser convergence criterion
    **dict.fromkeys(GAUSSIAN_WIDTHS, 1e-5),
}


def find_mismatches(results: pd.DataFrame) -> list[str]:
    """Return the cases where a peer's answer, at an equal row count, is outside the tolerance."""
    is_current = results["variant"] == CURRENT
    pairs = results[is_current].merge(
        results[~is_current], on=["case", "rows"], suffixes=("", "_peer")
    )
    is_match = (pairs["answer"] - pairs["answer_peer"]).abs() <= pairs["tolerance"]
    return list(pairs["case"][~is_match])
