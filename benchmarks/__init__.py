"""The benchmark whose recorded results the book's speed chapter shows. It needs Linux."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
