"""The parts of a report, other than tables. Whatever a user's names put in them stays text."""

from dataclasses import dataclass
from html import escape
from itertools import cycle

import pandas as pd

from fairrepro.auditing.text import format_per_100
from fairrepro.tables.format import percent

BLUE = "#0072B2"
ORANGE = "#E69F00"


class Prose:
    """Plain sentences: ``paragraphs``, a ``list``, a ``heading``, a ``lead`` or a ``caution``."""

    def __init__(self, *sentences: str, form: str = "paragraphs") -> None:
        self.sentences = sentences
        self.form = form

    def _repr_html_(self) -> str:
        tag = {"list": "li", "heading": "h3"}.get(self.form, "p")
        html = "".join(f'<{tag} class="{self.form}">{escape(s)}</{tag}>' for s in self.sentences)
        return f"<ul>{html}</ul>" if html and tag == "li" else html


@dataclass
class Bars:
    """Labelled shares, in pairs, as bars out of 100."""

    shares: dict[str, float]

    def _repr_html_(self) -> str:
        bars = [
            f"<div>{escape(label)}: <b>{format_per_100(share)}</b></div>"
            '<svg width="100%" height="20" style="display: block">'
            '<rect width="100%" height="12" fill="#8883"/>'
            f'<rect width="{max(share, 0):.1%}" height="12" fill="{colour}"/></svg>'
            for (label, share), colour in zip(self.shares.items(), cycle([ORANGE, BLUE]))
        ]
        return f'<figure class="bars">{"".join(bars)}</figure>' if bars else ""


@dataclass
class CalibrationPlot:
    """Observed against predicted risk, from a table of ``group_calibration``."""

    table: pd.DataFrame
    caption: str

    def _repr_html_(self) -> str:
        table = self.table.dropna()
        highest = table[["predicted", "observed_high"]].to_numpy().max(initial=0)
        top = next(top for top in (0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 1) if top >= highest)
        marks = ['<path d="M0 -200V0H200M0 0L200 -200" fill="none" stroke="#888"/>']
        for at in (0, 100, 200):
            label = percent(top * at / 200, 0)
            marks.append(f'<text x="{at}" y="14">{label}</text>')
            marks.append(f'<text x="-14" y="{4 - at}">{label}</text>')
        for row in (table * 200 / top).itertuples():
            line = f"M{row.predicted:.1f} -{row.observed_low:.1f}V-{row.observed_high:.1f}"
            marks.append(f'<path d="{line}" stroke="{BLUE}"/>')
            centre = f'cx="{row.predicted:.1f}" cy="-{row.observed:.1f}"'
            marks.append(f'<circle {centre} r="3" fill="{BLUE}"/>')
        return (
            '<figure><svg viewBox="-44 -210 258 246" width="340" style="max-width: 100%" '
            'role="img" aria-label="Calibration plot" font-size="10" text-anchor="middle" '
            f'fill="currentColor">{"".join(marks)}'
            '<text x="100" y="30">Predicted, in 100</text>'
            '<text transform="rotate(-90)" x="100" y="-32">Observed, in 100</text></svg>'
            f"<figcaption>{escape(self.caption)}</figcaption></figure>"
        )
