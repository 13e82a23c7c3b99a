import dataclasses
import io
import pickle
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest

from fairrepro import book, paper
from fairrepro.tables import Table

SPECIAL_TEXT = "<b>&%$#_{}\\~^|[x]* %s {0} ±−×γ≤≥–'\""


def parse_html(table):
    return ElementTree.fromstring(f"<div>{table._repr_html_()}</div>")


def get_texts(element, path):
    return ["".join(match.itertext()) for match in element.findall(path)]


def get_rows(table):
    return [get_texts(row, "*") for row in parse_html(table).iter("tr")]


@pytest.fixture
def score_table():
    labels = [("ROSSI", "Cox"), ("ROSSI", "Fair"), ("SUPPORT", "Cox")]
    index = pd.MultiIndex.from_tuples(labels, names=["Dataset", "Model"])
    columns = pd.MultiIndex.from_tuples([("FNDCG", "Paper"), ("FNDCG", "Ours"), ("AUC", "Ours")])
    frame = pd.DataFrame([[1.0, 2.0, 3.0], [4.0, None, 6.0], [7.0, 8.0, 1234.5]], index, columns)
    return Table(frame, "Table 2. Scores", bold=frame.iloc[1:] == 6)


@pytest.fixture
def special_table():
    labels = pd.MultiIndex.from_tuples([(SPECIAL_TEXT, SPECIAL_TEXT)], names=[None, SPECIAL_TEXT])
    frame = pd.DataFrame([[SPECIAL_TEXT]], labels, labels)
    return Table(frame, SPECIAL_TEXT, bold=frame.notna(), links=frame)


def test_html_escaping(special_table):
    html = parse_html(special_table)
    assert [text for text in html.itertext() if text.strip()] == [SPECIAL_TEXT] * 7
    assert html.find(".//td//a").get("href") == SPECIAL_TEXT


def test_html_multiindex(score_table):
    assert get_rows(score_table) == [
        ["", "FNDCG", "AUC"],
        ["Model", "Paper", "Ours", "Ours"],
        ["ROSSI", ""],
        ["Cox", "1.00", "2.00", "3.00"],
        ["Fair", "4.00", "–", "6.00"],
        ["SUPPORT", ""],
        ["Cox", "7.00", "8.00", "1,234.50"],
    ]
    rows = parse_html(score_table).iter("tr")
    assert {sum(int(cell.get("colspan", 1)) for cell in row) for row in rows} == {4}


def test_html_three_index_levels():
    index = pd.MultiIndex.from_tuples([(1, 0.5, "a"), (1, 1.5, "a")], names=["k", "γ", "Model"])
    rows = get_rows(Table(pd.DataFrame({"n": [1, 2]}, index)))
    assert rows == [["Model", "n"], ["1, 0.5", ""], ["a", "1"], ["1, 1.5", ""], ["a", "2"]]


def test_html_deterministic_without_ids(score_table):
    assert score_table._repr_html_() == score_table._repr_html_()
    assert parse_html(score_table).findall(".//*[@id]") == []


def test_bold_and_links_align_by_label(score_table):
    url = "k.ipynb#claim-k"
    score_table.links = pd.DataFrame({("FNDCG", "Ours"): {("SUPPORT", "Cox"): url}})
    html = parse_html(score_table)
    assert get_texts(html, ".//b") == ["6.00"]
    assert [(anchor.text, anchor.get("href")) for anchor in html.iter("a")] == [("8.00", url)]


def test_unnamed_index_hidden():
    table = Table(pd.DataFrame({"n": [1200]}, ["label"]))
    assert get_rows(table) == [["n"], ["1,200"]]
    assert "label" not in table.to_latex() + repr(table)
    assert list(pd.read_csv(io.BytesIO(table.to_csv()))) == ["n"]


def test_column_alignment():
    frame = pd.DataFrame({"n": [1200], "Gap": ["−3.1 ± 0.2"], "Who": ["all"], "Why": ["so " * 9]})
    table = Table(frame)
    for row in parse_html(table).iter("tr"):
        css_classes = [cell.get("class") for cell in row.iter("div")]
        assert css_classes == ["number", "number", "words", "words sentence"]
    assert r"{rrll}" in table.to_latex()


def test_duplicate_labels():
    frame = pd.DataFrame([[1, "one"], [2, "two"]], pd.Index(["a", "a"], name="Who"), ["x", "x"])
    table = Table(frame, bold=frame == 2)
    assert get_rows(table) == [["Who", "x", "x"], ["a", "1", "one"], ["a", "2", "two"]]
    assert r"a & \textbf{2} & two \\" in table.to_latex()


@pytest.mark.parametrize("index_name", [None, "Who"])
@pytest.mark.parametrize(("row_count", "column_count"), [(0, 2), (2, 0), (0, 0)])
def test_empty_frame(index_name, row_count, column_count):
    frame = pd.DataFrame(1.5, pd.RangeIndex(row_count, name=index_name), range(column_count))
    assert get_texts(parse_html(Table(frame)), ".//td") == []
    assert r"\bottomrule" in Table(frame).to_latex()


def test_global_styler_options_ignored(score_table):
    expected = [score_table._repr_html_(), score_table.to_latex()]
    with (
        pd.option_context("styler.render.max_elements", 4),
        pd.option_context("styler.render.max_rows", 1),
        pd.option_context("styler.render.max_columns", 1),
        pd.option_context("styler.latex.environment", "longtable"),
    ):
        assert [score_table._repr_html_(), score_table.to_latex()] == expected
        assert pd.get_option("styler.render.max_rows") == 1


def test_number_format():
    table = Table(pd.DataFrame({"p": [0.004, -0.0123, 4e-7, 0.09996, 0.123, 0.0]}))
    expected = ["0.0040", "-0.012", "4.0e-07", "0.10", "0.12", "0.00"]
    assert get_texts(parse_html(table), ".//td") == expected
    assert r"0.0040 \\" in table.to_latex()


def test_pickled_fields(score_table):
    names = [field.name for field in dataclasses.fields(Table)]
    assert names == ["frame", "caption", "bold", "links"]
    assert pickle.loads(pickle.dumps(score_table)).to_latex() == score_table.to_latex()


def test_latex_multiindex(score_table):
    lines = score_table.to_latex().splitlines()
    for expected in (
        r"\caption{Scores}\smallskip",
        r" & \multicolumn{2}{c}{FNDCG} & AUC \\",
        r"Model & Paper & Ours & Ours \\",
        r"\addlinespace\rlap{\emph{SUPPORT}} \\",
        r"Fair & 4.00 & -- & \textbf{6.00} \\",
    ):
        assert lines.count(expected) == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on the PATH")
def test_latex_compiles_with_booktabs(tmp_path, special_table):
    tables = paper.table2(book.kept("results")).to_latex() + special_table.to_latex()
    source = r"\documentclass{article}\usepackage{booktabs}\begin{document}%s\end{document}"
    (tmp_path / "tables.tex").write_text(source % tables, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "tables.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout
    assert "too large" not in process.stdout
