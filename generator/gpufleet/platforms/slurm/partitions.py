"""Pools and their jobs in Slurm's terms. A pool's texts are derived, or pass an allow-list."""

from functools import cached_property

from gpufleet.kube.quantities import MIB, amount
from gpufleet.model.capacity import Demand
from gpufleet.model.cards import accounts
from gpufleet.model.cluster import Cluster, Pool, Workload
from gpufleet.model.gres import device_gres, shared_mib
from gpufleet.spec.ranges import expand, fold


def hostlist(nodes: list[str]) -> str:
    # slurm.conf(5): a range must end the name.
    return ",".join(t if t.endswith("]") else ",".join(expand(t)) for t in fold(nodes))


class Partition:
    def __init__(self, cluster: Cluster, pool: Pool) -> None:
        self.pool = pool
        self.name = pool.name
        self.cpus = amount(pool.spec.cpus) or 1
        self.memory_mib = (amount(pool.spec.memory) or 0) // MIB
        # Without this default, a job that states no memory takes all of the node's.
        self.mib_per_cpu = max(self.memory_mib // self.cpus, 1)
        self.shared = next((offer for offer in pool.offers if offer.sharing), None)
        self.shared_mib = shared_mib(pool.offers[0])
        last = pool.spec.gpus_per_node - 1
        self.device_files = f"/dev/nvidia[0-{last}]" if last else "/dev/nvidia0"
        tenants = [tenant for tenant in cluster.tenants.values() if pool.name in tenant.pools]
        groups = accounts(group for tenant in tenants for group in tenant.spec.groups)
        # Empty where everyone may submit, which must not include tenants that leave the pool out.
        self.groups = groups or (["root"] if cluster.tenants else [])

    @cached_property
    def hostlist(self) -> str:
        return hostlist(self.pool.nodes)

    @property
    def drained(self) -> str:
        return hostlist(self.pool.maintenance)

    @property
    def gres(self) -> str:
        counts = [f"{device_gres(self.pool, offer)}:{offer.devices}" for offer in self.pool.offers]
        if self.shared:
            counts.append(f"{self.shared.resource}:{self.pool.advertised[self.shared.resource]}")
        return ",".join(counts)


class Job:
    def __init__(self, workload: Workload, partition: Partition) -> None:
        spec, offer = workload.spec, workload.offer
        self.workload = workload
        self.partition = partition
        self.file = f"jobs/{workload.name}.sbatch"
        resource = offer.resource if offer.sharing else device_gres(workload.pool, offer)
        self.gres = f"{resource}:{workload.requests[offer.resource]}"
        self.cpus = amount(spec.cpus) or 1
        memory = amount(spec.memory)
        self.memory_mib = -(-memory // MIB) if memory else None
        self.env = {name: value for name, value in spec.env.items() if isinstance(value, str)}

    def demand(self) -> Demand:
        """Unlike a pod, a job that states no CPUs or memory still takes some."""
        mib = self.memory_mib or self.cpus * self.partition.mib_per_cpu
        requests = self.workload.requests | {"cpu": self.cpus * 1000, "memory": mib * MIB}
        workload = self.workload
        return Demand(workload.name, workload.path, workload.pods, requests, [workload.pool.name])
