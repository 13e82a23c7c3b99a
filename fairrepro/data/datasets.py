"""The named datasets, and the stand-ins for those that are unavailable."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from fairrepro.data import compas, kkbox, packaged
from fairrepro.data.cohort import Cohort, mark_public
from fairrepro.data.kkbox_simulation import simulate_kkbox
from fairrepro.data.storage import DataUnavailable, find_table
from fairrepro.utils.checks import check_choice, check_count

MAX_SIMULATED_ROWS = 10_000_000


@dataclass(frozen=True)
class Dataset:
    """A named dataset. It is, extends or stands in for the paper's dataset ``paper_name``."""

    title: str
    paper_name: str
    loader: Callable[..., Cohort]
    is_stand_in: bool = False
    is_simulated: bool = False


DATASETS = {
    "rossi": Dataset("ROSSI", "rossi", packaged.load_rossi),
    "compas": Dataset("COMPAS", "compas", compas.load_compas),
    "compas-2y": Dataset("COMPAS (two-year)", "compas", compas.load_two_year, is_stand_in=True),
    "kkbox": Dataset("KKBox", "kkbox", kkbox.load_kkbox),
    "kkbox-simulated": Dataset(
        "KKBox (simulated)", "kkbox", simulate_kkbox, is_stand_in=True, is_simulated=True
    ),
    "support": Dataset("SUPPORT", "support", packaged.load_support),
    "support-clinical": Dataset(
        "SUPPORT (clinical)", "support", partial(packaged.load_support, clinical=True)
    ),
}
_STAND_INS = {dataset.paper_name: name for name, dataset in DATASETS.items() if dataset.is_stand_in}
# Notices are published with the book, so they contain no local path.
_DOWNLOAD_ADVICE = {
    "compas": "It is downloaded from ProPublica's repository on GitHub; rerun where that can be "
    "reached, or put `compas.csv` from another machine's data cache in the directory that "
    "`FAIRREPRO_DATA` names.",
    "compas-2y": "It is downloaded from GitHub or from a Python package index; rerun where one of "
    "them can be reached.",
    "kkbox": f"With a Kaggle account, `{kkbox.COMMAND}` fetches it.",
}


def load(name: str, *, size: int | None = None, seed: int = 0) -> Cohort:
    """Return a named dataset. It is never replaced by a stand-in.

    Parameters
    ----------
    name : str
        ``rossi``, ``support``, ``support-clinical``, ``compas``, ``compas-2y``, ``kkbox`` or
        ``kkbox-simulated``. The COMPAS files are downloaded on first use.
    size : int, optional
        Sample at most this many people or, for ``kkbox-simulated``, simulate this many (up to ten
        million; by default as many as the real data has).
    seed : int
        Seeds that sample or simulation.

    Raises
    ------
    DataUnavailable
        If the data is not in the data cache and cannot be fetched.
    """
    check_choice(name, "dataset", DATASETS)
    dataset = DATASETS[name]
    check_count(seed, "seed", 0)
    if size is None:
        return mark_public(dataset.loader(seed=seed) if dataset.is_simulated else dataset.loader())
    check_count(size, "size")
    if not dataset.is_simulated:
        return mark_public(dataset.loader().sample(size, seed=seed))
    if size > MAX_SIMULATED_ROWS:
        raise ValueError(f"size is {size:,}, past the limit of {MAX_SIMULATED_ROWS:,} rows.")
    return mark_public(dataset.loader(size, seed=seed))


def title(name: object) -> str:
    """Return a dataset's label in tables and figures.

    Parameters
    ----------
    name : str
        A name that ``fairrepro.load`` takes. Any other is returned unchanged.
    """
    name = str(name)
    return DATASETS[name].title if name in DATASETS else name


def resolve_dataset(name: str, kkbox_rows: Any = 10_000) -> tuple[Cohort | None, str]:
    """Return a dataset, or else its stand-in or None, and a notice if it is missing or sampled.

    ``kkbox_rows`` is the size of the KKBox sample, real or simulated; None or "all" is all of it.
    """
    check_choice(name, "dataset", DATASETS)
    kkbox_size = None if kkbox_rows in (None, "all") else check_count(kkbox_rows, "kkbox_rows")
    size = kkbox_size if DATASETS[name].paper_name == "kkbox" else None
    sentences = []
    cohort = _load_if_available(name, size)
    if cohort is None:
        if name in _STAND_INS:
            cohort = _load_if_available(_STAND_INS[name], size)
        outcome = "it is left out" if cohort is None else f"{title(cohort.name)} stands in for it"
        advice = _DOWNLOAD_ADVICE[name]
        if find_table(name):
            advice = f"The cached copy is damaged; `fairrepro.load({name!r})` says how."
        sentences.append(f"{title(name)} is missing, so {outcome}. {advice}")
    if cohort is not None:
        if len(cohort) == size and size < kkbox.ROW_COUNT:
            sentences.append(
                f"{title(cohort.name)} is a subsample here: {size:,} rows, not {kkbox.ROW_COUNT:,}."
            )
        if DATASETS[cohort.name].is_simulated:
            sentences.append("Simulated data says nothing about whether the paper holds.")
    return cohort, " ".join(sentences)


def _load_if_available(name: str, size: int | None) -> Cohort | None:
    with suppress(DataUnavailable):
        return load(name, size=size)
    return None
