"""A copy of the package that a test can edit, and import in another process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import fairrepro


def copy_package(parent):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(fairrepro.__file__).parent, parent / "fairrepro", ignore=ignore)


def run_python(package, script, **environment):
    """Run ``script`` against the copy ``package``, and return the words that it prints."""
    command = [sys.executable, "-c", script]
    process = subprocess.run(
        command, cwd=package.parent, env=os.environ | environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.split()
