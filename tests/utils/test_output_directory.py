"""Output directories lose none of the user's files, whatever they hold and however a run ends."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from itertools import count

import pandas as pd
import pytest
from directories import read_archive, read_tree, read_visible, run_reproduce, unpack_format

from fairrepro.book.scheduler import acquire_run_lock
from fairrepro.utils.output_directory import OutputDirectory

OLD = {"same.csv": b"same", "removed.csv": b"removed", "contents.md": b"old"}
NEW = {"same.csv": b"same", "added.csv": b"added", "contents.md": b"new"}
USER = {"user.csv": b"user"}
MANIFEST = ".fairrepro-reproduce.json"
LOCK = ".fairrepro.lock"
ARCHIVE = "earlier-files.zip"
posix_only = pytest.mark.skipif(os.name != "posix", reason="links and signals")

KILLED_WRITE = f"""
import itertools, os, pathlib, signal, sys
from fairrepro.utils.output_directory import OutputDirectory

steps = itertools.count()
def kill_at_step(event, _):
    changes = ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir")
    if event in changes and next(steps) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)

directory = OutputDirectory(pathlib.Path(sys.argv[1]), "reproduce")
sys.addaudithook(kill_at_step)
directory.write_files({NEW})
"""

REPEATED_WRITE = """
import pathlib, sys
from fairrepro.utils.output_directory import OutputDirectory

