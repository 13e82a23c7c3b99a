"""The arguments of ``fairrepro audit``. Importing this loads nothing heavy."""

import argparse
import re
import shlex
import sys
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

READING = (
    *("time", "event", "event_value", "competing", "censored", "start", "event_time"),
    *("follow_up_end", "drop_rows", "identifier", "score", "groups", "features", "drop", "keep"),
    *("categories", "unbounded", "labels", "dates", "decimal", "sheet", "separator", "encoding"),
)
MEASURING = (
    *("horizon", "selection_rate", "threshold", "reference", "alternatives"),
    *("k", "folds", "seed", "epochs"),
)
FLAGS = {name: f"--{name.replace('_', '-')}" for name in (*READING, *MEASURING, "score_kind")} | {
    "groups": "--group",
    "categories": "--category",
    "features": "--feature",
    "labels": "--label",
    "identifier": "--id",
    "alternatives": "--no-alternatives",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    formats = "CSV or TSV (compressed or not), Excel, Parquet, Stata, SAS or SPSS"
    parser.add_argument("file", type=Path, metavar="FILE", help=formats)
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets report.html and its tables")
    parser.add_argument(
        "--check", action="store_true", help="print each column's role and why, and fit nothing"
    )

    def add(name: str, metavar: str | None, text: str, **options: Any) -> None:
        text += "; may be repeated" * (options.get("action") == "append")
        section.add_argument(
            FLAGS.get(name, f"--{name}"), dest=name, metavar=metavar, help=text, **options
        )

    section = parser.add_argument_group("columns")
    add("time", "COL", "follow-up time or, with --start, the date or day it ended", required=True)
    add("event", "COL", "who had the event: 0/1, true/false or yes/no", required=True)
    add("event_value", "V", "what means the event, in any other coding", action="append")
    add("competing", "V", "what means an event that rules this one out", action="append")
    add("censored", "V", "what means that follow-up simply ended", action="append")
    add("start", "COL", "the date or day on which follow-up began")
    add("event_time", "COL", "the events' times, where --time has only the others'")
    add("follow_up_end", "END", "a number, date or column, for the censored who have no time")
    add("identifier", "COL", "what identifies a person (default: told by its name)")
    add("score", "COL", "your own model's score (default: audit a Cox model)")
    kinds = ("log-hazard", "hazard", "probability", "higher-is-safer")
    add("score_kind", "KIND", f"what the score is: {', '.join(kinds)}", choices=kinds)
    add("groups", "COL", "a protected attribute, never a feature", action="append")
    add("features", "COL", "use these features and no others", action="append")
    add("drop", "COL", "leave a column out", action="append")
    add("keep", "COL", "use a column that would be left out by default", action="append")
    add("categories", "COL", "a column whose numbers are codes", action="append")

    section = parser.add_argument_group("measuring")
    add("similar", "COL", "define 'similar' by these features (default: all)", action="append")
    add("weight", "COL=W", "a feature's weight in 'similar'", action="append", type=_parse_weight)
    add("horizon", "T", "when group rates are taken (default: after 3/4 of events)", type=float)
    add("selection_rate", "SHARE", "who is flagged (default: the risk by the horizon)", type=float)
    add("threshold", "X", "flag scores at least this risky, in the score's own units", type=float)
    add("reference", "[COL=]V", "the group that others are compared with", action="append")
    section.add_argument(
        "--no-alternatives",
        dest="alternatives",
        action="store_false",
        default=None,
        help="fit no other model",
    )
    add("k", "N", "neighbours for each person (default: 10)", type=int)
    add("folds", "N", "cross-validation folds (default: 5)", type=int)
    add("seed", "N", "seeds the folds and the models (default: 0)", type=int)
    add("epochs", "N", "training epochs (default: 50)", type=int)

    section = parser.add_argument_group("where the file does not settle it")
    add("labels", "WORD", "a word such as NA that is a label, not missing", action="append")
    add("unbounded", "COL", "a feature whose far-out values are real", action="append")
    rows = ("negative", "incomplete")
    add("drop_rows", None, "drop such rows rather than stop", choices=rows, action="append")
    add("dates", None, "how to read 01/02/03", choices=("day-first", "month-first", "year-first"))
    add("decimal", None, "the decimal mark in 1,234 or 1.234", choices=("point", "comma"))
    add("sheet", "NAME", "the workbook's sheet")
    add("separator", "CHAR", "what separates cells; 'tab' for a tab")
    add("encoding", "NAME", "such as cp1250 (default: Unicode or Windows-1252)")


def run_audit(args: argparse.Namespace) -> None:
    """Read the file, audit it, write the report and print its summary."""
    if args.out is None and not args.check:
        raise ValueError("Give --out DIR for the report, or --check to see how the file is read.")
    try:
        _audit_file(args)
    except ValueError as error:
        raise ValueError(_translate_to_flags(str(error))) from error


def _translate_to_flags(message: str) -> str:
    """Spell as flags the Python arguments that a message names, at its start or after a verb."""
    names = "|".join(FLAGS)
    where = rf"(?:^|(?<=\bwith )|(?<=\bgive ))({names})\b|\b(\w+_(?:value|kind))\b"
    return re.sub(where, lambda match: FLAGS.get(match[0], match[0]), message)


def _audit_file(args: argparse.Namespace) -> None:
    from fairrepro.auditing.reading.reader import read_cohort

    def given(names: tuple[str, ...]) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(args, name)) is not None}

    cohort = read_cohort(args.file, **given(READING))
    cohort = replace(cohort, notes=tuple(map(_translate_to_flags, cohort.notes)))
    read = f"Read {len(cohort):,} people from {cohort.name}."
    if args.check:
        roles = [f"{name!r}: {role}" for name, role in cohort.roles.items()]
        notes = [note for note in cohort.notes if not note.startswith("Left out")]
        if cohort.unexplained:
            notes.append("Name each unexplained value with --competing or with --censored.")
        _print_wrapped(read, "", *roles, "", *notes, file=sys.stdout)
        return
    _print_wrapped(read, *cohort.notes, file=sys.stderr)

    from fairrepro.auditing import saving
    from fairrepro.auditing.audit import audit, similar_by

    saving.check_output_directory(args.out, source=args.file)
    similarity = similar_by(cohort, args.similar or (), dict(args.weight or ()))
    result = audit(cohort, args.score_kind, similarity, **given(MEASURING))
    page = result.save(args.out, command=shlex.join(["fairrepro", *args.arguments]))
    _print_wrapped("", *result.summary, "", file=sys.stdout)
    print(f"Open {page.absolute().as_uri()}")


def _parse_weight(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        return name or text, float(number if name else "")
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected COL=NUMBER, not {text!r}") from None


def _print_wrapped(*sentences: str, file: Any) -> None:
    for sentence in sentences:
        text = textwrap.fill(sentence, 100, subsequent_indent="  ")
        encoding = file.encoding or "utf-8"
        print(text.encode(encoding, errors="replace").decode(encoding), file=file)
