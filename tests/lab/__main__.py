"""Runs the lab's tests, each worker in namespaces of its own. Arguments go to pytest."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from gpufleet.catalog.upstream import upstream_files
from gpufleet.tools.downloads import Unavailable, fetch

LAB = Path(__file__).parent
ISOLATED = LAB / "isolated"


def main(arguments):
    # The workers have no network. A test that needs a file that is missing says so.
    with suppress(Unavailable):
        for file in upstream_files():
            fetch(file)
    pytest = [sys.executable, "-m", "pytest"]
    if not any(Path(argument.partition("::")[0]).exists() for argument in arguments):
        arguments = [*arguments, str(LAB)]
    if subprocess.run([ISOLATED, "true"]).returncode == 0:
        # Labs mostly wait, so there is one more of them than there are cores.
        workers = min((os.cpu_count() or 1) + 1, 4)
        python = f"{ISOLATED.relative_to(Path.cwd())} {sys.executable}"
        pytest += ["--dist=loadfile", f"--tx={workers}*popen//python={python}"]
    os.execv(sys.executable, [*pytest, *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
