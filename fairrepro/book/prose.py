"""The numbers in a notebook's prose, each marked as ``<span title="NAME">61.2</span>``.

A notebook's source holds the reference run's numbers, so that it is readable in Jupyter. A build at
the default parameters inserts its own, from the notebook's call to ``book.quote``.
"""

import re
from collections.abc import Iterable, Mapping
from html import escape

_NUMBER = re.compile(r'<span title="(\w+)">([^<]*)</span>')


def find_number_names(text: str) -> set[str]:
    """Return the names of the marked numbers in ``text``."""
    return {name for name, _ in _NUMBER.findall(text)}


def insert_numbers(text: str, numbers: Mapping[str, str]) -> str:
    """Return ``text`` with each marked number replaced by its value in ``numbers``."""
    return _NUMBER.sub(lambda m: f'<span title="{m[1]}">{escape(numbers[m[1]])}</span>', text)


def render_numbers(text: str, numbers: Mapping[str, str] | None) -> str:
    """Return ``text`` without the markup around its numbers, and with any new ``numbers``."""
    return _NUMBER.sub(r"\2", insert_numbers(text, numbers) if numbers else text)


def format_disagreements(statements: Iterable[str]) -> str:
    """Return the Markdown warning for a page whose run does not support ``statements``."""
    lines = (" ".join(statement.split()) for statement in statements)
    return (
        "**This run disagrees with the text.** The text describes the reference run, while the "
        "tables, figures and verdicts follow this one, which does not support that:\n"
        + "".join("\n- " + re.sub(r"([\\`*_\[\]<>$])", r"\\\1", line) for line in lines)
    )
