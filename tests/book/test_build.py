"""What the build runs, and what it keeps as the reference, on a toy book that is not rendered."""

import json
import re
import shutil

import nbformat
import pytest
from jupytext.cli import jupytext
from toy import write_notebook

from fairrepro.book.notebook import Notebook
from fairrepro.book.run import ChapterRun
from fairrepro.book.scheduler import acquire_run_lock
from tools import ROOT, BuildError, build, pair, reference
from tools.cached_run import hash_environment

CHECKED = "if checks_prose:\n    quote(gain='2.5')"
GAIN = 'It gains <span title="gain">?</span>.'


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """Make a project with the real configuration, and return its directory of notebooks."""
    (tmp_path / "book").mkdir()
    shutil.copy(ROOT / "book" / "_config.yml", tmp_path / "book")
    monkeypatch.setattr("tools.build.ROOT", tmp_path)
    monkeypatch.setattr("tools.cached_run.ROOT", tmp_path)
    monkeypatch.setattr("tools.build.OWN_DATA_DIRECTORY", tmp_path / "build" / "own-data")
    monkeypatch.setattr("tools.pages.render_site", lambda source, out: None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notebooks").mkdir()
    return tmp_path / "notebooks"


@pytest.fixture
def run_build(toy, capsys):
    """Return a function that builds the toy book, and lists the notebooks that had to run."""

    def run_build(*arguments):
        build.main(arguments)
        return re.findall(r"^(\w+): running", capsys.readouterr().out, flags=re.MULTILINE)

    return run_build


def get_build_path(toy, *parts):
    return toy.parent.joinpath("book", "_build", *parts)


def read_record(toy, name):
    return json.loads(get_build_path(toy, "runs", name, "run.json").read_text())


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("raise KeyError('on purpose')", "The k notebook failed with KeyError: 'on purpose'"),
        ("assert not checks_prose", "The k notebook failed with AssertionError"),
        ("os._exit(0)", "The k notebook was interrupted"),
    ],
)
def test_failing_notebook(toy, run_build, code, message):
    write_notebook(toy, "k", code)
    with pytest.raises(SystemExit, match=message):
        run_build()
    assert [path.name for path in get_build_path(toy, "runs").rglob("*.*")] == ["executed.ipynb"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["k", "-p", "sede", "1"], "Unknown parameter 'sede'; choose from: seed."),
        (["kk"], "Unknown notebook 'kk'; choose from: k."),
    ],
)
def test_unknown_names(toy, run_build, arguments, message):
    write_notebook(toy, "k")
    with pytest.raises(SystemExit, match=message):
        run_build(*arguments)


def test_rerun_after_edit(toy, run_build):
    for name in ("cells", "gamma", "results"):
        write_notebook(toy, name, "keep('1')")
    for name in ("index", "record"):
        write_notebook(toy, name, parameters="runs = ''")
    assert run_build() == ["results", "cells", "gamma", "index", "record"]

    write_notebook(toy, "gamma", "keep('1')", text="Second wording.")
    assert run_build() == []
    assert "Second wording" in get_build_path(toy, "source", "gamma.ipynb").read_text(
        encoding="utf-8"
    )
    write_notebook(toy, "gamma", "keep('1')\nprint('The same rows.')")
    assert run_build() == ["gamma", "record"]
    write_notebook(toy, "gamma", "keep('2')")
    assert run_build() == ["gamma", "index", "record"]
    write_notebook(toy, "cells", "keep('2')")
    assert run_build() == ["cells", "record"]


def test_summary_checked_only_with_sources(toy, run_build):
    write_notebook(toy, "results", f"keep('1')\n{CHECKED}")
    read = "keep(open(f'{runs}/results/folds.csv').read())"
    write_notebook(toy, "index", f"{read}\n{CHECKED}", parameters="runs = ''")
    assert run_build("index", "-p", "seed", "1") == ["results", "index"]
    assert not read_record(toy, "index")["checked"]
    assert run_build("-p", "seed", "0") == ["results", "index"]
    assert read_record(toy, "index")["checked"]


def test_rerun_after_parameter_change(toy, run_build):
    write_notebook(toy, "gamma", "keep(str(logs))", parameters="logs = [0]\npath = 'table.csv'")
    negative = ("gamma", "-p", "logs", "-2,0,2")
    assert run_build(*negative) == ["gamma"]
    assert run_build(*negative) == []
    assert get_build_path(toy, "runs", "gamma", "folds.csv").read_text() == "[-2, 0, 2]"
    (toy.parent / "table.csv").write_text("1")
    assert run_build(*negative) == ["gamma"]


