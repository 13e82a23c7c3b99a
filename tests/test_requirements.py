"""The declared ranges, the pins and the conda environment agree."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distributions, packages_distributions
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT = PYPROJECT["project"]
GROUPS = PYPROJECT["dependency-groups"]
PYTHON = (ROOT / ".python-version").read_text().strip()
CONDA_NAMES = {"matplotlib-base": "matplotlib", "pytorch-cpu": "torch"}


def parse_ranges(lines):
    requirements = [Requirement(line) for line in lines if not line.startswith(("#", "-"))]
    return {canonicalize_name(item.name): item.specifier for item in requirements}


PINS = {
    name: next(iter(specifier)).version
    for name, specifier in parse_ranges(
        (ROOT / "tools/constraints.txt").read_text().splitlines()
    ).items()
}


def test_floors_declared():
    declared = parse_ranges(PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dask"])
    for name, specifier in declared.items():
        assert str(specifier).startswith(">="), name


def test_pins_within_ranges():
    for lines in (
        PROJECT["dependencies"],
        PROJECT["optional-dependencies"]["dask"],
        *GROUPS.values(),
    ):
        for name, specifier in parse_ranges(lines).items():
            assert PINS[name] in specifier, name


def test_pins_accept_python():
    oldest = f"{PYTHON}.0"
    pinned = [
        item for item in distributions() if PINS.get(canonicalize_name(item.name)) == item.version
    ]
    needs = {item.name: item.metadata.get("Requires-Python", "") for item in pinned}
    assert {name: need for name, need in needs.items() if oldest not in SpecifierSet(need)} == {}


def test_conda_ranges():
    *conda, pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    listed = parse_ranges(
        [line for line in conda if line not in (f"python={PYTHON}", "pip")] + pip["pip"]
    )
    listed = {CONDA_NAMES.get(name, name): specifier for name, specifier in listed.items()}
    declared = parse_ranges(PROJECT["dependencies"] + GROUPS["book"])
    readers = ("chardet", "clevercsv", "pyreadstat", "python-calamine")
    for left_to_pip in ("cmaes", "fairlearn", "scikit-learn", "scikit-survival", *readers):
        del declared[left_to_pip]
    assert listed == declared


def test_requires_python():
    major, minor = map(int, PYTHON.split("."))
    candidates = [f"{major}.{minor + step}.0" for step in (-1, 0, 1)]
    assert list(SpecifierSet(PROJECT["requires-python"]).filter(candidates)) == [f"{PYTHON}.0"]


def test_every_import_is_declared():
    imported = set()
    for path in [*ROOT.glob("fairrepro/**/*.py"), *ROOT.glob("notebooks/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    imported -= {"fairrepro", "SurvSet", *sys.stdlib_module_names}  # one chapter asks for SurvSet
    providers = packages_distributions()
    required = {canonicalize_name(providers.get(name, [name])[0]) for name in imported}
    declared = parse_ranges(PROJECT["dependencies"] + PROJECT["optional-dependencies"]["kkbox"])
    assert required - set(declared) == set()


def test_nox_explains_a_missing_interpreter(tmp_path):
    for name in ("noxfile.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".python-version").write_text("3.99\n")
    environment = os.environ | {"PIP_NO_INDEX": "1"}
    command = [sys.executable, "-m", "nox"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert "uv python install 3.99" in result.stderr
    assert not (tmp_path / ".nox").exists()
