"""A digest of the source code that cached results depend on.

It is computed when the package is imported, before any of that code is. After an edit, a process
may hold both old and new modules, so it has no digest and bypasses the cache.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

SUBPACKAGES = ("utils", "data", "metrics", "models", "validation")

_PATHS = sorted(
    path
    for subpackage in SUBPACKAGES
    for path in Path(__file__).parents[1].glob(f"{subpackage}/*.py")
    if path.stem.isidentifier()  # excludes an editor's lock file, such as .#cox.py
)


def _read_modification_times() -> list[int]:
    return [path.stat().st_mtime_ns for path in _PATHS]


_TIMES_AT_IMPORT = _read_modification_times()
_DIGEST = hashlib.sha256(b"\0".join(map(Path.read_bytes, _PATHS))).hexdigest()


def get_source_digest() -> str | None:
    """Return the digest, or None if a file has been modified or deleted since the import."""
    with suppress(OSError):
        if _read_modification_times() == _TIMES_AT_IMPORT:
            return _DIGEST
    return None
