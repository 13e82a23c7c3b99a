"""numba's cache of the kernels is used, and is never stale."""

import ast
from pathlib import Path

from package_copy import copy_package, run_python

import fairrepro

SCRIPT = """
import numpy as np
from fairrepro.utils.linalg import multiply_rows
print(multiply_rows(np.ones((1, 1)), np.ones((1, 1))).item(), len(multiply_rows.stats.cache_hits))
"""


def test_kernels_use_only_their_own_module():
    """numba would not see an edit to an imported function or constant."""
    kernel_count = 0
    for path in Path(fairrepro.__file__).parent.rglob("*.py"):
        statements = ast.parse(path.read_text(encoding="utf-8")).body
        imported = {
            alias.asname or alias.name
            for node in statements
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fairrepro")
            for alias in node.names
        }
        for node in statements:
            if "compile_" in " ".join(map(ast.unparse, getattr(node, "decorator_list", []))):
                kernel_count += 1
                body = ast.walk(ast.Module(node.body, []))
                used = {name.id for name in body if isinstance(name, ast.Name)}
                assert not used & imported, f"{path.name}: {node.name}"
    assert kernel_count > 20


def test_cache_hit_and_invalidation(tmp_path):
    package = copy_package(tmp_path)
    assert run_python(package, SCRIPT) == ["1.0", "0"]
    assert run_python(package, SCRIPT) == ["1.0", "1"]
    module = package / "utils" / "linalg.py"
    module.write_text(module.read_text().replace("return product", "return 2 * product"))
    assert run_python(package, SCRIPT) == ["2.0", "0"]


def test_no_writable_directory(tmp_path):
    package = copy_package(tmp_path)
    for directory in list(package.glob("**/")):
        (directory / "__pycache__").touch()  # a file with that name stops even root
    unwritable = str(package / "__pycache__" / "home")
    environment = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], unwritable)
    assert run_python(package, SCRIPT, **environment) == ["1.0", "0"]
