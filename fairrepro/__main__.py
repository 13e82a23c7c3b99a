"""``python -m fairrepro`` is the ``fairrepro`` command."""

import sys

from fairrepro.cli import run_process

if __name__ == "__main__":
    sys.exit(run_process())
