import pandas as pd

from fairrepro.metrics import group_rates
from fairrepro.tables.groups import group_table


def test_group_table_formatting():
    """The table shows counts, undefined rates and escaped labels."""
    rates = group_rates([1, 1, 0], [0, 1, 1], sensitive_features=["<b>", "<b>", None])
    table = group_table(rates, "Rates", ["fpr"])
    expected = pd.DataFrame({"People": [2, 1], "FPR": ["undefined", "100.0"]}, ["<b>", "(missing)"])
    assert table.frame.to_dict() == expected.to_dict()
    assert "<b>" not in table._repr_html_()
