"""Output directories, in which a command replaces only its own unmodified files, all or none.

A hidden manifest lists each file's checksum. A write is a transaction under a file lock: it writes
the new files to a staging directory, moves the old files there and the new ones out, and moves the
new manifest last. Until that commit it is rolled back on failure or, after a kill, by the next run.
"""

import json
import logging
import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from fairrepro.utils import output_format_1
from fairrepro.utils.files import list_regular_files, write_atomically
from fairrepro.utils.output_format_1 import ARCHIVE

FORMAT_VERSION = 2


class OutputDirectory:
    """The files that ``command`` keeps in the directory ``path``, beside any others."""

    def __init__(self, path: Path, command: str) -> None:
        self.path = path
        self.command = command
        self.manifest = path / f".fairrepro-{command}.json"
        self.staging = self.manifest.with_suffix(".part")
        self.staged_manifest = self.staging / "manifest.json"
        self.lock = FileLock(path / ".fairrepro.lock")

    def list_unmodified_files(self) -> list[str]:
        """Return the files of the last committed write that still exist and are unmodified."""
        self._check_no_links()
        self._roll_back()
        if not self.manifest.exists():
            return output_format_1.list_outputs(self.path, self.command)
        return self._select_unmodified(self._read_checksums())

    def check_writable(self, names: Iterable[str]) -> list[str]:
        """Raise ``OSError`` unless ``names`` can be written; return the files to replace."""
        self._check_path()
        # Acquiring the lock creates its file, which a check alone should not do.
        with self.lock if os.path.exists(self.lock.lock_file) else nullcontext():
            old_names = self.list_unmodified_files()
            for name in [*names, *self._read_checksums()]:
                if name not in old_names:
                    _check_absent(self.path / name)
        return old_names

    def write_files(self, files: Mapping[str, bytes]) -> None:
        """Replace the last write's files with ``files``, which are moved into place in order."""
        self._check_path()
        with self.lock:
            old_names = self.check_writable(files)
            is_migration = old_names and not self.manifest.exists()
            if is_migration:
                _check_absent(self.path / ARCHIVE)
                files = {ARCHIVE: output_format_1.create_archive(self.path, old_names), **files}
            try:
                self._stage_files(files, old_names)
                for name in reversed(old_names):
                    (self.path / name).replace(self.staging / f"old-{name}")
                for name in files:
                    (self.staging / f"new-{name}").replace(self.path / name)
                self.staged_manifest.replace(self.manifest)
            finally:
                self._roll_back()
        if is_migration:
            logging.getLogger(__name__).warning(output_format_1.NOTICE, self.path / ARCHIVE)

    def _check_path(self) -> None:
        """Require that the directory can be created or written, and not through a link."""
        existing = next(filter(Path.exists, [self.path, *self.path.absolute().parents]))
        if not existing.is_dir():
            raise NotADirectoryError(f"Cannot write to {self.path}: {existing} is a file.")
        if not os.access(existing, os.W_OK):
            raise PermissionError(f"Cannot write to {self.path}: {existing} is read-only.")
        self._check_no_links()

    def _check_no_links(self) -> None:
        for path in self.path, self.manifest, self.staging:
            if path.is_symlink():
                raise FileExistsError(f"Cannot write through {path}: it is a symbolic link.")

    def _stage_files(self, files: Mapping[str, bytes], old_names: list[str]) -> None:
        """Write ``files`` and their manifest to the staging directory, keeping the old modes."""
        self.staging.mkdir()
        for name, data in files.items():
            staged = self.staging / f"new-{name}"
            staged.touch(0o600 if name in old_names else 0o666)  # the old file may be private
            staged.write_bytes(data)
            if name in old_names:
                shutil.copymode(self.path / name, staged)
        checksums = {name: sha256(data).hexdigest() for name, data in files.items()}
        manifest = json.dumps({"format": FORMAT_VERSION, "sha256": checksums}, indent=1)
        write_atomically(self.staged_manifest, manifest.encode())

    def _roll_back(self) -> None:
        """Undo any uncommitted write, and delete the staging directory."""
        if not self.staging.exists():
            return
        with self.lock:
            if self.staged_manifest.exists():
                for name in self._select_unmodified(_read_manifest(self.staged_manifest)):
                    staged = self.staging / f"new-{name}"
                    if not staged.exists():
                        (self.path / name).replace(staged)
                for backup in list(self.staging.glob("old-*")):
                    original = self.path / backup.name.removeprefix("old-")
                    _check_absent(original)
                    backup.replace(original)
                self.staged_manifest.unlink()
            with suppress(FileNotFoundError):  # the lock's previous holder deleted the directory
                shutil.rmtree(self.staging)

    def _read_checksums(self) -> dict[str, str]:
        checksums = _read_manifest(self.manifest) if self.manifest.exists() else {}
        checksums.pop(ARCHIVE, None)  # once written, it belongs to the user
        return checksums

    def _select_unmodified(self, checksums: Mapping[str, str]) -> list[str]:
        present = list_regular_files(self.path)  # so that no name can refer outside the directory
        return [
            name
            for name, checksum in checksums.items()
            if name in present and sha256((self.path / name).read_bytes()).hexdigest() == checksum
        ]


def _read_manifest(path: Path) -> dict[str, str]:
    with suppress(ValueError):
        match json.loads(path.read_bytes()):
            case {"format": version, "sha256": dict(checksums)} if version == FORMAT_VERSION:
                return checksums
    raise FileExistsError(
        f"{path} is corrupt, or from a later version of fairrepro. Write to another directory."
    )


def _check_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise FileExistsError(
            f"Cannot overwrite {path}: it is not in this command's manifest, or its checksum "
            "differs. Move it, or write to another directory."
        )
