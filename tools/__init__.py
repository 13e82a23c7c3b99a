"""Builds the book. Not part of the installed package."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


class BuildError(Exception):
    """A failure of the build that its message explains."""
