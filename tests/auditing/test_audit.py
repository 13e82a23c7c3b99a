"""The audit's results against independent computations, its edge cases, and its output files."""

import csv
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sksurv.metrics import concordance_index_censored

import fairrepro
from fairrepro import metrics
from fairrepro.auditing.reading.scores import convert_to_log_hazard
from fairrepro.cli import main

FAST_OPTIONS = {"epochs": 2, "folds": 2, "progress": False}
CLI_OPTIONS = ["--time", "days", "--event", "died", "--epochs", "2", "--folds", "2"]
OUTLIER_INDEX = 17
"""The index of the one person whose score is far from their neighbours' scores."""


def make_people(n=160):
    """Everyone is followed to day 5, and the score is unfairly high for group b."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n)})
    frame["g"] = rng.choice(["a", "b"], n)
    time = rng.exponential(5 * np.exp(-frame.x))
    frame["risk"] = frame.x + (frame.g == "b") * 1.5
    frame.loc[OUTLIER_INDEX, ["x", "risk"]] = -3.0, 9.0
    return frame.assign(days=np.minimum(time, 5), died=(time < 5) * 1)


def make_cohort(frame=None, **options):
    roles = {"time": "days", "event": "died", "score": "risk", "groups": ["g"]} | options
    return fairrepro.read_cohort(make_people() if frame is None else frame, **roles)


@pytest.fixture(scope="module")
def result():
    return fairrepro.audit(
        make_cohort(), "log-hazard", horizon=4, selection_rate=0.5, **FAST_OPTIONS
    )


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_shared_folds(result):
    """The score and every model are evaluated on the same folds."""
    frame = make_people()
    table = result.tables["scores"].reset_index(drop=True)
    rows = result.tables["folds"].xs(0, level="repeat")
    assert {"Your score", "CoxPH", "CellCox"} < set(result.tables["models"].index)
    np.testing.assert_array_equal(table["Your score"], frame.risk)
    for (model, fold), row in rows.iterrows():
        test = table.fold == fold
        outcome = frame.died[test] == 1, frame.days[test], table[model][test]
        assert row.c_index == pytest.approx(concordance_index_censored(*outcome, tied_tol=0)[0])
        X = frame.loc[test, ["x", "z"]]
        y = make_cohort().y[test]
        assert row.fndcg == pytest.approx(metrics.fndcg(X, y, table[model][test]))
    assert table.groupby("fold").fndcg.mean().tolist() == pytest.approx(
        rows.loc["Your score"].fndcg.tolist()
    )


def test_group_fpr_matches_direct_count(result):
    frame = make_people()
    frame["flagged"] = frame.risk > frame.risk.median()
    fpr = frame[frame.days > 4].groupby("g").flagged.mean()
    assert result.tables["groups"].loc["g"].fpr.to_dict() == pytest.approx(fpr.to_dict())
    assert "people with g = " in result.summary[0]


def test_least_fair_neighbours(result):
    """The person with the widest gap is listed first, then their nearest neighbours."""
    X = make_people()[["x", "z"]]
    scaled = (X - X.mean()) / X.std()
    expected = np.argsort(cdist(scaled, scaled)[OUTLIER_INDEX])[:4] + 1
    assert result.tables["least_fair"].index[:4].tolist() == [
        (OUTLIER_INDEX + 1, row) for row in expected
    ]


def test_group_feature_ignored_and_cache_unused(result, result_cache):
    cohort = make_cohort()
    with_group_feature = replace(cohort, X=cohort.X.assign(g=cohort.groups.g))
    actual = fairrepro.audit(
        with_group_feature, "log-hazard", horizon=4, selection_rate=0.5, **FAST_OPTIONS
    )
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(actual.tables[name], table)
    assert not result_cache.exists()


def test_dataset_without_score():
    """A Cox model is audited, without the group columns among its features."""
    actual = fairrepro.audit(fairrepro.load("rossi"), **FAST_OPTIONS)
    assert "race" not in actual.tables["features"].index
    assert actual.tables["groups"].predicted.between(0, 1).all()
    assert "the Cox model" in repr(actual)
    feature_key = fairrepro.load("rossi").blind().X.astype(str).agg(",".join, axis=1).to_numpy()
    assert actual.tables["scores"].groupby(feature_key).percentile.nunique().max() == 1


@given(st.lists(st.integers(-300, 200), min_size=2))
def test_log_hazard_conversion(hundredths):
    log_hazard = np.array(hundredths) / 100
    rows = np.arange(len(hundredths))
    kinds = {
        "hazard": np.exp(log_hazard),
        "probability": 1 - np.exp(-np.exp(log_hazard)),
        "higher-is-safer": -log_hazard,
    }
    for kind, score in kinds.items():
        np.testing.assert_allclose(convert_to_log_hazard(score, kind, rows), log_hazard, atol=1e-9)


@pytest.mark.parametrize("kind", ["hazard", "probability"])
def test_log_hazard_boundary_scores(kind):
    """Scores of 0 and 1 stay finite and keep their order."""
    actual = convert_to_log_hazard(np.array([0, 0.001, 0.999, 1]), kind, np.arange(4))
    assert np.isfinite(actual).all()
    assert (np.diff(actual) > 0).all()


EDGE_CASES = {
    "little data": make_people(40),
    "cannot be told, as a side of the comparison has under 30": make_people().assign(
        g=lambda f: f.g.mask(f.index == 0, "c")
    ),
    "Left out 'z': it is the same": make_people().assign(z=1),
    "backwards": make_people().assign(risk=lambda f: -f.risk),
    "ranks nobody": make_people().assign(risk=0.5),
    "implausibly wide": make_people().assign(risk=lambda f: 100 * f.risk),
    "cut at its quartiles": make_people().assign(g=np.arange(160) % 70),
    "imputed": make_people().assign(z=lambda f: f.z.mask(f.index % 5 == 0), w=["u"] + ["v"] * 159),
    "160 had the event": make_people().assign(died=1),
}


@pytest.mark.parametrize("phrase", EDGE_CASES)
def test_edge_case_reported(phrase, tmp_path):
    page = fairrepro.audit(make_cohort(EDGE_CASES[phrase]), "log-hazard", **FAST_OPTIONS).save(
        tmp_path
    )
    text = PageParser(page).text
    assert phrase in text
    assert "nan" not in text.lower().split()


INVALID_CASES = {
    "40 people with 3 event": (make_people(40).assign(died=[1] * 3 + [0] * 37), {}),
    "Too few people outlast an event": (make_people().assign(days=5, died=1), {}),
    "20 people": (make_people(20), {}),
    "No feature is left.*Left out 'x'": (make_people().assign(x=1, z=2), {}),
    "say what it is with score_kind": (make_people(), {"score_kind": None}),
    "between 0 and 1, but row 1 has": (
        make_people().assign(risk=40),
        {"score_kind": "probability"},
    ),
    "past the last follow-up": (make_people(), {"horizon": 9}),
    "before the first event": (make_people(), {"horizon": 0}),
    "names 'g', which is not": (
        make_people(),
        {"similarity": metrics.Similarity(weights={"g": 1})},
    ),
    "leave no feature": (
        make_people(),
        {"similarity": metrics.Similarity(weights={"x": 0, "Z": 0})},
    ),
    "'g' has 300 different values": (make_people(300).assign(g=[f"g{i}" for i in range(300)]), {}),
}


@pytest.mark.parametrize("message", INVALID_CASES)
def test_invalid_audit_rejected(message):
    frame, options = INVALID_CASES[message]
    with pytest.raises(ValueError, match=message):
        fairrepro.audit(make_cohort(frame), **{"score_kind": "log-hazard"} | FAST_OPTIONS | options)


def test_encoded_feature_limit():
    cohort = make_cohort(make_people(1200).assign(code=[f"c{i}" for i in range(1200)]), keep="code")
    with pytest.raises(ValueError, match=r"limits are 1,000 features.*'code'"):
        fairrepro.audit(cohort, "log-hazard")


class PageParser(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = set()
        self.links = []
        self.text = ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += f"{data} "


def test_html_and_csv_escaping(tmp_path):
    frame = make_people().assign(g=make_people().g.map({"a": "<script>x()</script>", "b": "=1+1"}))
    frame = frame.rename(columns={"x": "=1+1", "z": "<script>", "g": "@g"})
    frame["score"] = np.tile(["+a", "-b;=c"], 80)
    cohort = replace(make_cohort(frame, groups="@g"), name="<script>")
    page = PageParser(fairrepro.audit(cohort, "log-hazard", **FAST_OPTIONS).save(tmp_path))
    assert "script" not in page.tags
    assert "<script>x()</script>" in page.text
    assert all(link.startswith(("#", "data:")) or (tmp_path / link).exists() for link in page.links)
    cells = {
        cell
        for path in tmp_path.glob("*.csv")
        for row in csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
        for cell in row
    }
    assert {"'=1+1", "'@g", "'+a", "'-b;'=c", "<script>"} <= cells
    assert np.isfinite([float(cell) for cell in cells if cell.startswith(tuple("=+-@"))]).all()


def test_save_replaces_only_previous_report(result, tmp_path):
    (tmp_path / "mine.csv").write_text("keep")
    result.save(tmp_path)
    subset = {name: table for name, table in result.tables.items() if name != "gaps"}
    replace(result, tables=subset).save(tmp_path)
    tables = {f"{name}.csv" for name in subset}
    hidden = {".fairrepro-audit.json", ".fairrepro.lock"}
    assert set(read_files(tmp_path)) == {"mine.csv", "report.html", *hidden, *tables}
    assert (tmp_path / "mine.csv").read_text() == "keep"
    saved = pd.read_csv(tmp_path / "scores.csv", index_col="row")
    pd.testing.assert_frame_equal(saved, result.tables["scores"])


@pytest.mark.parametrize("name", ["scores.csv", "report.html"])
def test_save_rejects_modified_file(result, tmp_path, name):
    result.save(tmp_path)
    with (tmp_path / name).open("a") as file:
        file.write("mine")
    before = read_files(tmp_path)
    with pytest.raises(FileExistsError, match=f"Cannot overwrite .*{name}: .*checksum differs"):
        result.save(tmp_path)
    assert read_files(tmp_path) == before


@pytest.mark.parametrize(("method", "call"), [("write_bytes", 3), ("replace", 3), ("replace", 12)])
def test_failed_save_rolls_back(result, tmp_path, monkeypatch, method, call):
    result.save(tmp_path)
    before = read_files(tmp_path)
    original = getattr(Path, method)
    calls = iter(range(99))

    def fail_once(*arguments):
        if next(calls) == call:
            raise OSError("disk full")
        return original(*arguments)

    monkeypatch.setattr(Path, method, fail_once)
    other = replace(result, tables={name: table[:1] for name, table in result.tables.items()})
    with pytest.raises(OSError, match="disk full"):
        other.save(tmp_path)
    assert read_files(tmp_path) == before


def test_command_writes_report(tmp_path, capsys):
    """A later run that fails leaves that report unchanged."""
    make_people().to_csv(file := tmp_path / "in.csv", index=False)
    command = ["audit", str(file), *CLI_OPTIONS, "--out", str(out := tmp_path / "out")]
    similar = ["--similar", "X", "--weight", "z=0.5"]
    assert main([*command, "--group", "g", *similar]) == 0
    printed = capsys.readouterr()
    assert "report.html" in printed.out
    assert "Fitting" not in printed.err  # no progress bar, as this is not a terminal
    weights = pd.read_csv(out / "features.csv", index_col="feature").weight.to_dict()
    assert weights == {"x": 1, "z": 0.5, "risk": 0}
    before = read_files(out)
    assert main([*command, "--score", "risk"]) == 2
    assert "with --score-kind" in capsys.readouterr().err
    assert read_files(out) == before


def test_command_preserves_input(tmp_path, capsys):
    make_people().to_csv(file := tmp_path / "scores.csv", index=False)
    before = read_files(tmp_path)
    for out in (tmp_path, file):
        assert main(["audit", str(file), *CLI_OPTIONS, "--out", str(out)]) == 2
        assert "scores.csv" in capsys.readouterr().err.splitlines()[-1]
    assert read_files(tmp_path) == before


def test_previous_table_as_input(result, tmp_path, capsys):
    """A table of the previous report is not overwritten when it is the input."""
    replace(result, tables={"scores": make_people().rename_axis("row")}).save(tmp_path)
    before = read_files(tmp_path)
    file = str(tmp_path / "scores.csv")
    assert main(["audit", file, *CLI_OPTIONS, "--out", str(tmp_path)]) == 2
    assert "overwrite its input" in capsys.readouterr().err
    with pytest.raises(FileExistsError, match="overwrite its input"):
        result.save(tmp_path, source=file)
    assert read_files(tmp_path) == before


def test_command_import_skips_numpy():
    code = "import sys, fairrepro.auditing.command; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
