"""Writes the files that are derived from the source: `python -m scripts.generate`.

Each `scripts/generate_*.py` has a `files()` that returns its files' text by path.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def generated_files() -> Iterator[tuple[str, str]]:
    """The strict schema comes first, since the others read it from the package."""
    scripts = sorted(path.stem for path in (ROOT / "scripts").glob("generate_*.py"))
    for script in dict.fromkeys(["generate_schema", *scripts]):
        yield from importlib.import_module(f"scripts.{script}").files().items()


if __name__ == "__main__":
    for path, text in generated_files():
        (ROOT / path).write_text(text, encoding="utf-8")
