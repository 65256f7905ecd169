"""Pools and their jobs in Slurm's terms. A pool's texts are derived, or pass an allow-list."""

from functools import cached_property

from gpufleet.extension.nccl import MNNVL
from gpufleet.kube.quantities import MIB, amount
from gpufleet.model.cards import accounts
from gpufleet.model.cluster import Cluster, Pool, Workload
from gpufleet.model.demand import Demand
from gpufleet.model.gres import device_gres, shared_mib
from gpufleet.spec.ranges import expand, fold
from gpufleet.spec.types import PRIORITIES

_NICE_STEP = 10_000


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


def nice_values(cluster: Cluster) -> dict[str, int]:
    """By priority. Only an administrator may raise a job, so the highest one in use gets 0."""
    ranks = [PRIORITIES.index(workload.spec.priority) for workload in cluster.workloads.values()]
    top = max([PRIORITIES.index("normal"), *ranks])
    return {name: (top - rank) * _NICE_STEP for rank, name in enumerate(PRIORITIES)}


class Job:
    def __init__(self, workload: Workload, partition: Partition, nice: int) -> None:
        spec, offer = workload.spec, workload.offer
        assert workload.type.slurm_launch
        self.workload, self.partition, self.nice = workload, partition, nice
        self.launch = workload.type.slurm_launch(workload)
        self.file = f"jobs/{workload.name}.sbatch"
        resource = offer.resource if offer.sharing else device_gres(workload.pool, offer)
        self.gres = f"{resource}:{workload.requests[offer.resource]}"
        self.is_distributed = workload.type.is_distributed
        self.array_size = 1 if self.is_distributed else workload.pods

        def gpus_part(whole: int) -> int:
            units = sum(each.devices * each.replicas for each in workload.pool.offers)
            return whole * min(spec.gpus, units) // units if self.is_distributed else 0

        # Of each node.
        cpus = amount(spec.cpus) or gpus_part(partition.cpus)
        self.cpus_per_task = max(cpus // self.launch.tasks_per_node, 1)
        memory = amount(spec.memory)
        self.memory_mib = -(-memory // MIB) if memory else gpus_part(partition.memory_mib)
        # Without an IMEX channel, which is the site's to set up, NCCL would fail at its start.
        lacks_channel = workload.spans_nodes and workload.pool.gpu.multi_node_nvlink
        self.env = {MNNVL: "0"} if lacks_channel else {}
        self.env |= {name: value for name, value in spec.env.items() if isinstance(value, str)}

    def demand(self) -> Demand:
        """Unlike a pod, a job that states no CPUs or memory still takes some."""
        workload, cpus = self.workload, self.cpus_per_task * self.launch.tasks_per_node
        mib = self.memory_mib or cpus * self.partition.mib_per_cpu
        return Demand(
            workload.name,
            workload.path,
            workload.pods,
            workload.requests | {"cpu": cpus * 1000, "memory": mib * MIB},
            [workload.pool.name],
            gang=self.is_distributed,
            is_placed_whole=self.is_distributed,
            one_per_node=self.is_distributed,
            priority=-self.nice,
        )
