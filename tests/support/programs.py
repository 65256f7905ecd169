"""Real programs and upstream's files for the tests. Where one is missing, the test skips."""

import os
import shutil

import pytest

from gpufleet.catalog.upstream import upstream_files
from gpufleet.tools.downloads import Unavailable, fetch
from tests.support.install import PROGRAMS


def program(name):
    """The path of a program, as a string."""
    # Debian keeps daemons in sbin, which is not on an ordinary user's PATH.
    found = shutil.which(name) or shutil.which(name, path=f"/usr/sbin{os.pathsep}/sbin")
    if not found:
        how = "run `make tools`" if name in PROGRAMS else "install the packages in .ci/run"
        pytest.skip(f"{name} is not installed: {how}")
    return found


def mirror_file(path):
    """The verified copy, as a Path, of a file listed in catalog/data/upstream.yaml."""
    try:
        return fetch({file.path: file for file in upstream_files()}[path])
    except Unavailable as error:
        pytest.skip(f"{error.message}. {error.fix}")


def upstream_crds():
    """Puts every CRD in the cache, for tests that validate objects."""
    return [mirror_file(file.path) for file in upstream_files() if file.kinds]
