"""An audit as files: its page and its tables."""

from importlib.resources import files
from pathlib import Path

import jinja2
import pandas as pd

from fairrepro.auditing.page import SECTIONS, Page
from fairrepro.auditing.tables import NAMES
from fairrepro.utils.files import encode_csv
from fairrepro.utils.output_directory import OutputDirectory

PAGE = "report.html"


def render_files(
    page: Page, name: str, tables: dict[str, pd.DataFrame], command: str
) -> dict[str, bytes]:
    """Return the contents of each file, by name, with the page last."""
    contents = {f"{table}.csv": encode_csv(frame) for table, frame in tables.items()}
    source = files("fairrepro.auditing").joinpath("report.html").read_text(encoding="utf-8")
    html = jinja2.Template(source, autoescape=True).render(
        name=name,
        command=command,
        files=list(contents),
        sections=[
            (key, title, [part._repr_html_() for part in page[key]])
            for key, title in SECTIONS.items()
        ],
    )
    return contents | {PAGE: html.encode(errors="replace")}


def get_output_directory(path: str | Path) -> OutputDirectory:
    """Return the report's directory. The user names it, so it may be a symbolic link."""
    return OutputDirectory(Path(path).expanduser().resolve(), "audit")


def check_output_directory(out: str | Path, *, source: str | Path) -> None:
    """Refuse a directory in which the report would overwrite a user's file, or its own input."""
    directory = get_output_directory(out)
    for name in directory.check_writable([PAGE, *(f"{table}.csv" for table in NAMES)]):
        if Path(source).expanduser().samefile(directory.path / name):
            raise FileExistsError(
                f"The report would overwrite its input, {source}. Write to another directory."
            )
