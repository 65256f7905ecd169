"""MPIJobs. Ranks, slots and NCCL's transport all follow from the pool and the fabric."""

from typing import Any

from gpufleet.extension.building import selector_terms
from gpufleet.extension.nccl import bandwidth_env, nccl_env
from gpufleet.extension.pods import container_env, gpu_template, template, top_object
from gpufleet.features.mpi.fields import MpiFields
from gpufleet.kube.objects import Object, copy, dig_maps
from gpufleet.model.cluster import Cluster, Workload
from gpufleet.spec import types

API = "kubeflow.org/v2beta1"
_NCCL_TEST = "/opt/nccl_tests/build/all_reduce_perf"
_NCCL_TEST_ON_EFA = "/opt/nccl-tests/build/all_reduce_perf"
_TEST_SIZES = ("-b", "512M", "-e", "8G", "-f", "2", "-g", "1")
# mpirun reads these itself, where a user's `-mca` beats them. MPI stays on eth0, since UCX would
# pair VFs of different rails; NCCL still uses RDMA.
_MPI_ON_ETH0 = {
    "OMPI_MCA_coll_hcoll_enable": "0",
    "OMPI_MCA_btl_tcp_if_include": "eth0",
    "OMPI_MCA_oob_tcp_if_include": "eth0",
}
HEALTH_CHECK = """\
for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
  if condition.status == "True" and condition.type == "Succeeded" then
    return {status = "Healthy", message = condition.message}
  elseif condition.status == "True" and condition.type == "Failed" then
    return {status = "Degraded", message = condition.message}
  end
end
return {status = "Progressing", message = "not finished"}
"""


def _is_on_efa(workload: Workload) -> bool:
    return workload.fabric is not None and workload.fabric.is_efa


def nccl_test_image(cluster: Cluster, workload: Workload) -> str:
    return cluster.stack.images["ncclTestsEfa" if _is_on_efa(workload) else "ncclTests"]


def nccl_test_program(workload: Workload) -> str:
    return _NCCL_TEST_ON_EFA if _is_on_efa(workload) else _NCCL_TEST


def mpi_job(cluster: Cluster, workload: Workload) -> list[Object]:
    image = workload.spec.image or nccl_test_image(cluster, workload)
    # A worker without a command runs sshd.
    worker = gpu_template(cluster, workload, {"image": image})
    # The launcher prefers the pool, which has its image. It must not need it: the workers'
    # anti-affinity, or a taint that only GPU pods are made to tolerate, can keep it out.
    (in_pool,) = selector_terms([workload.pool])["nodeSelectorTerms"]
    preferred = [{"weight": 100, "preference": in_pool}]
    launcher = template(
        cluster,
        workload,
        _launcher(workload, image),
        nodeSelector=None,
        affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
        # It inherits nothing from the workers, not even what `pod` adds.
        tolerations=copy(dig_maps(worker, "spec", "tolerations")),
    )
    spec = {
        "slotsPerWorker": workload.spec.gpus,
        # The default starts mpirun before sshd listens.
        "launcherCreationPolicy": "WaitForWorkersReady",
        # The default leaves a finished job's workers holding their GPUs.
        "runPolicy": {"cleanPodPolicy": "Running", "backoffLimit": 3},
        "mpiReplicaSpecs": {
            "Launcher": {"replicas": 1, "template": launcher},
            "Worker": {"replicas": workload.pods, "template": worker},
        },
    }
    return [top_object(API, "MPIJob", workload, spec, workload.fields(MpiFields).run)]


def _launcher(workload: Workload, image: str) -> dict[str, Any]:
    spec = workload.fields(MpiFields)
    env: dict[str, str | types.SecretKey] = {**_transport(workload), **spec.env}
    test = [nccl_test_program(workload), *_TEST_SIZES]
    # Ranks start under sshd, and see only the variables that `-x` names.
    names = ["PATH", "LD_LIBRARY_PATH", *(name for name in env if not name.startswith("OMPI_MCA_"))]
    exports = [word for name in dict.fromkeys(names) for word in ("-x", name)]
    ranks = str(workload.pods * spec.gpus)
    options = ["--allow-run-as-root", "-np", ranks, "-bind-to", "none", *exports, *spec.mpirun_args]
    return {
        "image": image,
        "command": ["mpirun"],
        "args": [*options, *(spec.command or test), *spec.args],
        "env": container_env(env),
        # Otherwise OpenShift picks a random user, who cannot read the keys in /root/.ssh.
        "securityContext": {"runAsUser": 0},
    }


def _transport(workload: Workload) -> dict[str, str]:
    env = _MPI_ON_ETH0 | {"UCX_TLS": "tcp", "UCX_NET_DEVICES": "eth0", "NCCL_SOCKET_IFNAME": "eth0"}
    if _is_on_efa(workload):
        # AWS's images set the opposite list, and with both Open MPI turns TCP off
        # (open-mpi/ompi opal/mca/btl/tcp/btl_tcp_component.c).
        del env["OMPI_MCA_btl_tcp_if_include"]
    elif not workload.spec.image:
        # The test image's own plugin would take the place of NCCL's built-in transports.
        env["NCCL_NET_PLUGIN"] = "none"
    if not workload.spec.image:
        env["NCCL_DEBUG"] = "INFO"
    return env | nccl_env(workload) | bandwidth_env(workload.fields(MpiFields).min_bandwidth)
