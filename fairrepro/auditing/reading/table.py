"""Find the table in a file of any supported kind, without yet reading its cells."""

import bz2
import csv
import gzip
import io
import lzma
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import pandas as pd
import pyarrow as pa
import pyreadstat
from pyarrow import dataset
from python_calamine import CalamineError, CalamineWorkbook

MAX_ROWS = 500_000
MAX_COLUMNS = 1_000
MAX_CELLS = 20_000_000
MAX_MEGABYTES = 200
MAX_WORKBOOK_MEGABYTES = 25
TOP_ROWS = 100
"""How far down the header may be."""

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
STATISTICAL: dict[str, Callable[..., Any]] = {
    ".dta": partial(pyreadstat.read_dta, apply_value_formats=True, formats_as_category=False),
    ".sav": partial(pyreadstat.read_sav, apply_value_formats=True, formats_as_category=False),
    ".zsav": partial(pyreadstat.read_sav, apply_value_formats=True, formats_as_category=False),
    ".sas7bdat": partial(pyreadstat.read_sas7bdat, formats_as_category=False),
    ".xpt": pyreadstat.read_xport,
}
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
DAMAGED = (
    *(pa.ArrowException, CalamineError, pyreadstat.ReadstatError, pyreadstat.PyreadstatError),
    *(zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, OSError, RuntimeError),
)
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
TOTAL = re.compile(r"\s*((grand |sub-?)?totals?|sum|mean|median|average|count)\b", re.IGNORECASE)

Rows = list[list[Any]]


@dataclass
class Sheet:
    """Cells as the file holds them, under their headers and indexed by row number."""

    cells: pd.DataFrame
    separator: str | None = None
    notes: list[str] = field(default_factory=list)


def normalise_name(name: Any) -> str:
    """Return what two spellings of one column's name have in common."""
    text = unicodedata.normalize("NFKC", str(name)).strip().casefold()
    return re.sub(r"[\s_.-]+", "_", text)


def find_column(name: Any, columns: Iterable[Any], argument: str) -> Any:
    """Return the column that ``name`` means, whatever its letter case and spacing."""
    columns = list(columns)
    found = [column for column in columns if column == name]
    found = found or [
        column for column in columns if normalise_name(column) == normalise_name(name)
    ]
    if len(found) > 1:
        raise ValueError(f"{argument} names {name!r}, but {len(found)} columns are called that.")
    if not found:
        raise ValueError(f"{argument} names {name!r}, {_describe_missing_column(name, columns)}")
    return found[0]


def check_size(rows: int, columns: int) -> None:
    """Refuse a table past the stated limits."""
    for size, limit, what in [
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ]:
        if size > limit:
            raise ValueError(
                f"The table has more than {limit:,} {what}, which is the limit; "
                "take a random sample of the people, or only the columns you need."
            )


def read_sheet(
    source: str | Path | pd.DataFrame,
    required: dict[str, str],
    *,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Sheet:
    """Return the table whose header has the ``required`` columns, given by argument."""
    if isinstance(source, pd.DataFrame):
        return _read_frame(source)
    path = Path(source).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file at {str(path)!r}.")
    suffix = path.suffix.lower()
    size = path.stat().st_size
    limit = MAX_WORKBOOK_MEGABYTES if suffix in WORKBOOKS else MAX_MEGABYTES
    if size > limit * 1e6:
        raise ValueError(f"{path.name} is {size / 1e6:,.0f} MB, past the limit of {limit} MB.")
    if not size and path.is_file():
        raise ValueError(f"{path.name} is empty.")
    try:
        if suffix in PARQUET or path.is_dir():
            suffix = ".parquet"
            files = dataset.dataset(path, partitioning="hive")
            check_size(files.count_rows(), len(files.schema))
            return _read_frame(files.to_table().to_pandas())
        if suffix in STATISTICAL:
            return _read_statistical_file(path, encoding)
        if suffix in WORKBOOKS:
            return _read_workbook(path, required, sheet)
        return _read_text_file(path, required, separator, encoding)
    except PermissionError:
        raise
    except DAMAGED as error:
        raise ValueError(f"{path.name} is damaged, or is not a {suffix} file: {error}") from None
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"Cannot decode {path.name}; give its encoding. {error}") from None


