"""Registry, trial and HR exports: outcome codings, leaking columns and file formats."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairrepro import read_cohort
from fairrepro.auditing.reading import screening, table
from fairrepro.cli import main

ROLES = {"time": "days", "event": "event", "groups": "sex"}
BASELINE_FEATURES = ["age", "marker"]


def make_people(n=300, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(30, 80, n)
    marker = rng.normal(size=n).round(2)
    death = rng.exponential(700 * np.exp(-marker / 2 - (age - 55) / 30))
    last_seen = rng.uniform(100, 1200, n)
    return pd.DataFrame(
        {
            "sex": rng.choice(["F", "M"], n),
            "age": age,
            "marker": marker,
            "days": np.ceil(np.minimum(death, last_seen)).astype(int),
            "event": (death < last_seen).astype(int),
        }
    )


PEOPLE = make_people()
ROW_COUNT = len(PEOPLE)
DIED = PEOPLE.event == 1


def draw_uniform(seed=1):
    return pd.Series(np.random.default_rng(seed).random(ROW_COUNT))


def read_export(source, **options):
    return read_cohort(source, **ROLES | options)


def assert_cohort_equal(cohort, frame=PEOPLE):
    assert cohort.y.tolist() == list(zip(frame.event == 1, frame.days, strict=True))
    assert list(cohort.X) == BASELINE_FEATURES
    assert cohort.X.to_numpy().tolist() == frame[BASELINE_FEATURES].to_numpy().tolist()


def get_cautions(cohort):
    return " ".join(note for note in cohort.notes if note.startswith("Caution: "))


@pytest.mark.parametrize(
    "name",
    [
        *("cens", "isCensored", "CNSR", "rcensor", "Survival Status", "alive_5y", "still_here"),
        *("employed", "is_current", "isactive", "retention", "in_remission"),
    ],
)
def test_ambiguous_event_name(name):
    """A name that suggests censoring or survival requires event_value."""
    frame = PEOPLE.assign(event=1 - PEOPLE.event).rename(columns={"event": name})
    with pytest.raises(ValueError, match="say which value means the event with event_value"):
        read_export(frame, event=name)
    assert_cohort_equal(read_export(frame, event=name, event_value=0))


@pytest.mark.parametrize("name", ["license_lost", "left_census", "surveyed"])
def test_unambiguous_event_name(name):
    assert_cohort_equal(read_export(PEOPLE.rename(columns={"event": name}), event=name))


def test_competing_censored_and_unexplained_codes():
    codes = PEOPLE.event.mask(~DIED & (draw_uniform() < 0.4), 2)
    frame = PEOPLE.assign(event=codes)
    undeclared = read_export(frame, event_value=1)
    assert (undeclared.unexplained, undeclared.competing) == (("0", "2"), None)
    assert read_export(frame, event_value=1, censored=0).unexplained == ("2",)
    assert read_export(frame, event_value=1, censored=[0, 2]).unexplained == ()
    declared = read_export(frame, event_value=1, competing="2")
    assert_cohort_equal(declared)
    assert declared.unexplained == ()
    assert declared.competing.tolist() == (codes == 2).tolist()
    assert declared.take(np.arange(9, 30)).competing.tolist() == (codes == 2)[9:30].tolist()
    assert declared.checksum() != undeclared.checksum() == read_export(PEOPLE).checksum()
    with pytest.raises(ValueError, match="competing '3' never occurs"):
        read_export(frame, event_value=1, competing=3)
    with pytest.raises(ValueError, match="both event and competing"):
        read_export(frame, event_value=1, competing=1)


def test_event_time_column():
    frame = PEOPLE.assign(
        to_death=PEOPLE.days.where(DIED, "--"),
        days=PEOPLE.days.mask(DIED, (PEOPLE.days // 2).where(draw_uniform() < 0.3)),
    )
    lost = frame.days.isna().sum()
    with pytest.raises(ValueError, match=f"{lost} of the {DIED.sum()} people.*with event_time"):
        read_export(frame)
    assert_cohort_equal(read_export(frame, event_time="to_death"))
    complete_cases = read_export(frame, drop_rows="incomplete")
    assert len(complete_cases) == ROW_COUNT - lost
    assert "biases every risk" in get_cautions(complete_cases)


def test_follow_up_end():
    frame = PEOPLE.assign(days=PEOPLE.days.where(DIED))
    fixed_end_days = PEOPLE.days.where(DIED, 1200)
    with pytest.raises(ValueError, match="with follow_up_end"):
        read_export(frame)
    assert_cohort_equal(read_export(frame, follow_up_end=1200), PEOPLE.assign(days=fixed_end_days))
    assert_cohort_equal(read_export(frame.assign(last=PEOPLE.days), follow_up_end="Last"))
    with pytest.raises(ValueError, match="goes on past it"):
        read_export(frame, follow_up_end="40")
    with pytest.raises(ValueError, match="not a column, a number or a date"):
        read_export(frame, follow_up_end="lsat")

    hired = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(ROW_COUNT), unit="D")
    left = hired + pd.to_timedelta(frame.days, unit="D")
    dated = frame.assign(hired=hired.strftime("%d/%m/%Y"), days=left.dt.strftime("%d/%m/%Y"))
    days_to_end = PEOPLE.days.where(DIED, (pd.Timestamp("2024-12-31") - hired).days)
    assert_cohort_equal(
        read_export(dated, start="hired", follow_up_end="2024-12-31"),
        PEOPLE.assign(days=days_to_end),
    )
    assert_cohort_equal(
        read_export(dated, start="hired", follow_up_end=1200), PEOPLE.assign(days=fixed_end_days)
    )
    with pytest.raises(ValueError, match="may be a year"):
        read_export(dated, start="hired", follow_up_end=2024)
    assert read_export(dated, start="hired", follow_up_end="2024.0").y["time"].max() == 2024


def test_event_time_suggested():
    """The time column holds a last visit before each death."""
    frame = PEOPLE.assign(x=PEOPLE.days.where(DIED), days=PEOPLE.days.mask(DIED, PEOPLE.days // 2))
    assert "name it with event_time" in get_cautions(read_export(frame))
    assert "event_time" not in get_cautions(read_export(frame.assign(days=PEOPLE.days)))


def test_blank_event_as_censored():
    frame = PEOPLE.assign(event=PEOPLE.event.where(DIED))
    with pytest.raises(ValueError, match="with censored ''"):
        read_export(frame)
    assert_cohort_equal(read_export(frame, censored=""))


def test_missingness_bias():
    """Rows missing at random are dropped; scores missing by outcome are rejected."""
    lost = draw_uniform() < 0.2
    cohort = read_export(PEOPLE.assign(days=PEOPLE.days.mask(lost)))
    assert_cohort_equal(cohort, PEOPLE[~lost])
    assert f"Dropped {lost.sum()} rows" in get_cautions(cohort)
    assert f"{(lost & DIED).sum()} with the event" in get_cautions(cohort)
    with pytest.raises(ValueError, match="have no score"):
        read_export(PEOPLE.assign(risk=draw_uniform(2).mask(lost & DIED)), score="risk")


def test_negative_times():
    negative_rows = [5, 50, 250]
    frame = PEOPLE.assign(start=np.where(PEOPLE.index.isin(negative_rows), 9999, 0))
    with pytest.raises(ValueError, match="rows 6, 51, 251, or drop them with drop_rows negative"):
        read_export(frame, start="start")
    cohort = read_export(frame, start="start", drop_rows="negative")
    assert_cohort_equal(cohort, PEOPLE.drop(negative_rows))
    assert any("Dropped 3 rows with a negative time" in note for note in cohort.notes)


def make_leaking_columns():
    days = PEOPLE.days
    happened = draw_uniform() < 0.4
    earlier_days = np.ceil(days * draw_uniform(2))
    offence = pd.cut(draw_uniform(3), 3, labels=["drug", "theft", "other"]).astype(object)
    return {
        "filled only after an event": {"kind": offence.where(DIED & (draw_uniform() < 0.7))},
        "zero until an event": {"x": (draw_uniform(4) * 20).round().where(DIED & happened, 0)},
        "another unit": {"x": (earlier_days.where(happened, days) / 30.44).round(2)},
        "a second endpoint": {"x": PEOPLE.event.mask(draw_uniform() < 0.1, 1 - PEOPLE.event)},
        "a value that spares nobody": {"x": DIED & happened},
        "a value that spares all": {"x": ~DIED & happened},
        "an early death": {"x": days < 100},
        "a name": {"Relapsed": happened},
        "a time and its flag": {"x": earlier_days.where(happened, days), "y": happened},
        "a flag with its time's name": {"gtime": days + happened, "gstat": draw_uniform(4) < 0.3},
        "a time and its details": {
            "x": earlier_days.where(happened),
            "y": offence.where(happened & (draw_uniform(4) < 0.5)),
        },
        "age at exit in whole years": {"x": np.floor(PEOPLE.age + draw_uniform() + days / 365)},
        "bands of the time": {"x": pd.cut(days, [0, 500, 900, 9999], labels=list("bca"))},
        "named for the follow-up": {"followup_visits": (draw_uniform() * 9).round()},
        "a running total": {"x": days * PEOPLE.age**3},
    }


@pytest.mark.parametrize("kind", make_leaking_columns())
def test_leaking_column_excluded(kind):
    columns = make_leaking_columns()[kind]
    frame = PEOPLE.assign(**columns)
    if kind == "a running total":
        frame["rate"] = PEOPLE.age**3
    cohort = read_export(frame)
    assert set(frame) - {*cohort.X, *ROLES.values()} == set(columns)
    assert all(repr(name) in get_cautions(cohort) for name in columns)
    kept = read_export(frame, keep=list(columns))
    assert kept.kept == tuple(name.lower() for name in columns)
    assert "a feature as you asked" in get_cautions(kept)


def test_large_table_sampled(monkeypatch):
    monkeypatch.setattr(screening, "SAMPLE_SIZE", 150)
    unsampled = ~PEOPLE.index.isin(screening.sample_row_indices(ROW_COUNT))
    frame = PEOPLE.assign(
        x=PEOPLE.days / 7, sparse=draw_uniform().where(unsampled), s=draw_uniform(2)
    )
    assert list(read_export(frame, score="s").X) == [*BASELINE_FEATURES, "sparse"]


def test_flag_of_leaking_column():
    """A flag is excluded with its dropped time column, or with its later date."""
    columns = make_leaking_columns()["a time and its flag"]
    assert_cohort_equal(read_export(PEOPLE.assign(**columns), drop="x"))
    began = pd.Timestamp("2020-01-01")
    frame = PEOPLE.assign(
        began=began, days=began + pd.to_timedelta(PEOPLE.days, unit="D"), y=columns["y"]
    )
    offset = pd.to_timedelta(columns["x"].where(frame.y), unit="D")
    assert_cohort_equal(read_export(frame.assign(x=began + offset), start="began"))
    assert "y" in read_export(frame.assign(x=began - offset), start="began").X


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([50, 200, 1500]), st.sampled_from([0.2, 0.5, 0.85]))
def test_strong_predictors_kept(seed, n, share):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(30, 90, n),
            "stage": rng.choice(["I", "II", "III", "IV"], n),
            "spread": rng.permutation(n) % 5 == 0,
            "published_score": rng.normal(size=n),
            "prior_relapse": rng.permutation(n) % 2,
            "months_ill": rng.exponential(20, n).round(),
        }
    )
    risk = X.age / 20 + X.stage.str.len() + 2 * X.spread + X.published_score - X.months_ill / 40
    time = 5000 * rng.exponential(np.exp(-risk))
    end = np.quantile(time, share)
    frame = X.assign(t=np.ceil(np.minimum(time, end)), e=time < end, s=risk)
    assert list(read_cohort(frame, time="t", event="e", score="s").X) == list(X)


@pytest.mark.parametrize(
    "name", ["readmitted_last_year", "event_before_trial", "relapsed_at_enrolment", "partner_died"]
)
def test_prior_event_flag_kept(name):
    assert name in read_export(PEOPLE.assign(**{name: draw_uniform() < 0.3})).X


@pytest.mark.parametrize("seed", range(4))
def test_predictors_kept_with_rare_events(seed):
    rng = np.random.default_rng(seed)
    n = 2000
    tenure = rng.gamma(1.2, 5, n).round(1)
    followed = rng.uniform(1, 10, n)
    risk = rng.normal(size=n)
    for name, column, hazard in [
        ("tenure_years", tenure, 0.03 * np.exp(-tenure / 4)),
        ("entry_year", np.floor(2020 - followed), np.full(n, 0.008)),
        ("published_score", risk, 0.00005 * np.exp(3.3 * risk)),
    ]:
        time = rng.exponential(1 / hazard)
        frame = pd.DataFrame({name: column, "t": np.minimum(time, followed), "e": time < followed})
        assert list(read_cohort(frame.assign(t=np.ceil(12 * frame.t)), time="t", event="e").X) == [
            name
        ]


def test_integer_ages_as_entry_and_exit():
    with pytest.raises(ValueError, match="'age' comes before 'days'"):
        read_export(PEOPLE.assign(days=PEOPLE.age + PEOPLE.days // 365))


@pytest.mark.parametrize("per_year", [12, 365.25])
def test_start_unit_mismatch(per_year):
    frame = PEOPLE.assign(days=per_year * (PEOPLE.age + PEOPLE.days / 365))
    with pytest.raises(ValueError, match="'age' seems to be in a larger unit than 'days'"):
        read_export(frame, start="age")


@pytest.mark.parametrize(("name", "per_year"), [("age", 1), ("x", 1), ("age", 12)])
def test_age_time_scale_requires_start(name, per_year):
    frame = PEOPLE.assign(days=per_year * (PEOPLE.age + PEOPLE.days / 365))
    frame = frame.rename(columns={"age": name})
    for options in ({}, {"groups": name}, {"features": "marker"}):
        with pytest.raises(ValueError, match=f"'{name}' comes before 'days'.*with start"):
            read_export(frame, **options)
    assert list(read_export(frame, drop=name).X) == ["marker"]
    if per_year == 1:
        cohort = read_export(frame, start=name, keep=name)
        np.testing.assert_allclose(cohort.y["time"], PEOPLE.days / 365)
        assert list(cohort.X) == [name, "marker"]


def make_recodings():
    state = (draw_uniform() * 12).astype(int)
    bands = pd.cut(PEOPLE.age, [0, 45, 60, 99], labels=["young", "middle", "old"])
    risk = PEOPLE.marker + PEOPLE.age / 20 + draw_uniform()
    decile = pd.qcut(risk, 10, labels=False)
    text = pd.cut(decile, [-1, 3, 6, 9], labels=["Low", "Medium", "High"])
    return {
        "age in days": ("groups", PEOPLE.age + 0.5, -365 * (PEOPLE.age + draw_uniform())),
        "finer labels": ("groups", state % 4, "S" + state.astype(str)),
        "finer codes": ("groups", state % 4, state),
        "coarser labels": ("groups", state, state % 4),
        "the amount behind bands": ("groups", bands, PEOPLE.age + draw_uniform()),
        "bands of an amount": ("groups", PEOPLE.age, bands),
        "a small group's dummy": ("groups", (state % 4).mask(state.index < 4, 9), state.index < 4),
        "a tick box": (
            "groups",
            state % 4,
            pd.Series("x", index=state.index).where(state % 4 == 0),
        ),
        "a copy with a slip": (
            "groups",
            state % 2,
            (state % 2).mask(state.index == 7, 1 - state % 2),
        ),
        "bands of the score": ("score", decile, text),
        "a cut-off": ("score", risk, risk > 3.5),
        "the score behind deciles": ("score", decile, risk),
        "another scale": ("score", risk, np.exp(risk).round(2)),
    }


@pytest.mark.parametrize("kind", make_recodings())
def test_recoded_column_excluded(kind):
    role, original, recoded = make_recodings()[kind]
    frame = PEOPLE.assign(a=original, b=recoded).sort_values("a")
    cohort = read_export(frame, **{role: "a"})
    assert cohort.roles["b"].startswith("left out: it restates")
    assert "marker" in cohort.X


def test_correlated_features_kept():
    """Neither a score's inputs nor a group's correlates are recodings."""
    X = pd.DataFrame({name: draw_uniform(seed) < 0.5 for seed, name in enumerate("abc")})
    X["height"] = draw_uniform(5) + 0.6 * (PEOPLE.sex == "M")
    points = (X.a * 1.1 + X.b * 0.9 + X.c * 0.7).to_numpy()
    assert screening.find_recoded_features(X, PEOPLE[["sex"]], points) == {}
    assert (
        screening.find_recoded_features(X, PEOPLE[["sex"]], (9 * X.a + draw_uniform(6)).to_numpy())
        == {}
    )


@pytest.mark.parametrize("outlier", [99999, -999])
def test_outlier_clipped_and_reported(outlier):
    frame = PEOPLE.assign(age=PEOPLE.age.mask(PEOPLE.index == 16, outlier))
    cohort = read_export(frame)
    others = PEOPLE.age.drop(16)
    assert cohort.X.age.tolist() == frame.age.clip(others.min(), others.max()).tolist()
    assert f"'age' has '{outlier}' in row 17" in get_cautions(cohort)
    assert read_export(frame, unbounded="age").X.age[16] == outlier
    assert "'age' has" in get_cautions(read_export(frame, score="age"))


def test_long_tail_and_rare_flag_unclipped():
    frame = PEOPLE.assign(
        cost=np.exp(np.linspace(0, 9, ROW_COUNT))[draw_uniform().argsort()], rare=PEOPLE.index == 3
    )
    cohort = read_export(frame)
    assert cohort.X.cost.tolist() == frame.cost.tolist()
    assert (cohort.X.rare.sum(), get_cautions(cohort)) == (1, "")


def test_skewed_column_outliers():
    """The maximum is an outlier only if it is a placeholder or very far out."""
    lab = pd.Series(np.exp(np.linspace(-2, 5, ROW_COUNT))[draw_uniform().argsort()]).round(2)
    for top, outlier in [(500, False), (999, True), (5000, True)]:
        cohort = read_export(PEOPLE.assign(lab=lab.mask(lab.index == 3, top)))
        assert (cohort.X.lab[3] != top) == bool(get_cautions(cohort)) == outlier


def test_na_group_label(tmp_path):
    region = pd.Series(np.where(draw_uniform() < 0.3, "NA", "EU"))
    frame = PEOPLE.assign(sex=region, age=PEOPLE.age.mask(PEOPLE.index == 0, "NA"))
    frame.to_csv(path := tmp_path / "people.csv", index=False)
    assert f"'NA' is read as missing for {(region == 'NA').sum()} row" in get_cautions(
        read_export(path)
    )
    cohort = read_export(path, labels="NA")
    assert cohort.groups.sex.tolist() == region.tolist()
    assert cohort.X.age.isna().sum() == 1
    children = (draw_uniform() * 15).astype(int).astype(str).replace("0", "None")
    assert "'None' is read as missing" in get_cautions(read_export(PEOPLE.assign(sex=children)))
    coded = read_export(PEOPLE.assign(sex=children), labels="None", categories="sex")
    assert coded.groups.sex.tolist() == children.tolist()


@pytest.mark.parametrize("form", ["({:.2f})", "{:.2f}-"])
def test_accounting_negative_numbers(form):
    written = PEOPLE.marker.map(lambda x: form.format(-x) if x < 0 else f"{x:.2f}")
    assert_cohort_equal(read_export(PEOPLE.assign(marker=written)))


def test_bracketed_missing_values():
    race = np.resize(
        ["white", "black", "[Not Available]", "[Not Evaluated]", "[Unknown]"], ROW_COUNT
    )
    groups = read_export(PEOPLE.assign(sex=race)).groups.sex
    assert (list(groups.cat.categories), groups.isna().sum()) == (["black", "white"], 180)


def test_duplicate_columns_merged(tmp_path):
    frame = pd.concat([PEOPLE, PEOPLE[["age", "days"]]], axis=1)
    frame.to_csv(path := tmp_path / "people.csv", index=False)
    assert_cohort_equal(read_export(path))
    assert_cohort_equal(read_export(pd.read_csv(path)))


def test_low_cardinality_id_column():
    """It is a categorical feature, not an identifier."""
    codes = (draw_uniform() ** 3 * 30).astype(int)
    ids = [f"{number:05d}" for number in range(ROW_COUNT)]
    cohort = read_export(PEOPLE.assign(PositionID=codes, EmpID=ids, NumberOfAddress=codes % 7))
    assert cohort.units is None
    assert (cohort.columns["identifier"], cohort.identifiers.tolist()) == ("EmpID", ids)
    assert (cohort.X.positionid.dtype, cohort.X.numberofaddress.dtype) == ("category", float)
    assert pickle.loads(pickle.dumps(cohort)).identifiers.tolist() == ids


def test_identifier_selection():
    """A person's identifier sets the units; a column of names is never an identifier."""
    pairs = np.arange(ROW_COUNT) // 2
    frame = PEOPLE.assign(
        record_id=range(ROW_COUNT), job_id=pairs % 99, name=[f"P{i}" for i in range(ROW_COUNT)]
    )
    assert read_export(frame).units is None
    assert read_export(frame.assign(patient_id=pairs)).units.tolist() == pairs.tolist()
    assert read_export(frame.assign(home=pairs), identifier="home").units.tolist() == pairs.tolist()
    assert read_export(frame.drop(columns=["record_id", "job_id"])).identifiers is None


