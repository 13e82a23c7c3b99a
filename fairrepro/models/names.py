"""The models' labels in the book's and the audit's tables."""

COX = "CoxPH"
FAIR = "FairIndvCox"
SUMMED = "FairIndvCox (summed)"
LIPSCHITZ = "LipschitzCox"
CELLS = "CellCox"
