"""Output directories from earlier releases are read and replaced, and no edit to them is lost.

``format_1.zip`` (commit e3259c5) and ``format_2.zip`` (commit 1f38174) hold what those wrote with
``--epochs 2 --folds 2``: an audit of ``made-up.csv``, and chapters of ``reproduce --dataset rossi
--max-rows 200``.
"""

import json

import pandas as pd
import pytest
from directories import (
    QUICK,
    read_archive,
    read_tree,
    read_visible,
    run_reproduce,
    unpack_format,
)

from fairrepro import book
from fairrepro.cli import main


def run_audit(root):
    columns = ["--time", "days", "--event", "died"]
    return main(
        ["audit", str(root / "made-up.csv"), *columns, *QUICK, "--out", str(root / "audit")]
    )


def test_format_1_audit(tmp_path, caplog):
    directory = unpack_format(1, tmp_path) / "audit"
    with (directory / "report.html").open("a") as page:
        page.write("<p>My note.</p>")
    old_files = read_tree(directory)
    (directory / "gaps.csv").write_bytes(b"edited")
    assert run_audit(directory.parent) == 2
    assert read_tree(directory) == old_files | {"gaps.csv": b"edited"}

    (directory / "gaps.csv").write_bytes(old_files["gaps.csv"])
    assert run_audit(directory.parent) == 0
    assert str(directory / "earlier-files.zip") in caplog.text
    added = {"earlier-files.zip", "findings.csv", "calibration.csv"}
    assert set(read_visible(directory)) == set(old_files) - {"groups.csv", "gaps.csv"} | added
    assert b"My note" not in (directory / "report.html").read_bytes()
    assert run_audit(directory.parent) == 0
    assert read_archive(directory) == old_files


def test_format_1_chapters(tmp_path):
    root = unpack_format(1, tmp_path) / "reproduce"
    (root / "data" / "contents.md").write_text("My note.")
    old_files = read_tree(root / "data")
    other_chapter = read_tree(root / "grid_search")
    (root / "data" / "user.csv").write_text("user")
    assert run_reproduce(root, "data") == 0
    assert read_archive(root / "data") == old_files
    assert "Table 1" in (root / "data" / "contents.md").read_text(encoding="utf-8")
    assert (root / "data" / "user.csv").read_text() == "user"
    assert read_tree(root / "grid_search") == other_chapter
    assert pd.read_csv(root / "record" / "runs.csv")["Chapter"].tolist() == ["data", "grid_search"]


@pytest.mark.parametrize(
    "change",
    [
        {"other_key": 1},
        {"seconds": "1"},
        {"parameters": {"seed": 0}},
        {"files": ["folds.csv"]},
        {"files": ["contents.md", "folds.csv", "thesis.docx"]},
        {"files": ["contents.md", "folds.csv", "../record/runs.csv"]},
        {"files": ["contents.md", "folds.csv", ["credit.md"]]},
    ],
)
def test_format_1_unrecognised_run_json(tmp_path, change):
    root = unpack_format(1, tmp_path) / "reproduce"
    path = root / "data" / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    before = read_tree(root)
    assert run_reproduce(root, "data") == 2
    assert read_tree(root) == before


def test_format_2_audit(tmp_path):
    directory = unpack_format(2, tmp_path) / "audit"
    old_files = read_visible(directory)
    (directory / "models.csv").write_bytes(b"edited")
    assert run_audit(directory.parent) == 2
    (directory / "models.csv").write_bytes(old_files["models.csv"])
    assert run_audit(directory.parent) == 0
    assert set(read_visible(directory)) == set(old_files)


def test_format_2_chapters(tmp_path):
    root = unpack_format(2, tmp_path) / "reproduce"
    assert list(book.kept("data", runs=root)["dataset"]) == ["rossi"]
    old_files = read_tree(root / "data")
    assert run_reproduce(root, "k") == 0
    assert read_tree(root / "data") == old_files
    assert pd.read_csv(root / "record" / "runs.csv")["Chapter"].tolist() == ["data", "k"]

    assert run_reproduce(root, "data") == 0
    old_record = json.loads(old_files["run.json"])
    record = json.loads((root / "data" / "run.json").read_bytes())
    assert record["parameters"] == old_record["parameters"]
    assert record["files"] == old_record["files"]