def test_explicit_features():
    frame = PEOPLE.assign(
        odd=[[1]] * ROW_COUNT,
        lab=draw_uniform().mask(PEOPLE.index == 3, "<5"),
        other=draw_uniform(2),
    )
    cohort = read_export(frame, features=["Age", "marker"])
    assert_cohort_equal(cohort)
    assert cohort.kept == ("age", "marker")


def test_check_option(tmp_path, capsys):
    """It prints every column's role, and writes nothing."""
    PEOPLE.assign(id=range(ROW_COUNT), relapse=DIED).to_csv(
        path := tmp_path / "people.csv", index=False
    )
    command = ["audit", str(path), "--time", "days", "--event", "event", "--group", "sex"]
    assert main([*command, "--check", "--out", str(tmp_path / "report")]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    for line in [
        "'sex': group: categories 'F', 'M'",
        "'age': feature: numbers from 30 to 79",
        "'days': time",
        "'id': identifier",
        "'relapse': left out: recorded after follow-up began",
        "name it with --keep",
    ]:
        assert line in printed
    assert list(tmp_path.iterdir()) == [path]
    assert main(command) == 2
    assert "Give --out" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_text(tmp_path, monkeypatch, suffix):
    PEOPLE.to_csv(path := tmp_path / f"people.csv.{suffix}", index=False)
    assert_cohort_equal(read_export(path))
    monkeypatch.setattr(table, "MAX_MEGABYTES", 0.004)
    with pytest.raises(ValueError, match="unpacks to over"):
        read_export(path)


def test_multi_file_archive_rejected(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "people.zip", "w") as archive:
        for name in ("a.csv", "b.csv"):
            archive.writestr(name, PEOPLE.to_csv())
    with pytest.raises(ValueError, match="holds 2 files"):
        read_export(path)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "dta", "sav", "sas7bdat", "xpt"])
