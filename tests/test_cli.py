import json
import re
import subprocess
import sys
from codecs import BOM_UTF8
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pandas as pd
import pytest
from toy import write_notebook

from fairrepro.book.chapters import CHAPTERS, COMPAS_ONLY, INDEX_SOURCES, shipped
from fairrepro.book.contents import UNCHECKED_NOTE
from fairrepro.book.notebook import Notebook
from fairrepro.cli import main

SMALL = ["--dataset", "rossi", "--max-rows", "200", "--epochs", "2", "--folds", "2"]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """Return a directory whose notebooks the command runs in place of the book's."""
    monkeypatch.setattr("fairrepro.book.reproduce.shipped", lambda name: tmp_path / name)
    return write_notebook(tmp_path / "notebooks", "record", parameters="runs = ''").parent


def run_reproduce(toy, chapter, *options):
    """Run a toy chapter, and return the exit status and its contents.md."""
    output_directory = toy.parent / "out"
    status = main(["reproduce", "--chapter", chapter, *options, "--out", str(output_directory)])
    return status, (output_directory / chapter / "contents.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", [[], ["reproduce"], ["audit"]])
def test_help_imports(command):
    python = [sys.executable, "-X", "importtime", "-m", "fairrepro"]
    process = subprocess.run(
        [*python, *command, "--help"], capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "usage: fairrepro" in process.stdout
    assert "fairrepro.cli" in loaded
    assert not loaded & {"numpy", "pandas", "torch", "matplotlib"}


def test_help_defaults(capsys):
    with pytest.raises(SystemExit):
        main(["reproduce", "--help"])
    options = " ".join(capsys.readouterr().out.partition("options:")[2].split())
    for name, default in Notebook(shipped("notebooks") / "results.py").defaults.items():
        if isinstance(default, int | float):
            text = options.partition(f"--{name.replace('_', '-')} N ")[2].partition(" --")[0]
            assert f"(default: {default:g})" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dataset", "rosi"], "Unknown dataset 'rosi'"),
        (["--dataset", "rossi", "--folds", "1"], "folds must be"),
        (["--dataset", "rossi", "--gamma", "nan"], "gamma must be"),
        (["--chapter", "method", "--max-rows", "0"], "max_rows must be"),
        (["--chapter", "method", "--kkbox-rows", "0"], "kkbox_rows must be"),
    ],
)
def test_invalid_options(tmp_path, capsys, arguments, message):
    assert main(["reproduce", *arguments, "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_output_path_is_file(tmp_path, capsys):
    (tmp_path / "out").write_text("user")
    assert main(["reproduce", *SMALL, "--out", str(tmp_path / "out")]) == 2
    assert str(tmp_path / "out") in capsys.readouterr().err
    assert (tmp_path / "out").read_text() == "user"


def test_rerun_replaces_only_on_success(toy, capsys):
    directory = toy.parent / "out" / "method"

    def run_code(code):
        write_notebook(toy, "method", code)
        status, _ = run_reproduce(toy, "method")
        metadata_files = {"contents.md", "run.json", ".fairrepro-reproduce.json", ".fairrepro.lock"}
        return status, {path.name for path in directory.iterdir()} - metadata_files

    run_code("keep('1', 'first')")
    (directory / "user.md").write_text("A reader's note.")
    assert run_code("keep('2', 'second')\n1 / 0") == (2, {"first.csv", "user.md"})
    assert "The method notebook failed with ZeroDivisionError" in capsys.readouterr().err
    assert run_code("keep('2', 'second')") == (0, {"second.csv", "user.md"})
    assert json.loads((directory / "run.json").read_text())["parameters"] == {"seed": 0}


@pytest.mark.parametrize(
    ("seed", "holds", "gain"), [("0", True, "2.5"), ("1", True, "1.0"), ("0", False, "1.0")]
)
def test_contents_numbers(toy, capsys, seed, holds, gain):
    code = f"if checks_prose:\n    quote(gain='2.5')\n    assert {holds}"
    write_notebook(toy, "k", code, text='It gains <span title="gain">1.0</span>.')
    status, contents = run_reproduce(toy, "k", "--seed", seed)
    assert status == 0
    assert contents.count(UNCHECKED_NOTE) == int(seed == "1")
    assert ("This run disagrees with the text" in contents) != holds
    assert f"It gains {gain}." in contents
    assert ("disagree with their text" in capsys.readouterr().out) != holds


def test_unavailable_data(toy):
    code = "class DataUnavailable(Exception): ...\nraise DataUnavailable('It is not here.')"
    write_notebook(toy, "k", code)
    status, contents = run_reproduce(toy, "k")
    assert status == 0
    assert re.fullmatch(r"# Toy\n\n\*\*Missing.*It is not here.\n", contents)


def test_front_page_dependencies(toy):
    for name in INDEX_SOURCES:
        write_notebook(toy, name)
    text = "[a](k.ipynb#b), [c](k.ipynb#claim-c), [d](cells.ipynb), [e](../book/choices.md)"
    code = "print(*sorted(os.listdir(runs)))"
    write_notebook(toy, "index", code, text=text, parameters="runs = ''")
    _, contents = run_reproduce(toy, "index")
    assert " ".join(sorted(INDEX_SOURCES)) in contents
    assert "[a](../k/contents.md#b), [c](../k/contents.md), d, e" in contents


def test_all_chapters_on_rossi(tmp_path, monkeypatch):
    requests = []
    output_directory = tmp_path / "new" / "out"

    class RecordingHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    (empty := tmp_path / "empty").mkdir()
    with HTTPServer(("127.0.0.1", 0), RecordingHandler) as server:
        monkeypatch.setenv("FAIRREPRO_COMPAS_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("FAIRREPRO_DATA", str(empty))
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        monkeypatch.setenv("PIP_FIND_LINKS", str(empty))
        Thread(target=server.serve_forever).start()
        try:
            assert main(["reproduce", *SMALL, "--seed", "3", "--out", str(output_directory)]) == 0
        finally:
            server.shutdown()
    assert requests == []
    assert {path.read_bytes()[:3] for path in output_directory.glob("*/*.csv")} == {BOM_UTF8}
    excluded = {*COMPAS_ONLY, "cohorts", "detection"}
    assert {path.name for path in output_directory.iterdir()} == {*CHAPTERS, "record"} - excluded
    for directory in output_directory.iterdir():
        contents = (directory / "contents.md").read_text(encoding="utf-8")
        links = set(re.findall(r"\]\(<?(?!http)([^)>#]+)", contents))
        assert all((directory / link).is_file() for link in links), directory.name
        assert {
            path.name for path in directory.iterdir() if path.suffix in (".csv", ".png")
        } <= links
        assert "<span" not in contents
    rows = pd.read_csv(output_directory / "results" / "folds.csv")
    assert set(rows["dataset"]) == {"rossi"}
    assert set(rows["fold"]) == {0, 1}
    assert "\n- *ROSSI, " in (output_directory / "results" / "contents.md").read_text(
        encoding="utf-8"
    )
    assert set(pd.read_csv(output_directory / "record" / "runs.csv")["seed"].dropna()) == {3}
