import os

from fairrepro.book.reproduce import reproduce_chapters


def test_missing_survset(tmp_path, monkeypatch, capsys):
    (tmp_path / "SurvSet.py").write_text("raise ModuleNotFoundError('No module named SurvSet')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    reproduce_chapters(["cohorts"], {}, tmp_path / "out")
    assert "cohorts: data unavailable" in capsys.readouterr().out
    assert "pip install SurvSet" in (tmp_path / "out/cohorts/contents.md").read_text("utf-8")