def test_environment_hash(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRREPRO_DATA", str(tmp_path / "data"))
    hashes = [hash_environment()]
    for name in ("fairrepro/losses.py", "data/compas.csv", "fairrepro/__pycache__/losses.pyc"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("new")
        hashes.append(hash_environment())
    assert hashes[0] != hashes[1] != hashes[2] == hashes[3]


def test_user_file_outside_book(toy, run_build, tmp_path):
    shutil.copy(ROOT / "notebooks" / "audit.py", toy)
    rows = "".join(f"{i % 17 + 0.5},{i % 2},{i % 7}\n" for i in range(60))
    (tmp_path / "people.csv").write_text(f"days,died,secret\n{rows}")
    parameters = {
        "file": "people.csv",
        "time": "days",
        "event": "died",
        "epochs": "2",
        "folds": "2",
    }
    options = [word for item in parameters.items() for word in ("-p", *item)]

    with pytest.raises(SystemExit, match="must not go in book/"):
        run_build(*options, "-p", "out", "book/mine")
    assert run_build(*options) == ["audit"]
    assert [path.name for path in (tmp_path / "book").iterdir()] == ["_config.yml"]
    for page in ("report/report.html", "_build/source/audit.ipynb"):
        assert "secret" in (tmp_path / "build" / "own-data" / page).read_text(encoding="utf-8")


def test_save_reference(toy, tmp_path):
    code = f"keep('checksum,x\\n007,0.123456789')\nkeep('claim\\na', 'verdicts')\n{CHECKED}"
    source = write_notebook(toy, "k", code, text=GAIN)
    kept = tmp_path / "kept"
    kept.mkdir()
    (kept / "dropped.csv").write_text("x")

    with pytest.raises(BuildError, match="The text of k was not checked"):
        reference.save_reference(build.update_runs([], {"seed": "1"}, tmp_path / "runs"), kept)
    assert [path.name for path in kept.iterdir()] == ["dropped.csv"]

    reference.save_reference(build.update_runs([], {}, tmp_path / "runs"), kept)
    assert {path.name: path.read_text() for path in kept.glob("*.csv")} == {
        "k.csv": "checksum,x\n007,0.12346\n",
        "k.verdicts.csv": "claim\na\n",
    }
    assert json.loads((kept / "numbers.json").read_text()) == {"k": {"gain": "2.5"}}
    assert json.loads((kept / "parameters.json").read_text()) == {"k": {"seed": 0}}
    assert '<span title="gain">2.5</span>' in source.read_text()


def test_disagreement(toy, tmp_path, capsys):
    write_notebook(toy, "k", f"{CHECKED}\n    assert seed > 0, 'the gain is <b>large'", text=GAIN)
    write_notebook(toy, "gamma", CHECKED, text=GAIN)
    for _ in ("executed", "cached"):
        build.main([])
        *_, listed, opening = capsys.readouterr().out.splitlines()
        assert listed == "  k: the gain is <b>large"
        assert opening.startswith("Open ")
    marked, unmarked = (
        nbformat.read(get_build_path(toy, "source", f"{name}.ipynb"), as_version=4).cells[0].source
        for name in ("k", "gamma")
    )
    assert "{warning}\n**This run disagrees with the text.**" in marked
    assert r"- the gain is \<b\>large" in marked
    assert "It gains ?." in marked
    assert "disagrees" not in unmarked
    with pytest.raises(BuildError, match=r"k: the gain is <b>large\nThis build cannot be"):
        reference.save_reference(
            build.update_runs([], {}, get_build_path(toy, "runs")), tmp_path / "kept"
        )
    assert not (tmp_path / "kept").exists()


def test_uncomputed_number_after_prose_edit(toy, run_build):
    write_notebook(toy, "k", CHECKED, text=GAIN)
    run_build()
    write_notebook(toy, "k", CHECKED, text='It loses <span title="loss">?</span>.')
    with pytest.raises(SystemExit, match=r"k notebook does not compute \['loss'\]"):
        run_build()


def test_concurrent_build(toy, run_build):
    write_notebook(toy, "k")
    with acquire_run_lock(get_build_path(toy)), pytest.raises(SystemExit, match="Another run"):
        run_build()


def test_pairing_keeps_edits(toy, capsys):
    source = write_notebook(toy, "k")
    paired = toy / "k.ipynb"
    assert pair.pair_notebooks(toy) == [paired]
    assert pair.pair_notebooks(toy) == []
    write_notebook(toy, "k", text="Second wording.")
    assert pair.pair_notebooks(toy) == [paired]

    edited = paired.read_text().replace("Second", "My own")
    paired.write_text(edited)
    with pytest.raises(BuildError, match=r"k\.ipynb has edits"):
        pair.pair_notebooks(toy)
    assert paired.read_text() == edited
    build.main([])
    assert "k.ipynb has edits" in capsys.readouterr().out

    jupytext(["--to", "py:percent", str(paired)])
    pair.pair_notebooks(toy)
    assert "My own wording" in Notebook(source).read_document().cells[0].source
    assert "My own wording" in paired.read_text()


def test_parse_options(tmp_path):
    declared = "seed = 0\nks = [4, 7]\npath = 'none'"
    notebook = Notebook(write_notebook(tmp_path, "toy", parameters=declared))
    values = build.parse_options(
        notebook, {"seed": "None", "ks": "4,7", "path": "2024", "another's": "1"}
    )
    assert values == {"seed": None, "ks": [4, 7], "path": "2024"}
    assert ChapterRun(notebook, values, tmp_path).overrides == {"seed": None, "path": "2024"}
