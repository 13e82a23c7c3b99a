"""The data cache: one directory for the tables that cannot be shipped with the package."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd
import platformdirs

from fairrepro.utils.files import write_atomically

Download = Callable[[], pd.DataFrame]

# A download that took over SLOW_SECONDS to fail is not retried for RETRY_MINUTES.
SLOW_SECONDS = 5
RETRY_MINUTES = 15


class DataUnavailable(RuntimeError):
    """A dataset is not in the data cache and cannot be fetched."""


def get_data_directory() -> Path:
    """Return ``FAIRREPRO_DATA``, or else a directory in the platform's user cache."""
    return Path(os.environ.get("FAIRREPRO_DATA") or _get_default_directory()).expanduser()


def get_writable_directory() -> Path:
    """Return the data directory or, if that is read-only, the one in the user cache."""
    directory = get_data_directory()
    is_read_only = directory.exists() and not os.access(directory, os.W_OK)
    return _get_default_directory() if is_read_only else directory


def find_table(name: str) -> Path | None:
    """Return the cached ``<name>.parquet`` or ``<name>.csv``, if there is one."""
    for directory in get_data_directory(), get_writable_directory():
        for path in directory / f"{name}.parquet", directory / f"{name}.csv":
            if path.is_file():
                return path
    return None


def read_table(path: Path, columns: list[str]) -> pd.DataFrame:
    """Return ``columns`` of the cached table at ``path``."""
    try:
        table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
        return table[columns]
    except (OSError, ValueError, KeyError) as error:
        raise DataUnavailable(f"{path} cannot be read ({error}). Delete or replace it.") from error


def write_file(filename: str, data: bytes) -> Path:
    """Write ``data`` to the cache atomically, and return its path."""
    path = get_writable_directory() / filename
    write_atomically(path, data)
    return path


def fetch_table(name: str, download: Download) -> pd.DataFrame:
    """Return the result of ``download``, and cache it as ``<name>.csv`` if that is possible."""
    # A failure is recorded in a file, because each notebook of a build is a separate process.
    failure = get_writable_directory() / f"{name}.failed"
    with suppress(OSError):
        if time.time() - failure.stat().st_mtime < 60 * RETRY_MINUTES:
            raise DataUnavailable(
                f"{failure.read_text(encoding='utf-8')} It will not be tried again within "
                f"{RETRY_MINUTES} minutes, unless you delete {failure}."
            )
    start = time.monotonic()
    try:
        table = download()
    except DataUnavailable as error:
        if time.monotonic() - start > SLOW_SECONDS:
            with suppress(OSError):
                write_atomically(failure, str(error).encode())
        raise
    with suppress(OSError):
        write_file(f"{name}.csv", table.to_csv(index=False).encode())
        failure.unlink(missing_ok=True)
    return table


def _get_default_directory() -> Path:
    return platformdirs.user_cache_path("fairrepro") / "data"
