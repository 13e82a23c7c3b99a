"""The house style, and the figures that several chapters draw. Each is a Matplotlib figure."""

from fairrepro.plots.groups import dots, rates_by_group
from fairrepro.plots.results import dataset_panels, fairness_against_accuracy, sweep
from fairrepro.plots.style import GREY, PALETTE, legend_below, look, panels, png, styled, use_style

__all__ = [
    "GREY",
    "PALETTE",
    "dataset_panels",
    "dots",
    "fairness_against_accuracy",
    "legend_below",
    "look",
    "panels",
    "png",
    "rates_by_group",
    "styled",
    "sweep",
    "use_style",
]