root, writer = pathlib.Path(sys.argv[1]), sys.argv[2]
files = {f"{i}.csv": writer.encode() for i in range(8)} | {f"{writer}.md": writer.encode()}
print(flush=True)
input()
for round in range(40):
    directory = OutputDirectory(root / str(round // 4), "reproduce")
    directory.check_writable(files)
    directory.write_files(files)
"""


def write_files(path, files):
    OutputDirectory(path, "reproduce").write_files(files)


@pytest.fixture
def directory(tmp_path):
    write_files(tmp_path / "out", OLD)
    return tmp_path / "out"


def test_rerun_replaces_only_own_files(directory):
    (directory / "user.csv").write_bytes(b"user")
    (directory / "same.csv").unlink()
    OutputDirectory(directory, "audit").write_files({"report.html": b"report"})
    write_files(directory, NEW)
    assert read_visible(directory) == NEW | USER | {"report.html": b"report"}
    checksums = {name: sha256(data).hexdigest() for name, data in NEW.items()}
    assert json.loads((directory / MANIFEST).read_bytes()) == {"format": 2, "sha256": checksums}


@pytest.mark.parametrize("name", ["contents.md", "removed.csv", "added.csv", MANIFEST])
def test_modified_or_foreign_file(directory, name):
    (directory / name).write_bytes(b"user")
    before = read_tree(directory)
    with pytest.raises(FileExistsError, match=name):
        write_files(directory, NEW)
    assert read_tree(directory) == before


@posix_only
def test_rerun_keeps_file_modes(directory):
    (directory / "same.csv").chmod(0o600)
    (directory / "contents.md").chmod(0o440)
    write_files(directory, NEW)
    assert (directory / "same.csv").stat().st_mode & 0o777 == 0o600
    assert (directory / "contents.md").stat().st_mode & 0o777 == 0o440
    assert read_visible(directory) == NEW


def test_later_format(directory):
    (directory / MANIFEST).write_text('{"format": 3, "sha256": {}}')
    with pytest.raises(FileExistsError, match="later version"):
        write_files(directory, {"other.csv": b""})


@pytest.mark.parametrize("is_absolute", [False, True])
def test_manifest_path_outside_directory(directory, tmp_path, is_absolute):
    user_file = tmp_path / "user.csv"
    user_file.write_bytes(b"user")
    checksums = {str(user_file) if is_absolute else "../user.csv": sha256(b"user").hexdigest()}
    (directory / MANIFEST).write_text(json.dumps({"format": 2, "sha256": checksums}))
    with pytest.raises(FileExistsError, match=r"user\.csv"):
        write_files(directory, {"other.csv": b""})
    assert user_file.read_bytes() == b"user"


@posix_only
@pytest.mark.parametrize(
    "name", ["same.csv", "added.csv", MANIFEST, LOCK, ".fairrepro-reproduce.part"]
)
@pytest.mark.parametrize("target", ["same.csv", "absent", "."])
def test_symbolic_link(directory, tmp_path, name, target):
    write_files(tmp_path / "other", OLD)
    (directory / name).unlink(missing_ok=True)
    (directory / name).symlink_to(tmp_path / "other" / target)
    before = read_tree(tmp_path)
    with pytest.raises(OSError, match=name):
        write_files(directory, NEW)
    assert read_tree(tmp_path) == before
    assert (directory / name).is_symlink()


def test_concurrent_writes(tmp_path):
    """Two processes start together. Every write succeeds, and each result is one writer's."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-c", REPEATED_WRITE, tmp_path]
    with (
        subprocess.Popen([*command, "a"], **options) as first,
        subprocess.Popen([*command, "b"], **options) as second,
        ThreadPoolExecutor() as executor,
    ):
        for process in first, second:
            process.stdout.readline()
        for _, errors in executor.map(lambda process: process.communicate(b"\n"), [first, second]):
            assert errors == b""
    for index in range(10):
        files = read_visible(tmp_path / str(index))
        assert len(set(files.values())) == 1
        unmodified = OutputDirectory(tmp_path / str(index), "reproduce").list_unmodified_files()
        assert sorted(unmodified) == sorted(files)
        assert len(files) == 9


def test_concurrent_reproduce(tmp_path, capsys):
    with acquire_run_lock(tmp_path / "record"):
        assert run_reproduce(tmp_path, "data") == 2
    assert "Another run is writing" in capsys.readouterr().err
    assert not (tmp_path / "data").exists()


def generate_killed_writes(start, tmp_path):
    """Yield copies of ``start``, after a write is killed at its first step, its second...."""
    for step in count():
        copy = shutil.copytree(start, tmp_path / f"{start.name}-{step}")
        process = subprocess.run([sys.executable, "-c", KILLED_WRITE, copy, str(step)])
        if process.returncode == 0:
            assert step > 10
            return
        assert process.returncode == -9
        yield copy


def find_uncommitted_write(start, tmp_path, expected):
    """Return the killed write with the most to roll back: it has moved all of ``expected``."""
    copies = generate_killed_writes(start, tmp_path)
    return next(copy for copy in copies if read_visible(copy) == expected)


@posix_only
@pytest.mark.parametrize("state", ["first run", "rerun", "rollback", "format 1"])
def test_recovery_after_kill(directory, tmp_path, state):
    if state == "first run":
        directory = tmp_path / "empty"
        directory.mkdir()
    elif state == "format 1":
        directory = unpack_format(1, tmp_path) / "reproduce" / "record"
    old_files = read_visible(directory)
    (directory / "user.csv").write_bytes(b"user")
    if state == "rollback":
        directory = find_uncommitted_write(directory, tmp_path, NEW | USER)
    for copy in generate_killed_writes(directory, tmp_path):
        remaining = read_visible(copy)
        remaining.pop(ARCHIVE, None)
        is_unmixed = any(remaining.items() <= (run | USER).items() for run in (old_files, NEW))
        assert is_unmixed
        OutputDirectory(copy, "reproduce").check_writable(NEW)
        assert read_visible(copy) == old_files | USER or NEW.items() <= read_visible(copy).items()
        write_files(copy, NEW)
        if state == "format 1":
            assert read_archive(copy) == old_files
            (copy / ARCHIVE).unlink()
        assert read_visible(copy) == NEW | USER
        assert set(read_tree(copy)) - set(read_visible(copy)) == {MANIFEST, LOCK}


@posix_only
def test_file_edited_after_kill(directory, tmp_path):
    directory = find_uncommitted_write(directory, tmp_path, NEW)
    (directory / "contents.md").write_bytes(b"user")
    with pytest.raises(FileExistsError, match=r"contents\.md"):
        write_files(directory, NEW)
    (directory / "contents.md").rename(directory / "user.csv")
    write_files(directory, NEW)
    assert read_visible(directory) == NEW | USER


@pytest.mark.parametrize("name", ["results/folds.csv", "results/run.json", "record/contents.md"])
def test_reproduce_checks_before_running(tmp_path, capsys, name):
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).write_bytes(b"\xff user")
    before = read_tree(tmp_path)
    assert run_reproduce(tmp_path, "data", "results") == 2
    captured = capsys.readouterr()
    assert captured.out == ""
    assert str(tmp_path / name) in captured.err
    assert read_tree(tmp_path) == before


@posix_only
def test_only_root_may_be_link(tmp_path):
    (tmp_path / "target").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "target")
    (tmp_path / "target" / "method").symlink_to(tmp_path)
    assert run_reproduce(tmp_path / "link", "method") == 2
    assert run_reproduce(tmp_path / "link", "data") == 0


def test_record_ignores_foreign_runs(tmp_path):
    plausible = json.dumps({"parameters": {"seed": 7}, "seconds": 1.0})
    for name, text in {"user": plausible, "k": plausible, "gamma": "[]", "notes": "{"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "run.json").write_text(text)
    assert run_reproduce(tmp_path, "data") == 0
    assert pd.read_csv(tmp_path / "record" / "runs.csv")["Chapter"].tolist() == ["data"]
