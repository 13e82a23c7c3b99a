"""Wall time and peak resident memory, of a call or of a command. A megabyte is 10^6 bytes."""

import ctypes
import gc
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Cost:
    """The minimum time over ``runs``, the peak memory, and its increase during those runs."""

    seconds: float
    runs: int
    peak_mb: float
    added_mb: float


def measure_call[T](
    function: Callable[[], T], *, max_runs: int = 5, time_budget: float = 6.0
) -> tuple[T, Cost]:
    """Call ``function`` up to ``max_runs`` times, and return its last result and its cost.

    After the first call, another starts only if it should end within ``time_budget`` seconds.
    """
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # reuse of freed memory would not raise the peak
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak to the current usage
    initial_mb = _read_peak_mb()
    durations = []
    while True:
        start = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start)
        if len(durations) == max_runs or sum(durations) + min(durations) > time_budget:
            peak_mb = _read_peak_mb()
            return result, Cost(min(durations), len(durations), peak_mb, peak_mb - initial_mb)
        del result


def measure_command(command: Sequence[str | Path], **options: Any) -> Cost:
    """Run ``command`` once, and poll the total memory of its processes at least every 0.1 s."""

    def time_command() -> float:
        start = time.perf_counter()
        subprocess.run(command, check=True, **options)
        return time.perf_counter() - start

    peak_mb = 0.0
    poll_interval = 0.01
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(time_command)
        while not wait([future], timeout=poll_interval).done:
            peak_mb = max(peak_mb, _read_descendants_mb())
            poll_interval = min(2 * poll_interval, 0.1)
    return Cost(future.result(), 1, peak_mb, peak_mb)


def _read_peak_mb() -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def _read_descendants_mb() -> float:
    total_bytes = 0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total_bytes += child.memory_info().rss
    return total_bytes / 1e6
