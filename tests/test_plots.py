import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from fairrepro import plots


def test_custom_models_distinct_colours():
    names = ["CoxPH", "FairIndvCox", "Boosting", "My network", "My SVM"]
    index = pd.MultiIndex.from_product([names, [0], range(3)], names=["model", "repeat", "fold"])
    scores = np.random.default_rng(0).random((len(index), 3))
    rows = pd.DataFrame(scores, index, ["fndcg", "c_index", "chance"]).reset_index()
    (axes,) = plots.fairness_against_accuracy(rows.assign(dataset="mine")).axes
    assert len({to_hex(bars.lines[0].get_color()) for bars in axes.containers}) == len(names)


def test_sweep_legend_label():
    index = pd.MultiIndex.from_product([[10, 1], [0], range(3)], names=["weight", "repeat", "fold"])
    rows = pd.DataFrame({"c_index": np.arange(6) / 10}, index).reset_index()
    rows = rows.assign(dataset="mine", model=rows["weight"].map("Mine {}".format))
    for name, expected in (None, "Mine 1 to Mine 10"), ("Mine", "Mine"):
        (legend,) = plots.sweep(rows, "weight", "Weight", ["c_index"], name=name).legends
        assert [text.get_text() for text in legend.get_texts()] == [expected]
