"""Survival models as scikit-learn estimators. Each predicts a log-hazard: higher is riskier."""

from fairrepro.models.cells import CellCox
from fairrepro.models.cox import FDCPH, CoxPH, DeepSurv, FairIndvCox, LipschitzCox, TorchCox
from fairrepro.models.curves import Curves, breslow
from fairrepro.models.forest import RandomSurvivalForest
from fairrepro.models.network import fit_many

__all__ = [
    "FDCPH",
    "CellCox",
    "CoxPH",
    "Curves",
    "DeepSurv",
    "FairIndvCox",
    "LipschitzCox",
    "RandomSurvivalForest",
    "TorchCox",
    "breslow",
    "fit_many",
]
