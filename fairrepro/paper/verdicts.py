"""How findings on each dataset become one verdict on a claim."""

import pandas as pd

from fairrepro.data.datasets import DATASETS
from fairrepro.paper import rules
from fairrepro.paper.claims import CLAIMS, Claim
from fairrepro.paper.published import K
from fairrepro.validation.comparability import get_k

OUTCOMES = {rules.HOLDS: "holds", rules.INCONCLUSIVE: "inconclusive", rules.FAILS: "fails"}
NOT_TESTABLE = "not testable"


def judge(claims: str | list[str], rows: pd.DataFrame) -> pd.DataFrame:
    """Test claims on each of the paper's real datasets.

    Parameters
    ----------
    claims : list of str, or str
        Keys of ``CLAIMS``, or a chapter's name for all of its claims.
    rows : DataFrame
        Per-fold rows with a ``dataset`` column, for the models that those claims compare.

    Returns
    -------
    DataFrame with a row for each ``claim`` and ``dataset``
        The ``outcome`` ("holds", "inconclusive" or "fails") and the ``evidence`` for it. A claim
        whose margin comes from the paper's FNDCG@10 is "not testable" on rows scored at another k.
    """
    if isinstance(claims, str):
        claims = [key for key, claim in CLAIMS.items() if claim.chapter == claims]
    findings = []
    for key in claims:
        for name, dataset_rows in rows.groupby("dataset", sort=False):
            if name in DATASETS and not DATASETS[name].is_simulated:
                findings.append(
                    (key, name, *_test_claim(CLAIMS[key], dataset_rows, DATASETS[name].paper_name))
                )
    return pd.DataFrame(findings, columns=["claim", "dataset", "outcome", "evidence"])


def _test_claim(claim: Claim, rows: pd.DataFrame, dataset: str) -> tuple[str, str]:
    if claim.needs_paper_k and (k := get_k(rows)) != K:
        return NOT_TESTABLE, f"scored at k = {k}, while the paper's figures are at k = {K}"
    outcome, evidence = claim.test(rows, dataset)
    return OUTCOMES[outcome], evidence


def verdict(findings: pd.DataFrame, claim: str) -> str:
    """Return the verdict on a claim over all datasets, apart from stand-ins.

    Parameters
    ----------
    findings : DataFrame
        The result of :func:`judge`.
    claim : str
        A key of ``CLAIMS``.
    """
    rows = findings[findings["claim"] == claim]
    outcomes = {row.outcome for row in rows.itertuples() if not DATASETS[row.dataset].is_stand_in}
    if "holds" in outcomes:
        return "reproduced" if outcomes == {"holds"} else "partly"
    if "fails" in outcomes:
        return "not reproduced"
    return "inconclusive" if "inconclusive" in outcomes else NOT_TESTABLE
