"""A PyTorch job's objects. The lab runs their command with real torchrun."""

import pytest

from tests.rules.tables import EFA, IB, SLURM, load, torch
from tests.support.repo import KUBERNETES, OPENSHIFT


def main_of(objects):
    (container,) = objects.one("Job")["spec"]["template"]["spec"]["containers"]
    return container | {"env": {each["name"]: each.get("value") for each in container["env"]}}


@pytest.mark.parametrize("platform", [KUBERNETES, OPENSHIFT], ids=["k8s", "ocp"])
def test_workers_get_ranks_and_names_and_no_privilege(repo, platform):
    objects = repo.cluster(platform, torch()).kustomized()
    job, service = objects.one("Job")["spec"], objects.one("Service")["spec"]
    assert (job["completionMode"], job["parallelism"], job["completions"]) == ("Indexed", 2, 2)
    assert job["backoffLimit"] == 0
    assert job["template"]["spec"]["subdomain"] == "w" == objects.names("Service")[0]
    assert (service["clusterIP"], service["publishNotReadyAddresses"]) == ("None", True)
    assert service["selector"].items() <= job["template"]["metadata"]["labels"].items()
    container = main_of(objects)
    assert container["command"] == ["torchrun", "t.py"] and "securityContext" not in container
    assert {"name": "dev-shm", "mountPath": "/dev/shm"} in container["volumeMounts"]
    assert (container["env"]["PET_NNODES"], container["env"]["PET_NPROC_PER_NODE"]) == ("2", "4")


@pytest.mark.parametrize(
    ("site", "fabric", "net", "resources"),
    [
        (IB, "ib", "IB", {"nvidia.com/ib_0", "nvidia.com/ib_1"}),
        (EFA, "efa", "Libfabric", {"vpc.amazonaws.com/efa"}),
        ({}, "null", "Socket", set()),
    ],
    ids=["rails", "efa", "tcp"],
)
def test_the_fabric_is_that_of_an_mpi_job(repo, site, fabric, net, resources):
    container = main_of(repo.cluster(KUBERNETES, site, torch(f"fabric: {fabric}")).objects())
    assert container["env"]["NCCL_NET"] == net
    assert container["resources"]["limits"].keys() == {"nvidia.com/gpu", *resources}
    assert ("securityContext" in container) == bool(resources)


def test_the_users_variables_beat_ours(repo):
    objects = repo.cluster(KUBERNETES, torch("env: {PET_MASTER_PORT: '1234'}")).objects()
    variables = objects.one("Job")["spec"]["template"]["spec"]["containers"][0]["env"]
    assert [each["value"] for each in variables if each["name"] == "PET_MASTER_PORT"] == ["1234"]


def test_a_volume_can_be_read_only(repo):
    volumes = "a: {claim: a, mountPath: /a, readOnly: true}, b: {claim: b, mountPath: /b}"
    container = main_of(repo.cluster(KUBERNETES, torch(f"volumes: {{{volumes}}}")).objects())
    assert [mount.get("readOnly") for mount in container["volumeMounts"][1:]] == [True, None]


@pytest.mark.parametrize(
    ("keys", "tasks", "cpus", "mib"),
    [("gpus: 2", 1, 16, 64000), ("type: mpi", 4, 8, 128000), ("cpus: 4, memory: 1Gi", 1, 4, 1024)],
)
def test_on_slurm_it_gets_its_gpus_share_of_each_node(repo, keys, tasks, cpus, mib):
    files = repo.cluster(SLURM, torch("image: null"), load(keys)).compiled().outcome.built.files
    wanted = ("nodes=2", f"ntasks-per-node={tasks}", f"cpus-per-task={cpus}", f"mem={mib}M")
    assert {f"#SBATCH --{each}" for each in wanted} <= set(files["jobs/w.sbatch"].splitlines())
