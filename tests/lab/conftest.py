import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def isolation():
    if not os.environ.get("GPUFLEET_LAB_ISOLATED"):
        pytest.skip(
            "the lab needs namespaces of its own: run `make test-controllers`, as root or on a "
            "system that allows user namespaces, with `unshare` and `ip` installed"
        )
