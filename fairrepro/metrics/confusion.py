"""Each group's confusion matrix, its rates, and the gaps between groups, with intervals.

Positive means that the event is predicted (a decision) or happens (an outcome). The rates are
computed here because fairlearn, which they are tested against, reports an undefined rate as 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairrepro.utils.array_types import Floats, Ints
from fairrepro.utils.checks import check_count

# The rates that each definition requires to be equal. Equal TPRs are equal FNRs.
DEFINITIONS = {
    "statistical parity": ["selection_rate"],
    "predictive equality": ["fpr"],
    "equal opportunity": ["tpr"],
    "equalised odds": ["fpr", "tpr"],
    "predictive parity": ["ppv"],
}
_GAP_COLUMNS = ["gap", "gap_low", "gap_high", "ratio", "ratio_low", "ratio_high"]
_GAP_COLUMNS += ["rate", "highest", "lowest", "compared", "left_out", "count"]


def divide_or_nan(numerator: Any, denominator: Any) -> Floats:
    """Divide, and return NaN (undefined) where ``denominator`` is 0."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


@dataclass(frozen=True)
class Confusion:
    """Each group's confusion matrix. The arrays have a row a group and a column a decision.

    Attributes
    ----------
    count
        The people in each cell.
    events
        How many of them have the event: an estimate under censoring, or NaN if it is unknown.
    effective_size
        The number of uncensored people who would give an estimate of equal precision.
    """

    groups: pd.Index
    count: Ints
    events: np.ndarray
    effective_size: np.ndarray

    def tabulate_rates(self, draws: int = 0, seed: int = 0) -> pd.DataFrame:
        """Return the table of ``group_rates``."""
        table = pd.DataFrame(
            {
                "count": self.count.sum(axis=1),
                "flagged": self.count[:, 1],
                "positives": self.events.sum(axis=1),
                "negatives": (self.count - self.events).sum(axis=1),
                **_compute_rates(self.count, self.events),
            },
            index=self.groups.rename("group"),
        )
        for name, sample in self._draw_rates(draws, seed).items():
            low, high = np.quantile(sample, [0.025, 0.975], axis=0)
            table[f"{name}_low"] = np.minimum(low, table[name])
            table[f"{name}_high"] = np.maximum(high, table[name])
        return table

    def compute_error_rates(self) -> dict[str, tuple]:
        """Return the selection rate, FPR and FNR, each with its denominator and effective size."""
        negatives = np.maximum(self.count - self.events, 0)
        size_ratio = divide_or_nan(self.count, self.effective_size)
        rates = {}
        for name, people, decision in [
            ("selection_rate", self.count, 1),
            ("fpr", negatives, 1),
            ("fnr", self.events, 0),
        ]:
            share = divide_or_nan(people, self.count)
            inflation = np.nan_to_num(share + (1 - share) * size_ratio, nan=1)
            total = people.sum(axis=1)
            rate = divide_or_nan(people[:, decision], total)
            design_effect = (1 - rate) * inflation[:, decision] + rate * inflation[:, 1 - decision]
            rates[name] = rate, total, total / design_effect
        return rates

    def tabulate_gaps(self, min_count: int, draws: int, seed: int) -> pd.DataFrame:
        """Return the table of ``group_gaps``."""
        table = self.tabulate_rates()
        is_large = table["count"] >= check_count(min_count, "min_count")
        samples = self._draw_rates(draws, seed)
        rows = []
        for names in DEFINITIONS.values():
            masks = {name: is_large & table[name].notna() for name in names}
            counts = table["count"][min(masks.values(), key=sum)]
            row: dict[str, Any] = {
                "compared": len(counts),
                "left_out": len(table) - len(counts),
                "count": counts.sum(),
            }
            rows.append(row)
            if len(counts) < 2:
                continue
            rates = [table[name][mask] for name, mask in masks.items()]
            widest = max(rates, key=np.ptp)
            gap = np.ptp(widest)
            ratio = np.min([divide_or_nan(rate.min(), rate.max()) for rate in rates])
            row.update(gap=gap, ratio=ratio, rate=widest.name)
            row.update(highest=widest.idxmax(), lowest=widest[::-1].idxmin())
            if samples:
                compared = [samples[name][:, mask] for name, mask in masks.items()]
                low, high = _bound_range(compared)
                row.update(gap_low=min(low, gap), gap_high=np.clip(high, gap, 1))
                low, high = _bound_range(list(map(np.log, compared)))
                row["ratio_low"] = np.minimum(np.exp(-high), ratio)
                row["ratio_high"] = np.maximum(np.exp(-low), ratio)
        return pd.DataFrame(rows, pd.Index(list(DEFINITIONS), name="definition"), _GAP_COLUMNS)

    def _draw_rates(self, draws: int, seed: int) -> dict[str, Floats]:
        """Sample every rate by the Bayesian bootstrap (Rubin, 1981); for 0 ``draws``, none.

        It needs only the cells' totals. Jeffreys' prior adds half a person to each of a group's
        four cells; without it, 0 errors among 3 people would get the interval 0 to 0.
        """
        if not check_count(draws, "draws", 0):
            return {}
        rng = np.random.default_rng(check_count(seed, "seed", 0))
        shape = (check_count(draws, "draws", 100), *self.count.shape)
        events = np.nan_to_num(divide_or_nan(self.events, self.count)) * self.effective_size
        count = rng.gamma(self.count + 1.0, size=shape)
        risk = rng.beta(events + 0.5, self.effective_size - events + 0.5, size=shape)
        return _compute_rates(count, count * risk)


def _compute_rates(count: Any, events: Floats) -> dict[str, Floats]:
    fn, tp = np.unstack(events, axis=-1)
    tn, fp = np.unstack(count - events, axis=-1)
    total = count.sum(axis=-1)
    return {
        "base_rate": (tp + fn) / total,
        "selection_rate": count[..., 1] / total,
        "accuracy": (tp + tn) / total,
        "fpr": divide_or_nan(fp, fp + tn),
        "fnr": divide_or_nan(fn, tp + fn),
        "tpr": divide_or_nan(tp, tp + fn),
        "ppv": divide_or_nan(tp, count[..., 1]),
    }


def _bound_range(samples: list[Floats]) -> tuple[float, float]:
    """Return a 95% interval for the largest gap, from (draws, groups) ``samples`` of each rate.

    Percentiles of max - min would never include 0, even for identical groups. So each pair's
    difference gets an interval, and all are widened until they hold together in 95% of the draws:
    the max-t method (Westfall and Young, 1993).
    """
    means = []
    sds = []
    max_t = np.zeros(len(samples[0]))
    for sample in samples:
        for group in range(1, sample.shape[1]):
            differences = sample[:, :group] - sample[:, [group]]
            mean = differences.mean(axis=0)
            sd = differences.std(axis=0)
            max_t = np.maximum(max_t, (np.abs(differences - mean) / sd).max(axis=1))
            means.append(mean)
            sds.append(sd)
    gaps = np.abs(np.concatenate(means))
    margins = np.quantile(max_t, 0.95) * np.concatenate(sds)
    return max((gaps - margins).max(), 0.0), (gaps + margins).max()
