"""Every flag, variable, path and series that we use is in the source of the pinned vLLM."""

import re
import zipfile
from pathlib import Path

import pytest

from gpufleet.catalog.stacks import stacks
from gpufleet.features.vllm import options
from tests.features.vllm.test_build import KEY, SCALED, SMALL, pod
from tests.rules.tables import SLICED, load, vllm, volume
from tests.support.install import VLLM_SOURCE, VLLM_VERSION
from tests.support.repo import KUBERNETES, Objects

SERVERS = [
    [KEY, SCALED, load("token: {secret: s, key: k}")],
    [SMALL, SLICED],
    [load("model: microsoft/phi-4, gpus: 4")],
    [load("model: /data/Qwen3-8B"), volume(""), "airgap: {registry: mirror.example.com}"],
]


@pytest.fixture(scope="module")
def source():
    if not VLLM_SOURCE.exists():
        pytest.skip("vLLM's source is not installed: run `make tools`")
    with zipfile.ZipFile(VLLM_SOURCE) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def is_a_flag(source, flag):
    """The server's own are made from the fields of a class."""
    field = rf"^    {flag.lstrip('-').replace('-', '_')}: "
    own = (text for name, text in source.items() if name.endswith("/cli_args.py"))
    flag = flag.replace("--no-", "--")
    return f'"{flag}"' in source["vllm/engine/arg_utils.py"] or any(
        re.search(field, text, re.M) for text in own
    )


def test_it_is_the_version_of_every_stack():
    assert {each.images["vllm"].rpartition(":v")[2] for each in stacks().values()} == {VLLM_VERSION}


def test_what_we_emit(repo, source):
    flags, variables, series = set(), set(), set()
    for layers in SERVERS:
        objects = repo.cluster(KUBERNETES, vllm(), *layers).compiled().outcome.built.objects()
        (main,) = pod(objects := Objects(objects))["containers"]
        flags |= {word for word in main["args"] if word.startswith("-")}
        variables |= {each["name"] for each in main["env"]}
        series |= set(re.findall(r"vllm:\w+", str(objects)))
    assert len(flags) == 7 and len(series) == 3
    assert [flag for flag in flags if not is_a_flag(source, flag)] == []
    assert not is_a_flag(source, "--max-model-length")
    everything = "".join(source.values())
    # The system and the hub's client read these.
    for name in variables - {"HOME", "USER", "LOGNAME", "HF_TOKEN"}:
        assert name in (source["vllm/envs.py"] if name.startswith("VLLM_") else everything)
    assert all(f'name="{name}"' in source["vllm/v1/metrics/loggers.py"] for name in series)
    assert f'@router.get("{main["startupProbe"]["httpGet"]["path"]}"' in everything


def test_what_we_read(source):
    flags = set(re.findall(r'"(--?[a-z][-a-z]*)"', Path(options.__file__).read_text()))
    # The parser expands this one before it reads the rest.
    assert '"--config"' in source["vllm/utils/argparse_utils.py"]
    assert len(flags) > 20
    assert [flag for flag in flags - {"--config"} if not is_a_flag(source, flag)] == []
