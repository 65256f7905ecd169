"""Real programs and upstream's files for the tests. Where one is missing, the test skips."""

import os
import shutil
from urllib.error import HTTPError

import pytest

from gpufleet.catalog.upstream import upstream_files
from gpufleet.tools.downloads import Unavailable, fetch, is_cached
from tests.support.install import PROGRAMS

HOW_TO_GET = (
    "Let this machine reach GitHub, or set GPUFLEET_MIRROR to a folder or URL that holds each "
    "path in generator/gpufleet/catalog/data/: upstream.yaml and stacks/."
)
# Why each source could not be reached. Asking again could take a timeout for every test.
unreachable = {}


def program(name):
    """The path of a program, as a string."""
    # Debian keeps daemons in sbin, which is not on an ordinary user's PATH.
    found = shutil.which(name) or shutil.which(name, path=f"/usr/sbin{os.pathsep}/sbin")
    if not found:
        how = "run `make tools`" if name in PROGRAMS else "install the packages in .ci/run"
        pytest.skip(f"{name} is not installed: {how}")
    return found


def mirror_file(path):
    """The verified copy, as a Path, of a file that `upstream_files()` lists."""
    file = {file.path: file for file in upstream_files()}[path]
    source = os.environ.get("GPUFLEET_MIRROR")
    if source in unreachable and not is_cached(file):
        pytest.skip(unreachable[source])
    try:
        return fetch(file)
    except Unavailable as error:
        reason = f"{error.message}. {HOW_TO_GET}"
        # A source that lacks one file may have the next.
        if not isinstance(error.__cause__, FileNotFoundError | HTTPError):
            unreachable[source] = reason
        pytest.skip(reason)


def upstream_crds():
    """Puts every CRD in the cache, for tests that validate objects."""
    return [mirror_file(file.path) for file in upstream_files() if file.kinds]
