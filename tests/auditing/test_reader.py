"""Each variant of a file gives the clean file's cohort, or an error that names the cause."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sksurv.datasets import load_flchain

from fairrepro import read_cohort
from fairrepro.auditing.reading import table

ROW_COUNT = 60
ROLES = {"time": "follow_up", "event": "died", "score": "risk", "groups": ["sex"]}


def make_people(n=ROW_COUNT):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "follow_up": rng.integers(0, 2000, n),
            "died": rng.integers(0, 2, n),
            "age": rng.integers(40, 70, n),
            "home_town": rng.choice(["Málaga", "São João", "Köln, Süd"], n),
            "cost": np.round(rng.gamma(2, 900, n), 2),
            "sex": rng.choice(["female", "male"], n, p=[0.6, 0.4]),
            "risk": np.round(rng.random(n), 3),
        }
    )


@pytest.fixture
def reader(tmp_path):
    def write_and_read(content, name="people.csv", **options):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_cohort(path, **ROLES | options)

    return write_and_read


def assert_cohort_equal(cohort, frame):
    assert list(cohort.X) == ["age", "home_town", "cost"]
    assert cohort.X.to_numpy().tolist() == frame[list(cohort.X)].to_numpy().tolist()
    assert cohort.y.tolist() == list(zip(frame.died == 1, frame.follow_up, strict=True))
    assert cohort.groups["sex"].tolist() == frame.sex.tolist()
    np.testing.assert_allclose(cohort.score, frame.risk, rtol=1e-12)


def format_csv(frame=None, **options):
    return (make_people() if frame is None else frame).to_csv(index=False, **options)


def edit_cell(column, value, index=2):
    frame = make_people().astype({column: object})
    frame.loc[index, column] = value
    return frame


def format_costs(separator, formatter):
    return format_csv(make_people().assign(cost=make_people().cost.map(formatter)), sep=separator)


def format_decimal_comma(number, thousands):
    return f"{number:_.2f}".replace(".", ",").replace("_", thousands)


HEADER, *LINES = format_csv().splitlines(keepends=True)
BODY = "".join(LINES)
EQUIVALENT_FILES = {
    "clean": format_csv(),
    "semicolons and decimal commas": format_csv(sep=";", decimal=","),
    "quoted decimal commas": format_csv(decimal=","),
    "tabs": format_csv(sep="\t"),
    "bars": format_csv(sep="|"),
    "all quoted": format_csv(quoting=csv.QUOTE_ALL),
    "padded": format_csv(sep=";").replace(";", "  ;  "),
    "windows": format_csv().replace("\n", "\r\n").encode("cp1252"),
    "old mac": format_csv().replace("\n", "\r"),
    "byte-order mark": format_csv().encode("utf-8-sig"),
    "utf-16": format_csv(sep="\t").encode("utf-16"),
    "decomposed accents": format_csv().replace("á", "a\u0301", 3),
    "header case and spaces": HEADER.upper().replace("_", " ").replace(",", " , ") + BODY,
    "label case": format_csv().replace(",male", ",MALE", 2).replace(",female", ", Female.", 1),
    "title": "Cohort export; 2024, final\n\n" + format_csv(),
    "comments": "# follow_up is in days\n# died, or not\n" * 8 + format_csv() + "# end\n",
    "commented header": "# " + format_csv(),
    "separator line": "sep=;\n" + format_csv(sep=";"),
    "empty rows": HEADER + "\n,,,,,,\n   \n" + BODY + ",,,,,,\n\n",
    "trailing separators": format_csv().replace("\n", ",\n"),
    "repeated header": HEADER + "".join(LINES[:9]) + HEADER + "".join(LINES[9:]),
    "total": format_csv() + "Total,31,3000,,99.5,,30.1\n",
    "footnote": format_csv() + "Source: the registry\n",
    "units": HEADER + "days,,years,,GBP,,\n" + BODY,
    "thousands commas": format_costs(",", "{:,.2f}".format),
    "thousands points": format_costs(";", lambda x: format_decimal_comma(x, ".")),
    "thousands spaces": format_costs(";", lambda x: format_decimal_comma(x, "\xa0")),
    "currency": format_costs(",", "£{:,.2f}".format),
    "exponents": format_costs(",", "{:.6E}".format),
    "whole thousands": format_csv(
        make_people().assign(follow_up=make_people().follow_up.map("{:,}".format))
    ),
    "percentages": format_csv(make_people().assign(risk=make_people().risk.map("{:.1%}".format))),
    "yes and no": format_csv(
        make_people().assign(died=make_people().died.map({0: "No", 1: "YES"}))
    ),
    "true and false": format_csv(make_people().astype({"died": bool})),
    "1.0 and 0.0": format_csv(make_people().astype({"died": float})),
    "row numbers": make_people().to_csv(),
}


@pytest.mark.parametrize("form", EQUIVALENT_FILES)
def test_equivalent_file_formats(reader, form):
    assert_cohort_equal(reader(EQUIVALENT_FILES[form]), make_people())


def test_explicit_encoding_and_separator(reader):
    frame = make_people().assign(
        home_town=make_people().home_town.map(lambda town: "Тверь" + town[0])
    )
    assert_cohort_equal(
        reader(format_csv(frame, sep=" ").encode("cp1251"), encoding="cp1251", separator=" "), frame
    )


def test_workbook_parquet_and_frame(tmp_path):
    with pd.ExcelWriter(tmp_path / "people.XLSX", engine="openpyxl") as workbook:
        pd.DataFrame(["Read me"]).to_excel(workbook, sheet_name="About")
        make_people().to_excel(workbook, sheet_name="Data", startrow=3, startcol=1, index=False)
    make_people().to_parquet(tmp_path / "people.parquet")
    for source, first in [
        (tmp_path / "people.XLSX", 5),
        (tmp_path / "people.parquet", 1),
        (make_people().set_axis(range(ROW_COUNT, 0, -1)), 1),
    ]:
        cohort = read_cohort(source, **ROLES)
        assert_cohort_equal(cohort, make_people())
        assert cohort.rows.tolist() == list(range(first, first + ROW_COUNT))


def test_ambiguous_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "people.xlsx") as workbook:
        make_people(30).to_excel(workbook, sheet_name="2019", index=False)
        make_people().to_excel(workbook, sheet_name="2020", index=False)
    with pytest.raises(ValueError, match=r"'2019', '2020'.*choose with sheet"):
        read_cohort(path, **ROLES)
    assert_cohort_equal(read_cohort(path, sheet="2020", **ROLES), make_people())


def test_workbook_mixed_decimal_marks(tmp_path):
    """The decimal mark of text cells does not change numeric cells."""
    frame = edit_cell("cost", "2,5", index=1)
    frame.loc[0, "cost"] = 1.234
    frame.to_excel(tmp_path / "people.xlsx", index=False)
    assert read_cohort(tmp_path / "people.xlsx", **ROLES).X.cost[:2].tolist() == [1.234, 2.5]
    frame = edit_cell("cost", "1.360").assign(risk="0,25")
    frame.to_excel(tmp_path / "people.xlsx", index=False)
    assert read_cohort(tmp_path / "people.xlsx", **ROLES).X.cost[2] == 1360


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=3, max_size=12, unique=True),
    st.sampled_from([(",", ".", ""), (",", ".", ","), (";", ",", "."), ("\t", ",", " ")]),
    st.integers(1, 5),
)
def test_number_round_trip(tmp_path_factory, integers, style, digits):
    """Only an ambiguous number is rejected."""
    separator, mark, thousands = style
    numbers = [number / 10**digits for number in integers]
    cells = [f"{x:_.{digits}f}".replace(".", mark).replace("_", thousands) for x in numbers]
    with io.StringIO() as file:
        rows = [[i, i % 2, cell] for i, cell in enumerate(cells)]
        csv.writer(file, delimiter=separator).writerows([["t", "e", "s"], *rows])
        (path := tmp_path_factory.mktemp("numbers") / "n.csv").write_text(file.getvalue())
    try:
        actual = read_cohort(path, time="t", event="e", score="s").score.tolist()
    except ValueError as error:
        actual = numbers if digits == 3 and "give decimal" in str(error) else error
    assert actual == numbers


def test_ambiguous_number(reader):
    content = "follow_up;died\n1,250;1\n2,500;0\n"
    options = {"score": None, "groups": ()}
    with pytest.raises(ValueError, match=r"'1,250' in row 2, which could be 1250 or 1.25"):
        reader(content, **options)
    assert reader(content, decimal="comma", **options).y["time"].tolist() == [1.25, 2.5]
    assert reader(content, decimal="point", **options).y["time"].tolist() == [1250, 2500]


def make_dated_people(form, first="2019-01-20"):
    frame = make_people()
    start = pd.Timestamp(first) + pd.to_timedelta(np.arange(ROW_COUNT) * 3, unit="D")
    end = start + pd.to_timedelta(frame.follow_up.to_numpy(), unit="D")
    if form is None:
        return frame.assign(entry=start, follow_up=end)
    return frame.assign(entry=start.strftime(form), follow_up=end.strftime(form))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%d%b%Y", "%Y-%m-%dT09:30:00Z", "%d/%m/%Y 09:30"),
    ],
)
def test_date_formats(reader, form):
    assert_cohort_equal(reader(make_dated_people(form), start="entry"), make_people())


def test_typed_dates_and_day_numbers(reader, tmp_path):
    make_dated_people(None).to_excel(tmp_path / "people.xlsx", index=False)
    assert_cohort_equal(
        read_cohort(tmp_path / "people.xlsx", start="entry", **ROLES), make_people()
    )
    assert_cohort_equal(read_cohort(make_dated_people(None), start="entry", **ROLES), make_people())
    serial = make_people().assign(entry=43500, follow_up=make_people().follow_up + 43500)
    assert_cohort_equal(reader(serial, start="entry"), make_people())


def test_ambiguous_date_order(reader):
    content = "entry,follow_up,died\n01/02/2024,03/06/2024,1\n01/01/2024,01/01/2024,0\n"
    options = {"start": "entry", "score": None, "groups": ()}
    with pytest.raises(ValueError, match=r"'01/02/2024' in row 2.*day-first or month-first"):
        reader(content, **options)
    assert reader(content, dates="day-first", **options).y["time"].tolist() == [123, 0]
    assert reader(content, dates="month-first", **options).y["time"].tolist() == [64, 0]
    with pytest.raises(ValueError, match="day-first or year-first"):
        reader(make_dated_people("%d/%m/%y"), start="entry")


def test_event_coding_requires_event_value(reader):
    frame = make_people().assign(died=make_people().died + 1)
    ones = (frame.died == 1).sum()
    twos = (frame.died == 2).sum()
    with pytest.raises(ValueError, match="event_value") as error:
        reader(frame)
    assert f"'1' ({ones})" in str(error.value)
    assert f"'2' ({twos})" in str(error.value)
    assert_cohort_equal(reader(frame, event_value=2), make_people())
    assert_cohort_equal(reader(frame.astype({"died": float}), event_value="2"), make_people())
    words = (
        make_people()
        .died.map({0: "Alive", 1: "Dead"})
        .mask(make_people().age > 55, lambda s: s.str.upper())
    )
    assert_cohort_equal(reader(make_people().assign(died=words), event_value="dead"), make_people())
    mixed = (
        make_people()
        .died.map({0: "lost", 1: "Yes"})
        .mask(make_people().eval("died == 1 and age > 55"), "y")
    )
    assert_cohort_equal(reader(make_people().assign(died=mixed), event_value="yes"), make_people())
    causes = make_people().died * (1 + make_people().age % 2)
    assert_cohort_equal(
        reader(make_people().assign(died=causes), event_value=[1, 2]), make_people()
    )


@pytest.mark.parametrize("typed", ["Daed", "**Dead**", "dead (at home)"])
def test_misspelt_event_rejected(reader, typed):
    frame = make_people().assign(died=make_people().died.map({0: "Alive", 1: "Dead"}))
    frame.loc[2, "died"] = typed
    with pytest.raises(ValueError, match="in row 4, which looks like a misspelt event"):
        reader(frame, event_value="Dead")
    frame.loc[2, "died"] = "Not dead"
    assert not reader(frame, event_value="Dead").y["event"][2]


def test_censored_column_requires_event_value(reader):
    frame = make_people().assign(censored=1 - make_people().died).drop(columns="died")
    with pytest.raises(ValueError, match="may mean the event or its absence"):
        reader(frame, event="censored")
    assert_cohort_equal(reader(frame, event="censored", event_value=0), make_people())


@pytest.mark.parametrize("column", ["follow_up", "died", "risk"])
@pytest.mark.parametrize("blank", ["", "NA", "#N/A", "unknown"])
def test_incomplete_rows_dropped(reader, column, blank):
    cohort = reader(edit_cell(column, blank))
    assert_cohort_equal(cohort, make_people().drop(2))
    assert cohort.rows[:3].tolist() == [2, 3, 5]
    assert any(note.startswith("Dropped 1 row") and "row 4" in note for note in cohort.notes)


def test_missing_values_preserved(reader):
    assert reader(edit_cell("cost", "#DIV/0!")).X.cost.isna().tolist() == [
        i == 2 for i in range(ROW_COUNT)
    ]
    assert reader(edit_cell("sex", "")).groups.sex.isna().sum() == 1
    assert reader(edit_cell("home_town", "None")).X.home_town[2] == "None"


def test_categorical_codes_and_checkboxes(reader):
    codes = make_people().age % 3
    frame = make_people().assign(
        site=codes,
        stage=codes.astype(object).mask(make_people().age > 66, "2b"),
        tick=codes[codes == 1],
    )
    X = reader(frame, categories=["Site"]).X
    assert [list(X[name].cat.categories) for name in ("site", "stage", "tick")] == [
        ["0", "1", "2"],
        ["0", "1", "2", "2b"],
        ["1"],
    ]
    assert read_cohort(frame.astype({"site": "category"}), **ROLES).X.site.dtype == "category"


INVALID_CASES = {
    "is empty": ("", {}),
    "no rows below the header": (HEADER, {}),
    "not text": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), {}),
    "damaged, or is not a .xlsx": (format_csv(), {"name": "a.xlsx"}),
    "damaged, or is not a .parquet": (format_csv(), {"name": "a.parquet"}),
    "give its encoding": (format_csv(), {"encoding": "ascii"}),
    "time names 'folow_up'.*Did you mean 'follow_up'": (format_csv(), {"time": "folow_up"}),
    "groups names 'race', which is not among": (format_csv(), {"groups": ["race"]}),
    "2 columns are called that": (format_csv().replace("age", "died", 1), {}),
    "named with groups and with keep": (format_csv(), {"keep": ["sex"]}),
    "Row 3 has 8 cells": (HEADER + LINES[0] + "5,1,60,Bonn,1,200.5,male,\n" + BODY, {}),
    "Row 3 has 6 cells": (HEADER + LINES[0] + "5,1,Bonn,200.5,male,0.2\n" + BODY, {}),
    "Row 3 has an unclosed quote": (
        HEADER + LINES[0] + '5,1,60,Bonn,2,male,"0.2\n5,1,60,Bonn,2,male,0.2\n',
        {},
    ),
    "'<5' in row 4, which is not a finite number": (edit_cell("cost", "<5"), {}),
    "'inf' in row 4": (edit_cell("cost", "inf"), {}),
    "'3 weeks' in row 4": (edit_cell("follow_up", "3 weeks"), {}),
    "'-1' in row 4, which is a negative time": (edit_cell("follow_up", -1), {}),
    "A score must be a number": (edit_cell("risk", "High"), {}),
    "event_value 'dead' never occurs": (format_csv(), {"event_value": "dead"}),
    "Row 62 is the total": (format_csv() + f"{make_people().follow_up.sum()},9,,,,,1\n", {}),
    "no events": (make_people().assign(died=0), {}),
    "'died' is blank in": (make_people().assign(died=make_people().died.map({1: "yes"})), {}),
    "28 of the 28 without it.*follow_up_end": (
        make_people().assign(follow_up=make_people().age[make_people().died == 1]),
        {},
    ),
    "holds dates; give start": (make_dated_people("%Y%m%d"), {}),
    "before that row's 'entry'": (
        make_dated_people("%F").assign(entry="2021-01-01"),
        {"start": "entry"},
    ),
    "'2019-02-30' in row 2": (
        make_dated_people("%F").assign(entry="2019-02-30"),
        {"start": "entry"},
    ),
    "not a full date": (make_people().assign(entry="2019-02-03"), {"start": "entry"}),
    "not a day-first date.*not a month-first date": (
        make_dated_people("%m/%d/%Y").assign(entry="20/01/2019"),
        {"start": "entry"},
    ),
}


@pytest.mark.parametrize("message", INVALID_CASES)
def test_invalid_file_rejected(reader, message):
    content, options = INVALID_CASES[message]
    with pytest.raises(ValueError, match=message):
        reader(content, **options)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_MEGABYTES"])
def test_size_limits(reader, monkeypatch, limit):
    monkeypatch.setattr(table, limit, 0.001)
    with pytest.raises(ValueError, match="limit"):
        reader(format_csv())


def make_excluded_columns(n=400):
    frame = make_people(n)
    rng = np.random.default_rng(1)
    died = frame.died == 1
    time = frame.follow_up
    return frame, {
        "Patient ID": (rng.integers(0, 10**6, n), "identifier"),
        "ref": (rng.permutation(n) + 5000, "never repeat"),
        "code": ([f"AB{i}" for i in range(n)], "identifier"),
        "seen": (rng.choice(["3 Jan 2020", "4 Feb 2021"], n), "dates"),
        "birth_date": (rng.integers(20000, 30000, n), "dates"),
        "Notes": (rng.choice(["", "rang twice"], n), "free text"),
        "study": (1, "same for everyone"),
        "is_male": ((frame.sex == "male") * 1, "restates the group column 'sex'"),
        "status": (
            died.map({True: "Dead", False: "Alive"}).mask(time < 20, "Alive"),
            "after follow-up began",
        ),
        "risk_decile": (pd.qcut(frame.risk, 10, labels=False), "restates the score"),
        "cause": (frame.home_town.where(died), "after follow-up began"),
        "any_cause": ((died | (rng.random(n) < 0.4)) * 1, "after follow-up began"),
        "years": ((time / 365).round(1), "after follow-up began"),
        "band": (pd.qcut(time, 5, labels=list("dbeac")), "after follow-up began"),
        "relapse_day": (
            time.where(rng.random(n) < 0.5, time * rng.random(n)),
            "after follow-up began",
        ),
        "age_at_exit": (frame.age + time / 365, "this less 'age' is the time"),
    }


@pytest.mark.parametrize("name", make_excluded_columns()[1])
def test_column_excluded_with_reason(reader, name):
    frame, columns = make_excluded_columns()
    values, reason = columns[name]
    cohort = reader(frame.assign(**{name: values}))
    assert_cohort_equal(cohort, frame)
    assert any(repr(name) in note and reason in note for note in cohort.notes)


@pytest.mark.parametrize("name", ["ref", "years", "age_at_exit"])
def test_keep_and_drop_override_defaults(reader, name):
    frame, columns = make_excluded_columns()
    cohort = reader(frame.assign(**{name: columns[name][0]}), keep=name.upper(), drop=["Cost"])
    assert list(cohort.X) == ["age", "home_town", name]


def test_flchain_exclusions():
    """Only the cause of death and the group column are excluded."""
    X, y = load_flchain()
    cohort = read_cohort(X.assign(**pd.DataFrame(y)), time="futime", event="death", groups="sex")
    assert set(X) - set(cohort.X) == {"chapter", "sex"}
    assert cohort.y.tolist() == y.tolist()


@given(st.integers(0, 10**6), st.integers(30, 200))
def test_baseline_predictors_kept(seed, n):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n), "treated": rng.permutation(n) % 2})
    time = rng.exponential(np.exp(-frame.x / 2 - frame.treated / 2))
    frame = frame.assign(t=np.minimum(time, 1), e=time < 1, ward=rng.choice(list("abcd"), n))
    assert list(read_cohort(frame, time="t", event="e").X) == ["x", "treated", "ward"]


def test_repeated_identifier_sets_units(reader):
    """Rows of one person share a unit, and so a fold."""
    cohort = reader(make_people().assign(row=range(ROW_COUNT), id=np.arange(ROW_COUNT) // 2))
    assert cohort.units.tolist() == (np.arange(ROW_COUNT) // 2).tolist()
    assert reader(make_people().assign(id=range(ROW_COUNT))).units is None