def test_corrupt_file_rejected(tmp_path, suffix):
    (path := tmp_path / f"people.{suffix}").write_text(PEOPLE.to_csv())
    with pytest.raises(ValueError, match=f"people.{suffix} is damaged"):
        read_export(path)


@pytest.mark.parametrize("suffix", ["dta", "sav"])
@pytest.mark.parametrize("unknown", ["Unknown", "Refused"])
def test_stata_and_spss_value_labels(tmp_path, suffix, unknown):
    frame = PEOPLE.assign(sex=PEOPLE.sex.map({"F": 1, "M": 2}), event=PEOPLE.event + 1)
    frame.loc[0, "age"] = 999
    labels = {"sex": {1: "F", 2: "M"}, "event": {1: "Alive", 2: "Dead"}, "age": {999: unknown}}
    path = tmp_path / f"people.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_value_labels=labels)
    cohort = read_export(path, event_value="Dead")
    assert cohort.groups.sex.tolist() == PEOPLE.sex.tolist()
    assert np.isnan(cohort.X.age[0])
    assert_cohort_equal(cohort.take(np.arange(1, ROW_COUNT)), PEOPLE[1:])


@pytest.mark.parametrize(("suffix", "writer"), [("xpt", "xport"), ("sas7bdat", "sas7bdat")])
def test_sas_dates(tmp_path, suffix, writer):
    write = getattr(pyreadstat, f"write_{writer}", None)
    if write is None:
        pytest.skip("this pyreadstat reads sas7bdat files, but cannot write one")
    began = pd.Timestamp("1958-03-01").as_unit("ns")
    frame = PEOPLE.assign(began=began, days=began + pd.to_timedelta(PEOPLE.days, unit="D"))
    write(frame, str(path := tmp_path / f"people.{suffix}"))
    cohort = read_export(path, start="began")
    assert cohort.y.tolist() == read_export(PEOPLE).y.tolist()
    np.testing.assert_allclose(cohort.X, PEOPLE[BASELINE_FEATURES])


