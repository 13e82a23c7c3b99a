"""The public API documents every parameter."""

import inspect
import re

import pytest

import fairrepro
from fairrepro import book, losses

SUBPACKAGES = ("metrics", "models", "paper", "plots", "tables", "validation")
MODULES = [fairrepro, book, *(getattr(fairrepro, name) for name in SUBPACKAGES)]
METHODS = {
    fairrepro.Audit: "save",
    fairrepro.Cohort: "take sample",
    fairrepro.metrics.Pool: "neighbours",
    fairrepro.models.CellCox: "apply predict_risk",
    fairrepro.models.CoxPH: "fit predict score survival_curves predict_survival_function",
    fairrepro.models.Curves: "cumulative_hazard from_survival",
    fairrepro.validation.Fold: "keeping",
}
NOT_CONSTRUCTED_BY_USERS = (fairrepro.Audit, fairrepro.DataUnavailable)


def list_public_callables():
    exports = [getattr(module, name) for module in MODULES for name in module.__all__]
    methods = [getattr(owner, name) for owner, names in METHODS.items() for name in names.split()]
    callables = filter(callable, [*exports, *methods, losses.cox, losses.soft_fndcg])
    return [item for item in dict.fromkeys(callables) if item not in NOT_CONSTRUCTED_BY_USERS]


def parse_parameter_names(docstring):
    """Return the names in the Parameters section that have a description."""
    section = re.search(
        r"^Parameters\n-+\n(.*?)(^\w+\n---|\Z)", docstring, re.DOTALL | re.MULTILINE
    )
    headings = re.findall(r"^(\S[^:\n]*).*\n +\S", section[1], re.MULTILINE) if section else []
    return set(re.findall(r"\w+", " ".join(headings)))


@pytest.mark.parametrize("item", list_public_callables(), ids=lambda item: item.__qualname__)
def test_parameters_documented(item):
    parameters = set(inspect.signature(item).parameters) - {"self"}
    assert parse_parameter_names(inspect.getdoc(item)) == parameters
