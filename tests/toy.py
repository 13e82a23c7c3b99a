"""Notebooks that start in a second, since they import nothing of the package."""

HEADER = """\
# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---
"""
BOOK = """\
import os
from IPython.display import display

checks_prose = "FAIRREPRO_DEFAULT_RUN" in os.environ

def display_output(data, **metadata):
    display(data, raw=True, metadata={"fairrepro": metadata})

def keep(text, name="folds"):
    display_output({"text/csv": text}, kind="rows", file=f"{name}.csv", caption="Rows.")

def quote(**numbers):
    display_output({"text/plain": ""}, kind="numbers", numbers=numbers)
"""


def write_notebook(directory, name, code="", *, text="First wording.", parameters="seed = 0"):
    """Write a notebook whose ``code`` has stand-ins for three functions of ``fairrepro.book``."""
    cells = [
        f"# %% [markdown]\n# # Toy\n#\n# {text}\n",
        f'# %% tags=["parameters"]\n{parameters}\n',
        f"# %%\n{BOOK}",
        f"# %%\n{code or 'pass'}\n",
    ]
    directory.mkdir(exist_ok=True)
    (path := directory / f"{name}.py").write_text("\n".join([HEADER, *cells]), encoding="utf-8")
    return path