def test_parquet_directory(tmp_path):
    PEOPLE.to_parquet(tmp_path / "people", partition_cols=["sex"], index=False)
    cohort = read_export(tmp_path / "people")
    ordered = PEOPLE.sort_values("sex", kind="stable")
    assert_cohort_equal(cohort, ordered)
    assert cohort.groups.sex.tolist() == ordered.sex.tolist()


def test_description_rows_above_header(tmp_path):
    above = "#Sex,Age,Marker,Survival (Days),Status\n#a,b,c,d,e\n#1,1,1,1,1\n"
    (path := tmp_path / "people.csv").write_text(above + PEOPLE.to_csv(index=False))
    with pytest.raises(ValueError, match="header is row 4, which calls them 'days' and 'event'"):
        read_export(path, time="Survival (Days)", event="Status")
    assert_cohort_equal(read_export(path))


@pytest.mark.parametrize("form", ["%d%b%Y:%H:%M:%S", "%d%b%y:%H:%M", "%d-%b-%y", "%m/%d/%y"])
def test_sas_datetimes_and_two_digit_years(form):
    began = pd.Timestamp("1966-01-20 09:30") + pd.to_timedelta(np.arange(ROW_COUNT) * 15, unit="D")
    ended = began + pd.to_timedelta(PEOPLE.days.to_numpy(), unit="D")
    frame = PEOPLE.assign(began=began.strftime(form).str.upper(), days=ended.strftime(form))
    assert_cohort_equal(read_export(frame, start="began"))
