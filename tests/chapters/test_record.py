import json
import runpy
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from fairrepro.book import rounded
from fairrepro.book.chapters import shipped
from fairrepro.book.notebook import Notebook

RECORD = runpy.run_path(shipped("notebooks") / "record.py")
Run = RECORD["Run"]
compute_distance = RECORD["compute_distance"]
read_reference = RECORD["read_reference"]
PARAMETERS = {"datasets": "rossi,support", "seed": 0}


@pytest.fixture
def rows():
    return pd.DataFrame(
        {
            "dataset": ["rossi", "rossi", "support", "support"],
            "checksum": ["0012", "0012", "1e34", "1e34"],
            "model": "CoxPH",
            "setting": ["a", "a", None, "b"],
            "gamma": np.exp(-4),
            "fold": [0, 1, 0, 1],
            "fndcg": np.random.default_rng(0).uniform(0.2, 0.8, 4),
            "brier": [0.1, np.nan, 0.2, 0.3],
        }
    )


@pytest.fixture
def reference(rows, tmp_path):
    reference_directory = tmp_path / "reference"
    reference_directory.mkdir()
    rounded(rows).to_csv(reference_directory / "results.csv", index=False)
    (reference_directory / "parameters.json").write_text(json.dumps({"results": PARAMETERS}))
    return read_reference(reference_directory)["results"]


def test_distance_ignores_rounding(rows, reference):
    assert not rows["fndcg"].equals(reference.results["fndcg"])
    distance = compute_distance(Run(PARAMETERS, rows), reference)
    assert (distance.rows, distance.largest) == (4, 0)


def test_distance_largest_difference(rows, reference):
    rows.loc[2, "fndcg"] -= 0.02
    rows.loc[0, "brier"] += 0.01
    distance = compute_distance(Run(PARAMETERS, rows), reference)
    assert (distance.column, distance.largest) == ("fndcg", pytest.approx(0.02, abs=2e-5))


def test_distance_new_nan(rows, reference):
    rows.loc[0, "brier"] = np.nan
    assert compute_distance(Run(PARAMETERS, rows), reference).largest == np.inf


def test_distance_different_checksum(rows, reference):
    rows.loc[:1, "checksum"] = "ffff"
    rows.loc[:1, "fndcg"] = 0.99
    distance = compute_distance(Run(PARAMETERS | {"datasets": "compas,support"}, rows), reference)
    assert (distance.rows, distance.largest) == (2, 0)


def test_distance_relabelled_rows(rows, reference):
    rows.loc[3, "setting"] = "c"
    rows.loc[3, "fndcg"] += 0.1
    extended = pd.concat([rows[::-1], rows[:1].assign(model="Mine")]).assign(new_column=1)
    distance = compute_distance(Run(PARAMETERS, extended), reference)
    assert (distance.rows, distance.relabelled, distance.unmatched) == (4, 1, 1)
    assert (distance.column, distance.largest) == ("fndcg", pytest.approx(0.1, abs=2e-5))


def test_distance_incomparable_runs(rows, reference):
    cases = {
        "other seed": Run(PARAMETERS | {"seed": 1}, rows),
        "other data": Run(PARAMETERS, rows.assign(checksum="ffff")),
        "other rows": Run(PARAMETERS, rows.assign(model="RSF")),
        "other columns": Run(PARAMETERS, rows.drop(columns="fold")),
    }
    for reason, run in cases.items():
        distance = compute_distance(run, reference)
        assert (distance.rows, distance.reason) == (0, reason)


def run_record(tmp_path, **parameters):
    """Run the record's notebook, and return its standard output and its tables."""
    notebook = Notebook(shipped("notebooks") / "record.py")
    executed = notebook.execute(parameters, tmp_path / "record.ipynb", checks_prose=False)
    outputs = [output for cell in executed.document.cells for output in cell.get("outputs", [])]
    tables = {
        name: pd.read_csv(BytesIO(data), dtype=str)
        for name, data in executed.extract_files().items()
    }
    return "".join(output.get("text", "") for output in outputs), tables


def test_record_with_runs(rows, tmp_path):
    runs = {"equal": (rows, 0), "changed": (rows.assign(fndcg=0.5), 0), "reseeded": (rows, 1)}
    reference_directory = tmp_path / "reference"
    reference_directory.mkdir()
    (reference_directory / "parameters.json").write_text(
        json.dumps(dict.fromkeys(runs, PARAMETERS))
    )
    for name, (results, seed) in runs.items():
        rows.to_csv(reference_directory / f"{name}.csv", index=False)
        run_directory = tmp_path / "runs" / name
        run_directory.mkdir(parents=True)
        run = {"parameters": PARAMETERS | {"seed": seed}, "seconds": 3}
        (run_directory / "run.json").write_text(json.dumps(run))
        results.to_csv(run_directory / "folds.csv", index=False)
        header = "claim,dataset,outcome,evidence\n"
        outcome = "holds" if name == "equal" else "fails"
        (reference_directory / f"{name}.verdicts.csv").write_text(
            f"{header}fairest,rossi,holds,then"
        )
        (run_directory / "verdicts.csv").write_text(f"{header}fairest,rossi,{outcome},now")
    stdout, tables = run_record(
        tmp_path, runs=str(tmp_path / "runs"), reference=str(reference_directory)
    )
    assert stdout.startswith("Rows compared: 8\nChapters that differ: changed\n")
    assert tables["distances.csv"]["Not compared"].dropna().tolist() == ["other seed"]
    changes = tables["verdict_changes.csv"].to_numpy().tolist()
    assert changes == [["changed", "fairest, rossi", "holds", "fails"]]
    assert tables["data.csv"]["Checksum"].tolist() == ["0012", "1e34"]
    assert tables["runs.csv"]["seed"].tolist() == ["0", "0", "1"]


def test_record_without_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stdout, tables = run_record(tmp_path)
    assert "no run to compare" in stdout
    assert set(tables) == {"runs.csv", "data.csv", "versions.csv"}
    assert "results" in tables["runs.csv"]["Chapter"].tolist()
