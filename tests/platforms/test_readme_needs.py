"""Each README names what its hardware needs, and only that."""

import pytest

from tests.rules.tables import IB, PREINSTALLED, ROCE, SHARED, SLURM, pool, write_cluster

HGX = pool("gpu: h100-sxm5-80gb, gpusPerNode: 8")
B200 = pool("gpu: b200, gpusPerNode: 8")
WORKSTATION = "{platform: workstation, version: null, stack: null}"


@pytest.mark.parametrize(
    ("words", "needed", "not_needed"),
    [
        ("fabric manager, of the driver's exact version", [HGX, PREINSTALLED], [HGX]),
        ("fabric manager", [SLURM, HGX], [SLURM, HGX, pool("gpusPerNode: 4")]),
        ("fabric manager", [WORKSTATION, HGX], [WORKSTATION, HGX, pool("gpu: h100-nvl")]),
        ("`ib_umad`", [B200], [HGX]),
        ("`nvlsm`", [B200, PREINSTALLED], [B200]),
        ("A subnet manager", [SHARED], [ROCE]),
        ("Each VF needs a GUID", [IB], [SHARED]),
        ("its own uplink too", [IB], [IB, "nicDriver: {preinstalled: true}"]),
        ("--group-add keep-groups", [WORKSTATION], [SLURM]),
    ],
)
def test_a_need_is_named_where_it_applies(repo, words, needed, not_needed):
    for layers in (needed, not_needed):
        write_cluster(repo, layers)
        readme = repo.compiled().outcome.built.files["README.md"]
        assert (words in readme) == (layers is needed)
