from contextlib import closing

import pytest

from tests.lab.device_plugin.rig import Rig


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("device-plugin"))) as made:
        yield made
