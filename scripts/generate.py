"""Writes the files that are derived from the source: `python -m scripts.generate`.

Each `scripts/generate_*.py` has a `files()` that returns its files' text by path.
"""

from __future__ import annotations

import importlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def generated_files() -> dict[str, str]:
    files: dict[str, str] = {}
    for script in sorted((ROOT / "scripts").glob("generate_*.py")):
        files |= importlib.import_module(f"scripts.{script.stem}").files()
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        (ROOT / path).write_text(text, encoding="utf-8")
