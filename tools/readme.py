"""The README's headline table, figure and marked numbers, made from the reference results."""

import json
import re
from pathlib import Path

import pandas as pd

from fairrepro import paper, plots, validation
from fairrepro.book import prose
from fairrepro.data.datasets import DATASETS
from fairrepro.tables import percent
from tools import BuildError

_BLOCK = re.compile(r"(?<=<!-- headline -->\n).*?(?=<!-- /headline -->)", re.DOTALL)


def update_readme(readme: Path, reference: Path) -> None:
    """Rewrite the README's table and numbers, and draw ``headline.png`` beside the results."""
    rows = pd.read_csv(reference / "results.csv")
    real_datasets = [name for name, dataset in DATASETS.items() if not dataset.is_simulated]
    rows = rows[rows["dataset"].isin(real_datasets) & rows["model"].isin(list(paper.rivals()))]
    text = _BLOCK.sub(
        lambda _: _format_markdown(_build_headline(rows)), readme.read_text(encoding="utf-8")
    )
    quoted = json.loads((reference / "numbers.json").read_text(encoding="utf-8"))
    numbers = {
        f"{chapter}_{name}": number
        for chapter, chapter_numbers in quoted.items()
        for name, number in chapter_numbers.items()
    }
    if unknown := prose.find_number_names(text) - set(numbers):
        raise BuildError(f"The README marks {sorted(unknown)}, which no chapter quotes.")
    readme.write_text(prose.insert_numbers(text, numbers), encoding="utf-8", newline="\n")
    (reference / "headline.png").write_bytes(plots.png(plots.fairness_against_accuracy(rows)))


def _build_headline(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the Cox and fair models' FNDCG and C-index on each dataset, ours and the paper's."""
    table_rows = []
    for name, dataset_rows in rows.groupby("dataset", sort=False):
        ours = validation.means(dataset_rows)
        published = paper.TABLE2.loc[DATASETS[name].paper_name]
        for model in ("CoxPH", "FairIndvCox"):
            row = {"Dataset": DATASETS[name].title, "Model": model}
            for metric, title in (("fndcg", "FNDCG"), ("c_index", "C-index")):
                row[f"{title}, paper"] = percent(published[metric][model])
                row[f"{title}, ours"] = percent(ours[metric][model])
                if metric == "fndcg":
                    row["Chance"] = percent(ours["chance"][model])
            table_rows.append(row)
    return pd.DataFrame(table_rows)


def _format_markdown(table: pd.DataFrame) -> str:
    rule = ["---"] * 2 + ["--:"] * (table.shape[1] - 2)
    return "".join(f"| {' | '.join(row)} |\n" for row in [table.columns, rule, *table.to_numpy()])
