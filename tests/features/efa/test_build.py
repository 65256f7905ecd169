"""EFA's device plugin, and what a pod on EFA asks for and sets."""

import pytest

from tests.rules.tables import ARGOCD, EFA, app, fabric, mpi, pool
from tests.support.repo import KUBERNETES

RESOURCE = "vpc.amazonaws.com/efa"
JOB = mpi("gpus: 8, fabric: efa")


def roles(repo):
    """The launcher's container and its variables, and the worker's container."""
    specs = repo.objects().one("MPIJob")["spec"]["mpiReplicaSpecs"]
    launcher, worker = (
        specs[role]["template"]["spec"]["containers"][0] for role in ("Launcher", "Worker")
    )
    return launcher, {each["name"]: each["value"] for each in launcher["env"]}, worker


@pytest.mark.parametrize(
    ("machine", "devices"), [("p5.48xlarge", 32), ("p5en.48xlarge", 16), ("p4d.24xlarge", 4)]
)
def test_a_worker_gets_all_devices_of_its_machine(repo, machine, devices):
    assert repo.cluster(KUBERNETES, EFA, JOB, pool(f"machine: {machine}")).findings() == []
    limits = roles(repo)[2]["resources"]["limits"]
    assert int(limits[RESOURCE]) == devices
    assert not [key for key in limits if key.startswith("hugepages")]


def test_a_part_of_a_node_gets_that_part_of_its_devices(repo):
    repo.cluster(KUBERNETES, EFA, app("gpus: 2, fabric: efa"))
    (container,) = repo.objects().one("Deployment")["spec"]["template"]["spec"]["containers"]
    assert int(container["resources"]["limits"][RESOURCE]) == 8
    assert {"name": "NCCL_NET", "value": "Libfabric"} in container["env"]


@pytest.mark.parametrize(
    "layers",
    [
        [EFA],
        [EFA, fabric(f"mode: existing, resources: {{{RESOURCE}: 32}}", "efa")],
        [
            "pools: {p: {gpu: h100-sxm5-80gb, gpusPerNode: 8}}",
            fabric(f"link: ethernet, mode: existing, resources: {{{RESOURCE}: 32}}", "efa"),
        ],
    ],
    ids=["ours", "existing", "existing on a released stack"],
)
def test_the_built_in_test_has_the_plugin_and_none_of_infinibands_settings(repo, layers):
    assert repo.cluster(KUBERNETES, *layers, JOB).findings() == []
    launcher, env, worker = roles(repo)
    assert "hpc-cloud/nccl-tests" in worker["image"] and "ofi" in worker["image"]
    assert "/opt/nccl-tests/build/all_reduce_perf" in launcher["args"]
    assert (env["NCCL_NET"], env["FI_EFA_USE_HUGE_PAGE"]) == ("Libfabric", "0")
    assert not env.keys() & {"NCCL_NET_PLUGIN", "OMPI_MCA_btl_tcp_if_include"}


def test_the_plugin_reaches_tainted_nodes_and_no_network_operator_comes(repo):
    objects = repo.cluster(KUBERNETES, EFA, ARGOCD).objects()
    application = objects.one("Application", "c-efa-operator")["spec"]
    assert application["source"]["helm"]["valuesObject"]["tolerations"] == [{"operator": "Exists"}]
    assert application["destination"]["namespace"] == "kube-system"
    assert not objects.of("NicClusterPolicy")
    assert "kube-system" not in objects.names("Namespace")
    plugin = objects.one("ClusterPolicy")["spec"]["devicePlugin"]
    assert {"name": "MOFED_ENABLED", "value": "false"} in plugin["env"]
