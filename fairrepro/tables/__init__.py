"""Tables for pages, spreadsheets and papers, and the formats of their numbers."""

from fairrepro.tables.format import HEADINGS, headings, interval, listing, percent, plus_minus
from fairrepro.tables.groups import gaps_table, group_table
from fairrepro.tables.results import by_dataset, differences, scores
from fairrepro.tables.table import Table

__all__ = [
    "HEADINGS",
    "Table",
    "by_dataset",
    "differences",
    "gaps_table",
    "group_table",
    "headings",
    "interval",
    "listing",
    "percent",
    "plus_minus",
    "scores",
]