def _read_frame(frame: pd.DataFrame) -> Sheet:
    check_size(*frame.shape)
    named = [name for name in frame.index.names if name and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    header = [str(name).strip() for name in frame.columns]
    return Sheet(frame.set_axis(header, axis=1).set_axis(range(1, len(frame) + 1)))


def _read_statistical_file(path: Path, encoding: str | None) -> Sheet:
    """Read Stata, SPSS or SAS, with value labels for codes. SAS keeps those in a second file."""
    read = partial(STATISTICAL[path.suffix.lower()], str(path), encoding=encoding)
    width = read(metadataonly=True)[1].number_columns
    catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    catalogue = next(filter(Path.is_file, catalogues), None)
    if catalogue and path.suffix.lower() == ".sas7bdat":
        read = partial(read, catalog_file=str(catalogue))
    return _read_frame(read(row_limit=min(MAX_ROWS, MAX_CELLS // max(width, 1)) + 1)[0])


def _read_workbook(path: Path, required: dict[str, str], sheet: str | None) -> Sheet:
    found = {}
    with CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        chosen = [
            name for name in names if sheet is None or normalise_name(name) == normalise_name(sheet)
        ]
        if not chosen:
            raise ValueError(f"sheet {sheet!r} is not in {path.name}, which has {names}.")
        tops = []
        for name in chosen:
            cells = book.get_sheet_by_name(name, load_merged_cells=False)
            top = cells.to_python(skip_empty_area=False, nrows=TOP_ROWS)
            tops += top
            if any(_count_required_columns(row, required) == len(required) for row in top):
                found[name] = cells
        if not found:
            raise _build_header_error(tops, required, "")
        if len(found) > 1:
            raise ValueError(f"Sheets {list(found)} all have those columns; choose with sheet.")
        ((name, cells),) = found.items()
        check_size(cells.height - 1, cells.width)
        table = _parse_rows(cells.to_python(skip_empty_area=False), required, "")
    if len(names) > 1:
        table.notes.insert(0, f"Read the sheet {name!r}.")
    return table


def _read_decompressed_bytes(path: Path) -> bytes:
    """Return a text file's bytes, unpacking no more than the limit."""
    most = int(MAX_MEGABYTES * 1e6)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX/", n)]
            if len(names) != 1:
                raise ValueError(f"{path.name} holds {len(names)} files; unpack the one to read.")
            raw = archive.open(names[0]).read(most + 1)
    else:
        with COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
            raw = file.read(most + 1)
    if len(raw) > most:
        raise ValueError(f"{path.name} unpacks to over {MAX_MEGABYTES} MB, which is the limit.")
    return raw


def _read_text_file(
    path: Path, required: dict[str, str], separator: str | None, encoding: str | None
) -> Sheet:
    raw = _read_decompressed_bytes(path)
    encoding = encoding or chardet.detect(
        raw, max_bytes=len(raw), include_encodings=ENCODINGS, prefer_superset=True
    ).get("encoding")
    if encoding is None:
        kinds = ", ".join([*WORKBOOKS, *PARQUET, *STATISTICAL, *COMPRESSED, ".zip"])
        raise ValueError(f"{path.name} is not text, and its name ends in none of {kinds}.")
    text = raw.decode(encoding).replace("\0", "").removeprefix("\ufeff")
    if separator is None:
        sample = "".join(islice(io.StringIO(text[:100_000], newline=None), 2 * TOP_ROWS))
        dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|"])
        separator = (dialect and dialect.delimiter) or ","
    separator = "\t" if separator in ("tab", r"\t") else separator
    if len(separator) != 1:
        raise ValueError(f"separator must be one character or 'tab', not {separator!r}.")
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows: Rows = []
    filled = 0
    try:
        for row in lines:
            if lines.line_num > len(rows) + 1:
                _check_quotes(row, rows, separator)
            rows.append(row)
            if any(row):
                filled += 1
                if filled % 1000 == 1:
                    check_size(filled - TOP_ROWS, len(row))
    except csv.Error as error:
        raise ValueError(f"Row {len(rows) + 1} may have an unclosed quote: {error}.") from None
    hint = f" Cells were split at {separator!r}; if that is wrong, give separator."
    table = _parse_rows(rows, required, hint)
    table.separator = separator
    if not raw.isascii() and not encoding.lower().startswith("utf"):
        table.notes.insert(0, f"Read as {encoding}; if letters look wrong, give the encoding.")
    return table


def _check_quotes(row: list[str], earlier: Rows, separator: str) -> None:
    """Refuse a cell that has swallowed whole rows, as one does after a stray quote."""
    width = max(map(len, earlier[:TOP_ROWS]), default=len(row))
    for cell in row:
        _, *later = cell.splitlines() or [""]
        if any(line.count(separator) >= max(width - 1, 2) for line in later):
            raise ValueError(f"Row {len(earlier) + 1} has an unclosed quote, before {cell[:20]!r}.")


def _parse_rows(rows: Rows, required: dict[str, str], hint: str) -> Sheet:
    top = rows[:TOP_ROWS]
    headers = [
        i for i, row in enumerate(top) if _count_required_columns(row, required) == len(required)
    ]
    if not headers:
        raise _build_header_error(top, required, hint)
    at = max(headers, key=lambda i: (sum(map(_is_filled, top[i])), not _has_hash_prefix(top[i])))
    _check_not_a_description(top, at, required)
    header = [" ".join(str(cell).split()) for cell in rows[at]]
    header[0] = header[0].removeprefix("# ")
    body = {
        number: row
        for number, row in enumerate(rows[at + 1 :], at + 2)
        if any(map(_is_filled, row)) and row != rows[at] and not _is_comment(row)
    }
    notes = [f"The header is row {at + 1}; the rows above it were skipped."] if at else []
    while body and _is_total(body):
        notes.append(f"Row {body.popitem()[0]} was skipped: it is a total, not a person.")
    if not body:
        raise ValueError(f"There are no rows below the header (row {at + 1}).")
    check_size(len(body), len(header))
    reach = max(i for i, name in enumerate(header) if _count_required_columns([name], required))
    width = _find_row_width(body, header, reach)
    padded = [row + [""] * (width - len(row)) if len(row) < width else row for row in body.values()]
    cells = pd.DataFrame(padded, index=list(body), dtype=object)
    return Sheet(cells.set_axis((header + [""] * width)[:width], axis=1), notes=notes)


def _has_hash_prefix(row: list[Any]) -> bool:
    return bool(row) and str(row[0]).startswith("#")


def _check_not_a_description(top: Rows, at: int, required: dict[str, str]) -> None:
    """Refuse names taken from the "#" rows that describe the columns, above the real header."""
    below = next((i for i in range(at, len(top)) if not _has_hash_prefix(top[i])), at)
    header = top[below]
    if below > at + 1 and len(header) == len(top[at]):
        keys = [normalise_name(str(cell).lstrip("# ")) for cell in top[at]]
        names = [
            header[i] for i, key in enumerate(keys) if key in map(normalise_name, required.values())
        ]
        if all(re.match(r"[^\W\d]", str(name)) for name in names):
            raise ValueError(
                f"Row {at + 1} only describes the columns. The header is row {below + 1}, which "
                f"calls them {' and '.join(map(repr, names))}; use the names in that row."
            )


def _find_row_width(body: dict[int, list[Any]], header: list[str], reach: int) -> int:
    """Return the rows' width, refusing a row whose cells may have slid under the wrong header.

    A row that stops short of the outcome, such as a footnote, is left to be dropped.
    """
    named = max(i for i, name in enumerate(header) if name) + 1
    widths = Counter(len(row) for row in body.values() if len(row) >= named)
    width = max(widths, key=lambda w: (widths[w], w == len(header)), default=len(header))
    for number, row in body.items():
        if reach < len(row) != width or any(map(_is_filled, row[len(header) :])):
            raise ValueError(
                f"Row {number} has {len(row)} cells, but the header has {len(header)}; "
                "a separator is missing, or a value holds one and needs quotes."
            )
    return width


def _is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _is_comment(row: list[Any]) -> bool:
    return str(row[0]).startswith(("# ", "```")) and not any(map(_is_filled, row[1:]))


def _is_total(body: dict[int, list[Any]]) -> bool:
    """Say whether the last row opens with a word such as "Total" that no other row has there."""
    last = body[next(reversed(body))]
    at = next(i for i, cell in enumerate(last) if _is_filled(cell))
    return bool(TOTAL.fullmatch(str(last[at]).rstrip(": "))) and (
        sum(row[at : at + 1] == [last[at]] for row in body.values()) == 1
    )


def _count_required_columns(row: Sequence[Any], required: dict[str, str]) -> int:
    keys = {normalise_name(str(cell).removeprefix("# ")) for cell in row[: MAX_COLUMNS + 1]}
    return sum(normalise_name(name) in keys for name in required.values())


def _build_header_error(top: Rows, required: dict[str, str], hint: str) -> ValueError:
    """Blame the column that the likeliest header lacks."""
    row = max(
        top,
        key=lambda row: (_count_required_columns(row, required), sum(map(_is_filled, row))),
        default=[],
    )
    role, name = next(
        pair for pair in required.items() if not _count_required_columns(row, dict([pair]))
    )
    columns = [str(cell).strip() for cell in row if _is_filled(cell)]
    return ValueError(
        f"{role} names {name!r}, {_describe_missing_column(name, columns)}{hint * (len(row) < 3)}"
    )


def _describe_missing_column(name: Any, columns: list[Any]) -> str:
    shown = ", ".join(repr(str(column)[:40]) for column in columns[:30])
    close = get_close_matches(str(name), [str(column) for column in columns], n=1)
    return (
        f"which is not among the columns: {shown or 'there are none'}{', …' * (len(columns) > 30)}."
        + (f" Did you mean {close[0]!r}?" if close else "")
    )
