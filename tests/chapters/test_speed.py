from io import BytesIO

import pandas as pd

from fairrepro.book.chapters import shipped
from fairrepro.book.notebook import Notebook

COLUMNS = ["case", "variant", "rows", "seconds", "peak_mb", "answer"]
PEERS = [
    ("concordance", "fairrepro", 563_000, 5.01, 1, 0.5),
    ("concordance", "lifelines", 563_000, 100, 1, 0.5),
    ("fndcg-small", "fairrepro", 10_000, 5, 1, 0.5),
    ("fndcg-small", "dense NumPy", 10_000, 100, 1, 0.5),
    ("sweep", "fairrepro", 7_098, 1, 1, 0.5),
    ("sweep", "pycox", 7_098, 100, 1, 0.6),
    ("fit", "fairrepro", 7_098, 1, 1, 0.5),
    ("fit", "pycox", 99, 100, 1, 0.5),
]
COMMANDS = [
    ("audit", "fairrepro", 10_000, 8, 1, None),
    ("audit alone", "fairrepro", 10_000, 2, 1, None),
    ("audit", "0.1.0", 10_000, 12, 1, None),
]
EXPONENTS = {("Pool", "mixed"): 2, ("fndcg", "mixed"): 1, ("CoxPH.fit", "mixed"): 1.5}


def write_timings(path, rows):
    metadata = {"hardware": "Abacus", "date": "2000-01-01", "method": "Made up."}
    table = pd.DataFrame(rows, columns=COLUMNS).assign(added_mb=1, tolerance=0.01, **metadata)
    table.to_csv(path, index=False)


def test_custom_benchmark_results(tmp_path):
    write_timings(tmp_path / "peers.csv", PEERS)
    write_timings(tmp_path / "book.csv", COMMANDS)
    write_timings(tmp_path / "kkbox.csv", [("Predict", "fairrepro", 9, 1, 1, None)])
    scaling_rows = [
        (*call, rows, max(1, (rows / 10_000) ** exponent), 1, None)
        for call, exponent in (EXPONENTS | {("fndcg", "tied"): 1}).items()
        for rows in (100_000, 1_000, 10_000)
    ]
    write_timings(tmp_path / "scaling.csv", scaling_rows)
    notebook = Notebook(shipped("notebooks") / "speed.py")
    executed = notebook.execute(
        {"folder": str(tmp_path)}, tmp_path / "out.ipynb", checks_prose=False
    )
    files = {name: BytesIO(content) for name, content in executed.extract_files().items()}

    targets = pd.read_csv(files["targets.csv"])
    assert list(targets["Result"]) == ["missed", "met", "missed", "met", "answers differ"]
    assert list(targets["Ratio"]) == ["1.5×", "6.0×", "19.9×", "20.0×", "100.0×"]
    assert list(pd.read_csv(files["metrics.csv"])["Exponent"]) == [2, 1]
    assert list(pd.read_csv(files["models.csv"])["Exponent"]) == [1.5]
