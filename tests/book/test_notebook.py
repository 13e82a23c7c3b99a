"""Executing one notebook, and several concurrently."""

import os
from functools import partial

import joblib
import nbformat
import pytest
import zmq
from toy import write_notebook

from fairrepro.book.notebook import Notebook, NotebookError
from fairrepro.book.scheduler import run_concurrently


def run_toy(directory, code, *, overrides=None, **parts):
    notebook = Notebook(write_notebook(directory, "toy", code, **parts))
    return notebook.execute(overrides or {}, directory / "out.ipynb", checks_prose=True)


def test_parameters_and_encrypted_channel(tmp_path):
    code = (
        "import matplotlib.pyplot as plt\n"
        "from ipykernel.connect import get_connection_info\n"
        "print(seed, 'curve_publickey' in get_connection_info(unpack=True))\n"
        "plt.plot(seed);"
    )
    outputs = run_toy(tmp_path, code, overrides={"seed": [1, 2]}).document.cells[-1].outputs
    printed, drawn = [output for output in outputs if output.get("name") != "stderr"]
    assert printed.text == f"[1, 2] {zmq.has('curve')}\n"
    assert "image/png" in drawn.data


@pytest.mark.skipif(os.name != "posix", reason="Unix sockets")
def test_private_socket_without_curve(tmp_path, monkeypatch):
    monkeypatch.setattr("zmq.has", lambda feature: feature != "curve")
    code = (
        "import pathlib, ipykernel\n"
        "channel = ipykernel.get_connection_info(unpack=True)\n"
        "print(channel['transport'], pathlib.Path(channel['ip']).parent.stat().st_mode & 0o077)"
    )
    assert run_toy(tmp_path, code).document.cells[-1].outputs[0].text == "ipc 0\n"


def test_uncomputed_number(tmp_path):
    with pytest.raises(NotebookError, match=r"does not compute \['gain'\]"):
        run_toy(tmp_path, "quote(loss='1')", text='It gains <span title="gain">?</span>.')


def test_concurrent_notebooks_share_cores(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    if joblib.cpu_count() < 2:
        pytest.skip("needs two cores")
    code = (
        f"import joblib, pathlib, time\ndirectory = pathlib.Path({str(tmp_path)!r})\n"
        "(directory / f'{seed}.here').touch()\n"
        "for _ in range(600):\n"
        "    if len(met := list(directory.glob('*.here'))) < 2: time.sleep(0.1)\n"
        "print(len(met), joblib.cpu_count())"
    )
    notebook = Notebook(write_notebook(tmp_path, "toy", code))
    calls = [
        partial(notebook.execute, {"seed": seed}, tmp_path / f"{seed}.ipynb", checks_prose=False)
        for seed in (1, 2)
    ]
    run_concurrently(calls)
    for seed in 1, 2:
        document = nbformat.read(tmp_path / f"{seed}.ipynb", as_version=4)
        assert document.cells[-1].outputs[0].text == "2 1\n"
    assert joblib.cpu_count() == 2


def test_output_path_with_braces(tmp_path):
    directory = tmp_path / "{seed} {0} }{"
    assert (
        run_toy(directory, "print(seed)", overrides={"seed": 7}).document.cells[-1].outputs[0].text
        == "7\n"
    )
    assert [path.name for path in tmp_path.iterdir()] == [directory.name]


def test_every_disagreement_reported(tmp_path):
    code = (
        "if checks_prose:\n"
        "    quote(gain='2.5')\n"
        "    for name in 'ab':\n"
        "        assert name == 'a', f'{name} is first'\n"
        "    assert seed > 0\n"
        "    assert seed == 0, 'this one holds'\n"
        "    {}['moved']"
    )
    executed = run_toy(tmp_path, code)
    assert executed.get_disagreements() == ["b is first", "seed > 0", "KeyError('moved')"]
    assert executed.is_checked()
    assert executed.get_numbers() is None
