"""Imports run down the layers, never up."""

import ast
from pathlib import Path

import fairrepro

LAYERS = [
    "__main__",
    "cli",
    "book",
    "auditing",
    "paper",
    "plots",
    "tables",
    "validation",
    "losses",
    "models",
    "metrics",
    "data",
    "utils",
]
PACKAGE = Path(fairrepro.__file__).parent


def find_imported_layers(path):
    """Yield the layer of each import from the package, at any depth in the file."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for parts in (name.split(".") for name in names):
            assert parts[0] not in ("tools", "benchmarks"), f"{path} needs the checkout"
            if parts[0] == "fairrepro" and len(parts) > 1 and parts[1] != "__version__":
                yield parts[1]


def test_import_direction():
    edges = {
        (path.relative_to(PACKAGE).with_suffix("").parts[0], target, path.name)
        for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}
        for target in find_imported_layers(path)
    }
    assert {layer for edge in edges for layer in edge[:2]} == set(LAYERS)
    assert [edge for edge in edges if LAYERS.index(edge[0]) > LAYERS.index(edge[1])] == []
