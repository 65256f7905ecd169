"""The variables that make NCCL use a workload's fabric, and fail if it cannot."""

from gpufleet.model.cluster import Cluster, Workload
from gpufleet.spec import types

MNNVL = "NCCL_MNNVL_ENABLE"


def nccl_env(workload: Workload) -> dict[str, str]:
    spec = workload.spec
    if not isinstance(spec, types.Distributed):
        return _network_env(workload, gpu_direct=True)
    env = _network_env(workload, gpu_direct=spec.gpu_direct)
    if workload.uses_nvlink:
        return env | {MNNVL: "1", "NCCL_CUMEM_ENABLE": "1"}
    return env | ({} if spec.nvlink else {MNNVL: "0"})


def bandwidth_env(least: int | None) -> dict[str, str]:
    # The test fails only below 90% of this (NVIDIA/nccl-tests src/common.cu).
    return {"NCCL_TESTS_MIN_BW": f"{least / 0.9:.2f}"} if least else {}


def _network_env(workload: Workload, *, gpu_direct: bool) -> dict[str, str]:
    """A job whose RDMA does not work must fail, not crawl over TCP."""
    fabric, machine = workload.fabric, workload.pool.machine
    if fabric is None:
        return {"NCCL_IB_DISABLE": "1", "NCCL_NET": "Socket"}
    through_host = {} if gpu_direct else {"NCCL_NET_GDR_LEVEL": "LOC"}
    if fabric.is_efa:
        # The plugin chooses the rest (aws/aws-ofi-nccl src/platform-aws.cpp). Karpenter knows of
        # no huge pages, so the pods ask for none.
        return {"NCCL_NET": "Libfabric", "FI_EFA_USE_HUGE_PAGE": "0"} | through_host
    env = {"NCCL_NET": "IB"}
    if machine and machine.has_virtual_rails:
        # The hypervisor hides which port lies beside which GPU
        # (Azure/aks-rdma-infiniband tests/scenarios).
        env["NCCL_NET_GDR_LEVEL"] = "SYS"
    env |= through_host
    if fabric.has_isolated_rails:
        # NCCL's default may pair different rails.
        env["NCCL_CROSS_NIC"] = "0"
    return env


def pod_nccl_env(cluster: Cluster, workload: Workload) -> dict[str, str]:
    """For a type that does not set these itself."""
    fabric = workload.fabric
    if fabric is None or not (cluster.stack.defaults.nccl_on_fabric or fabric.spec.link == "efa"):
        return {}
    return rank_env(workload)


def rank_env(workload: Workload) -> dict[str, str]:
    """For a pod that runs its ranks itself."""
    is_on_host = workload.spec.pod.get("hostNetwork") is True
    return ({} if is_on_host else {"NCCL_SOCKET_IFNAME": "eth0"}) | nccl_env(workload)
