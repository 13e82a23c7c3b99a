"""Write each measurement to a CSV file, with the hardware and software that produced it."""

import os
import platform
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import joblib
import pandas as pd
import psutil

from benchmarks.cases import TOLERANCES
from benchmarks.measure import Cost
from fairrepro.utils.files import write_atomically

LIBRARIES = ("fairrepro", "numpy", "numba", "torch", "scikit-survival")
# The distribution of each peer module, whose version is recorded if the job imported it.
PEERS = {"lifelines": "lifelines", "faiss": "faiss-cpu", "pycox": "pycox"}
KEY_COLUMNS = ["case", "variant", "rows"]


@dataclass(frozen=True)
class ResultLog:
    """A section's CSV file."""

    path: Path

    def add(
        self,
        case: str,
        variant: str,
        row_count: int,
        cost: Cost,
        method: str,
        answer: float | None = None,
    ) -> None:
        """Record a measurement, and replace any earlier one with the same ``KEY_COLUMNS``."""
        row = {
            "case": case,
            "variant": variant,
            "rows": str(row_count),
            "seconds": f"{cost.seconds:.4g}",
            "runs": str(cost.runs),
            "peak_mb": f"{cost.peak_mb:.0f}",
            "added_mb": f"{cost.added_mb:.0f}",
            "answer": "" if answer is None else f"{answer:.12g}",
            "tolerance": str(TOLERANCES.get(case, "")),
            "method": method,
            "hardware": _describe_hardware(),
            "versions": _describe_versions(),
            "date": datetime.now(UTC).date().isoformat(),
        }
        table = pd.DataFrame([row])
        if self.path.exists():
            table = pd.concat([pd.read_csv(self.path, dtype=str, keep_default_na=False), table])
        table = table.groupby(KEY_COLUMNS, sort=False).last()
        write_atomically(self.path, table.to_csv().encode())
        print(
            f"  {case}, {variant}, {row_count:,} rows: {row['seconds']} s, {row['peak_mb']} MB",
            flush=True,
        )


# A section's jobs by name. Each runs in its own process.
type Jobs = dict[str, Callable[[ResultLog], None]]


def _describe_hardware() -> str:
    cpu_models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gb = psutil.virtual_memory().total / 1e9
    parts = [cpu_models[0] if cpu_models else platform.machine(), f"{joblib.cpu_count()} cores"]
    blas_settings = sorted(
        f"{name}={value}"
        for name, value in os.environ.items()
        if name.endswith("_NUM_THREADS") or name == "OPENBLAS_CORETYPE"
    )
    return ", ".join([*parts, f"{memory_gb:.0f} GB of memory", *blas_settings])


def _describe_versions() -> str:
    names = [*LIBRARIES, *(name for module, name in PEERS.items() if module in sys.modules)]
    versions = [f"{name} {version(name)}" for name in names]
    return ", ".join([f"Python {platform.python_version()}", *versions])
