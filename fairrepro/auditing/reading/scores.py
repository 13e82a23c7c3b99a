"""Put a user's score on the log-hazard scale, on which FNDCG depends."""

import numpy as np

from fairrepro.utils.array_types import Floats, Ints
from fairrepro.utils.checks import check_choice

KINDS = ("log-hazard", "hazard", "probability", "higher-is-safer")


def convert_to_log_hazard(score: Floats, kind: str | None, rows: Ints) -> Floats:
    """Return the log-hazard that a score of this kind stands for; ``rows`` are for errors.

    A probability ``p`` of the event by any one time is ``log(-log(1 - p))`` under proportional
    hazards. A score at the very end of its range, such as a hazard rounded to 0, is moved halfway
    to the nearest other, which keeps everyone's order.
    """
    if kind is None:
        raise ValueError(
            f"There is a score, so say what it is with score_kind: {', '.join(KINDS)}."
        )
    check_choice(kind, "score_kind", KINDS)
    if kind in ("log-hazard", "higher-is-safer"):
        return score if kind == "log-hazard" else -score
    top, allowed = (1.0, "between 0 and 1") if kind == "probability" else (np.inf, "0 or more")
    if (outside := (score < 0) | (score > top)).any():
        raise ValueError(
            f"score_kind is {kind!r}, so the score must be {allowed}, "
            f"but row {rows[outside][0]} has {score[outside][0]:g}."
        )
    inside = score[(score > 0) & (score < top)]
    score = np.where(score == 0, inside.min(initial=0.5) / 2, score)
    if kind == "hazard":
        return np.log(score)
    highest = min((inside.max(initial=0.5) + 1) / 2, np.nextafter(1, 0))
    return np.log(-np.log1p(-np.minimum(score, highest)))
