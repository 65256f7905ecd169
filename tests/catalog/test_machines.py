"""Every machine of the catalogue gives a pool that passes, with nothing else written."""

import pytest

from gpufleet.catalog.machines import machine_catalogue
from gpufleet.kube.quantities import GIB, amount
from tests.rules.tables import NEWEST, SLURM, fabric, machine, pool, ports
from tests.support.repo import KUBERNETES, OPENSHIFT

MACHINES = machine_catalogue().machines
WORKSTATION = """
apiVersion: gpufleet/v1
platform: workstation
pools: {p: {nodes: desk}}
"""
RAILS = fabric("link: infiniband, subnets: '10.1.[0-7].0/24'"), ports("")
DGX_H100 = [f"0000:{bus}:00.0" for bus in ("18", "40", "4f", "5e", "9a", "c0", "ce", "dc")]


def only_pool(repo):
    return repo.compiled().outcome.cluster.pools["p"]


@pytest.mark.parametrize("name", MACHINES)
def test_a_machine_supplies_its_cards_and_leaves_headroom(repo, name):
    facts = MACHINES[name]
    assert repo.cluster(KUBERNETES, NEWEST, machine(name.upper())).findings() == []
    found = only_pool(repo)
    assert (found.gpu_id, found.advertised) == (facts.gpu, {"nvidia.com/gpu": facts.gpus})
    if facts.vcpus:
        assert facts.vcpus * 0.7 < int(found.spec.cpus) < facts.vcpus
    if facts.memory_gib:
        assert facts.memory_gib * 0.7 < amount(found.spec.memory) / GIB < facts.memory_gib * 0.9
    assert name in repo.run("explain", name).stdout


@pytest.mark.parametrize("platform", [KUBERNETES, OPENSHIFT])
def test_a_fabric_without_ports_gets_the_rails_of_a_dgx(repo, platform):
    assert repo.cluster(platform, NEWEST, machine("dgx-h100"), *RAILS).findings() == []
    policies = repo.objects().of("SriovNetworkNodePolicy")
    assert sorted(p["spec"]["nicSelector"]["rootDevices"][0] for p in policies) == DGX_H100


def test_a_cloud_vm_shares_its_virtual_ports_by_their_link_type(repo):
    shared = fabric("link: infiniband, mode: shared"), ports("")
    job = "workloads: {w: {type: mpi, workers: 2, gpus: 8, fabric: ib}}"
    layers = NEWEST, "distribution: aks", machine("Standard_ND96isr_H100_v5"), *shared, job
    assert repo.cluster(KUBERNETES, *layers).findings() == []
    objects = repo.objects()
    plugin = objects.one("NicClusterPolicy")["spec"]["rdmaSharedDevicePlugin"]["config"]
    assert '"linkTypes"' in plugin and "ifNames" not in plugin
    assert not objects.of("SriovNetworkNodePolicy")
    worker = objects.one("MPIJob")["spec"]["mpiReplicaSpecs"]["Worker"]["template"]
    limits = worker["spec"]["containers"][0]["resources"]["limits"]
    assert [int(n) for key, n in limits.items() if key.startswith("rdma/")] == [1]


def test_slurm_gets_all_cpus_and_less_than_all_memory(repo):
    repo.cluster(SLURM, machine("dgx-h100"), pool("cpus: null, memory: null")).run("render")
    text = b"".join(repo.files().values()).decode()
    assert f"CPUs=224 RealMemory={1841 * 1024} " in text


def test_a_workstation_gets_its_card(repo):
    assert repo.cluster(WORKSTATION, machine("dgx-a100-80gb")).findings() == []
    assert only_pool(repo).spec.gpus_per_node == 8


def test_explain_draws_the_rails_and_names_what_is_unverified(repo):
    text = repo.run("explain", "DGX-H100").stdout
    assert all(f"[GPU {n}]--rail {n}  {address}" in text for n, address in enumerate(DGX_H100))
    assert "storage" in text.partition("Ports that no fabric may use")[2]
    doubtful = next(name for name, facts in MACHINES.items() if facts.unverified)
    assert "Unverified" in repo.run("explain", doubtful).stdout
