"""The variables that make NCCL use a workload's fabric, and fail if it cannot."""

from gpufleet.model.cluster import Cluster, Workload


def nccl_env(workload: Workload, *, gpu_direct: bool = True) -> dict[str, str]:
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
    is_on_host = workload.spec.pod.get("hostNetwork") is True
    return ({} if is_on_host else {"NCCL_SOCKET_IFNAME": "eth0"}) | nccl_env(workload)
