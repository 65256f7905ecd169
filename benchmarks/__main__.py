"""Runs every benchmark, or those named: `python -m benchmarks [NAME...]`."""

import compileall
import subprocess
import sys
from pathlib import Path

MODULES = {
    "render": "render_speed",
    "release": "release_speed",
    "validate": "validate_speed",
    "base": "base_speed",
    "scale": "cluster_scale",
    "import": "import_scale",
    "report": "report_scale",
}

if unknown := set(sys.argv[1:]) - set(MODULES):
    sys.exit(f"No benchmark {', '.join(unknown)} in {Path(__file__).parent}: {', '.join(MODULES)}.")
# As pip does on installing, whatever PYTHONDONTWRITEBYTECODE says.
compileall.compile_dir(Path(__file__).parents[1] / "generator", quiet=1)
for name in sys.argv[1:] or MODULES:
    print(f"\n## {name}\n", flush=True)
    # A process for each, since a child's peak memory starts from its parent's.
    code = f"from benchmarks.{MODULES[name]} import main; main()"
    subprocess.run([sys.executable, "-c", code], check=True)
