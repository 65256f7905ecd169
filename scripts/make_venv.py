"""Fills .venv with the dependencies in pyproject.toml: `make_venv.py [EXTRA...]`.

gpufleet itself is not installed, so that several checkouts can share one .venv.
"""

import hashlib
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main(extras: list[str]) -> int:
    try:
        import tomllib
    except ImportError:
        sys.exit("gpufleet needs Python 3.11 or newer. Name one: make PYTHON=python3.12")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = list(project["dependencies"])
    for extra in extras:
        wanted += project["optional-dependencies"][extra]
    constraints = ROOT / "constraints.txt"
    venv = (ROOT / ".venv").resolve()
    python = venv / "bin" / "python"

    # By content, not by date: a new checkout makes every file look newer than the stamp.
    stamp = venv / "-".join(["installed", *extras])
    digest = hashlib.sha256("\n".join(wanted).encode() + constraints.read_bytes()).hexdigest()
    if python.exists() and stamp.exists() and stamp.read_text() == digest:
        return 0

    print("Installing Python packages into .venv", flush=True)
    usable = python.exists() and python.with_name("pip").exists()
    status = 0 if usable else subprocess.call([sys.executable, "-m", "venv", venv])
    pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    status = status or subprocess.call([*pip, "--constraint", constraints, *wanted])
    if status == 0:
        stamp.write_text(digest)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
