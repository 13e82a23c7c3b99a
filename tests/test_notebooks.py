"""The real notebooks: their pairs, their names, their numbers, and their use outside the book."""

import ast
import json
import os
import re
import subprocess
import sys
import tarfile
from importlib import import_module
from io import BytesIO
from zipfile import ZipFile

import nbformat
import pandas as pd
import pytest
import yaml
from hatchling import build as hatchling

from fairrepro import book
from fairrepro.book import prose
from fairrepro.book.chapters import CHAPTERS
from fairrepro.book.notebook import ExecutedNotebook, Notebook
from tools import ROOT, pair

NOTEBOOKS = [Notebook(path) for path in sorted((ROOT / "notebooks").glob("*.py"))]
PUBLIC = ("book", "losses", "metrics", "models", "paper", "plots", "tables", "validation")
for_each_notebook = pytest.mark.parametrize(
    "notebook", NOTEBOOKS, ids=lambda notebook: notebook.name
)


def read_fold_rows(executed):
    return pd.read_csv(BytesIO(executed.extract_files()["folds.csv"]), dtype={"checksum": str})


@for_each_notebook
def test_ipynb_paired(notebook):
    paired = nbformat.read(notebook.path.with_suffix(".ipynb"), as_version=4)
    assert pair.hash_cells(paired) == pair.hash_cells(notebook.read_document()), "run nox -s pair"
    assert not any(cell.get("outputs") for cell in paired.cells), "run nox -s pair"


@for_each_notebook
def test_marked_numbers(notebook):
    numbers = json.loads((ROOT / "book/reference/numbers.json").read_text(encoding="utf-8"))
    text = notebook.path.read_text(encoding="utf-8")
    assert prose.insert_numbers(text, numbers[notebook.name]) == text, "run nox -s reference"


@for_each_notebook
def test_public_names_only(notebook):
    modules = ["fairrepro", *(f"fairrepro.{name}" for name in PUBLIC)]
    nodes = list(ast.walk(ast.parse(notebook.path.read_text(encoding="utf-8"))))
    used = []
    imported = {"fairrepro": "fairrepro"}
    for node in nodes:
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("fairrepro.") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("fairrepro"):
            for alias in node.names:
                if f"{node.module}.{alias.name}" in modules:
                    imported[alias.asname or alias.name] = f"{node.module}.{alias.name}"
                else:
                    used.append((node.module, alias.name))
    for node in nodes:
        if isinstance(node, ast.Attribute):
            assert not re.match("_[a-z]", node.attr)
            if isinstance(node.value, ast.Name) and node.value.id in imported:
                used.append((imported[node.value.id], node.attr))
    for name, attribute in used:
        assert name in modules
        module = import_module(name)
        assert attribute in getattr(module, "__all__", vars(module)), f"{name}.{attribute}"


def test_table_of_contents():
    contents = yaml.safe_load((ROOT / "book" / "_toc.yml").read_text(encoding="utf-8"))
    listed = {entry["file"] for part in contents["parts"] for entry in part["chapters"]}
    names = {notebook.name for notebook in NOTEBOOKS}
    pages = {
        path.relative_to(ROOT / "book").with_suffix("").as_posix()
        for pattern in ("*.md", "guide/*.md")
        for path in (ROOT / "book").glob(pattern)
    }
    assert listed | {contents["root"]} == names | pages
    assert not listed & {"search", "genindex"}, "Sphinx writes its own pages of these names"
    assert names - set(CHAPTERS) == {"audit", "build_on_it", "record", "speed"}
    assert {path.stem for path in (ROOT / "notebooks").glob("*.ipynb")} == names


def test_papermill_in_other_directory(tmp_path):
    parameters = {"datasets": "rossi", "seed": "1", "max_rows": "200", "epochs": "2", "folds": "2"}
    options = [word for item in parameters.items() for word in ("-p", *item)]
    command = [sys.executable, "-m", "papermill", ROOT / "notebooks/results.ipynb", "out.ipynb"]
    (directory := tmp_path / "elsewhere").mkdir()
    subprocess.run([*command, *options], cwd=directory, check=True)
    assert [path.name for path in directory.iterdir()] == ["out.ipynb"]
    executed = ExecutedNotebook(nbformat.read(directory / "out.ipynb", as_version=4), seconds=0)
    assert executed.document.metadata.papermill.parameters["seed"] == 1
    assert set(read_fold_rows(executed)["dataset"]) == {"rossi"}
    assert {"table2.csv", "plot.png"} <= set(executed.extract_files())


def test_table2_equals_reference(tmp_path):
    notebook = Notebook(ROOT / "notebooks" / "results.py")
    actual = read_fold_rows(
        notebook.execute({"datasets": "rossi"}, tmp_path / "out.ipynb", checks_prose=False)
    )
    expected = book.kept("results").query("dataset == 'rossi'").reset_index(drop=True)
    actual = actual[actual["model"].isin(expected["model"])].reset_index(
        drop=True
    )  # a reader may add one
    labels = ["checksum", "model", "fold"]
    scores = ["fndcg", "chance", "c_index", "brier", "auc"]
    assert list(actual) == list(expected)
    assert actual[labels].equals(expected[labels])
    # Training on the surrogate amplifies another processor's rounding; the Cox model does not.
    cox = actual["model"] == "CoxPH"
    assert (actual[scores] - expected[scores])[cox].abs().max(axis=None) < 0.005
    means = (actual[scores] - expected[scores]).groupby(actual["model"]).mean()
    assert means.abs().max(axis=None) < 0.02


def test_wheel_from_sdist(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with tarfile.open(tmp_path / hatchling.build_sdist(str(tmp_path))) as sdist:
        sdist.extractall(tmp_path / "sdist", filter="data")
    monkeypatch.chdir(next((tmp_path / "sdist").iterdir()))
    with ZipFile(tmp_path / hatchling.build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    shipped = site / "fairrepro" / "shipped"
    patterns = [
        "notebooks/*.py",
        "book/reference/*.csv",
        "book/reference/*.json",
        "book/benchmarks/*",
    ]
    assert {path.relative_to(shipped).as_posix() for path in shipped.glob("*/*")} == {
        f"{path.parent.name}/{path.name}" for pattern in patterns for path in ROOT.glob(pattern)
    }

    with (shipped / "notebooks" / "data.py").open("a", encoding="utf-8") as notebook:
        notebook.write("#\n# This copy is the wheel's.\n")
    options = ["--dataset", "rossi", "--chapter", "data", "--out", "out"]
    command = [sys.executable, "-m", "fairrepro", "reproduce", *options]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    assert "the wheel's" in (tmp_path / "out/data/contents.md").read_text(encoding="utf-8")
    distances = pd.read_csv(tmp_path / "out/record/distances.csv")
    assert distances[["Chapter", "Largest difference"]].to_numpy().tolist() == [["data", 0]]


def test_editable_install(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with ZipFile(tmp_path / hatchling.build_editable(str(tmp_path))) as wheel:
        (name,) = [name for name in wheel.namelist() if ".dist-info/" not in name]
        assert wheel.read(name).decode().strip() == str(ROOT)
