import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tools import BuildError
from tools.readme import update_readme

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_numbers_match_reference(tmp_path):
    rows = pd.read_csv(shutil.copy(ROOT / "book/reference/results.csv", tmp_path))
    shutil.copy(ROOT / "book/reference/numbers.json", tmp_path)
    readme = Path(shutil.copy(ROOT / "README.md", tmp_path))
    update_readme(readme, tmp_path)
    assert readme.read_text(encoding="utf-8") == README
    mean = rows.query("dataset == 'support' and model == 'CoxPH'").fndcg.mean()
    assert f"| SUPPORT | CoxPH | 55.8 | {100 * mean:.1f} |" in README
    assert (tmp_path / "headline.png").exists()


def test_marked_number_lookup(tmp_path):
    shutil.copy(ROOT / "book/reference/results.csv", tmp_path)
    (tmp_path / "numbers.json").write_text('{"grid_search": {"gain": "2.5"}}')
    (readme := tmp_path / "README.md").write_text('<span title="grid_search_gain">?</span>')
    update_readme(readme, tmp_path)
    assert readme.read_text() == '<span title="grid_search_gain">2.5</span>'
    readme.write_text('<span title="gain">?</span>')
    with pytest.raises(BuildError, match="no chapter quotes"):
        update_readme(readme, tmp_path)


def test_links_and_example(capsys):
    for target in re.findall(r"\]\((?!http)([^)#]+)", README):
        assert (ROOT / target).exists(), target
    exec(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1], {})
    assert "neighbour_gap" in capsys.readouterr().out
