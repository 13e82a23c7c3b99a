"""The claims of sections 5.2 to 5.6, and when we count each as holding."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from fairrepro.paper import rules


@dataclass(frozen=True)
class Claim:
    """A claim, our ``rule`` for it in words, and that rule's ``test`` of one dataset's rows.

    It ``needs_paper_k`` if the rule or its choice of γ takes a margin from the paper's FNDCG@10.
    """

    section: str
    statement: str
    rule: str
    chapter: str
    test: Callable[[pd.DataFrame, str], rules.Finding]
    needs_paper_k: bool = True


_GAIN = f"{rules.MIN_GAIN:.1%}"
_LOSS = f"{rules.MAX_LOSS:.1%}"
_SMALL_LOSS = f"{rules.SMALL_LOSS:.1%}"
_ABLATION_GAIN = f"{rules.MIN_ABLATION_GAIN:.1%}"

CLAIMS = {
    "search": Claim(
        "5.2",
        "A grid search over γ and k finds a fairer model at an acceptable cost",
        f"the matched setting gains {_GAIN} in FNDCG, and loses under {_LOSS} of the C-index",
        "grid_search",
        rules.judge_search,
    ),
    "fairest": Claim(
        "5.3",
        "fairIndvCox is the fairest of the five models",
        f"the fairest γ gains {_GAIN} in FNDCG over the fairest baseline",
        "gamma",
        rules.judge_fairest,
    ),
    "competitive": Claim(
        "5.3",
        "It is fairer while its accuracy stays competitive",
        f"the matched γ gains {_GAIN} in FNDCG, and loses under {_LOSS} on each accuracy measure",
        "gamma",
        rules.judge_competitive,
    ),
    "prediction": Claim(
        "5.3",
        "The fairness term improves prediction",
        f"the matched γ gains {rules.MIN_BRIER_GAIN:.1%} in Brier score",
        "gamma",
        rules.judge_prediction,
    ),
    "levels": Claim(
        "5.3",
        "The scores are at the levels in Table 2",
        f"CoxPH, which needs no surrogate, is within {_GAIN} in FNDCG and {_LOSS} in C-index",
        "results",
        rules.judge_levels,
    ),
    "ablation": Claim(
        "5.4",
        "It is fairer than its Lipschitz variant",
        f"the fairest γ gains {_ABLATION_GAIN} in FNDCG over the variant's fairest setting",
        "lipschitz",
        rules.judge_ablation,
    ),
    "ablation_accuracy": Claim(
        "5.4",
        "It is fairer than that variant and no less accurate",
        f"the matched γ gains {_ABLATION_GAIN} in FNDCG, "
        f"and loses under {_SMALL_LOSS} of the C-index",
        "lipschitz",
        rules.judge_ablation_accuracy,
    ),
    "small_gamma": Claim(
        "5.5",
        "A small γ changes little",
        f"the smallest γ is within {_GAIN} in FNDCG and {_SMALL_LOSS} in C-index",
        "gamma",
        rules.judge_small_gamma,
    ),
    "trade_off": Claim(
        "5.5",
        "A larger γ buys fairness with accuracy",
        f"the fairest γ gains {_GAIN} in FNDCG, and loses {_SMALL_LOSS} of the C-index",
        "gamma",
        rules.judge_trade_off,
    ),
    "plateau": Claim(
        "5.5",
        "A very large γ buys little more fairness",
        f"the last factor of e² in γ gains under {_GAIN} in FNDCG",
        "gamma",
        rules.judge_plateau,
    ),
    "longer_lists": Claim(
        "5.6",
        "FNDCG@k rises with k",
        f"the largest k gains {_GAIN} in FNDCG@k over the smallest",
        "k",
        rules.judge_longer_lists,
        needs_paper_k=False,
    ),
    "modest_k": Claim(
        "5.6",
        "A modest k hardly affects accuracy",
        f"up to the paper's turning point, k loses under {_SMALL_LOSS} of the C-index",
        "k",
        rules.judge_modest_k,
        needs_paper_k=False,
    ),
    "large_k": Claim(
        "5.6",
        "A large k costs accuracy",
        f"beyond that point, k loses {_SMALL_LOSS} of the C-index",
        "k",
        rules.judge_large_k,
        needs_paper_k=False,
    ),
}
