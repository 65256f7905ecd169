"""A pool in Slurm's terms. Every text here is derived or has passed an allow-list."""

from dataclasses import dataclass
from functools import cached_property

from gpufleet.kube.quantities import MIB, amount
from gpufleet.model.accounts import accounts
from gpufleet.model.cluster import Cluster, Offer, Pool
from gpufleet.model.gres import device_gres, shared_mib
from gpufleet.spec.ranges import expand, fold


@dataclass(frozen=True)
class Partition:
    pool: Pool
    cpus: int
    memory_mib: int
    # Empty where everyone may submit.
    groups: list[str]

    @property
    def name(self) -> str:
        return self.pool.name

    @cached_property
    def hostlist(self) -> str:
        # slurm.conf(5): a range must end the name.
        terms = fold(self.pool.nodes)
        return ",".join(t if t.endswith("]") else ",".join(expand(t)) for t in terms)

    @property
    def mib_per_cpu(self) -> int:
        """Without this default, a job that states no memory takes all of the node's."""
        return max(self.memory_mib // self.cpus, 1)

    @property
    def shared(self) -> Offer | None:
        return next((offer for offer in self.pool.offers if offer.sharing), None)

    @property
    def shared_mib(self) -> int:
        return shared_mib(self.pool.offers[0])

    @property
    def gres(self) -> str:
        counts = [f"{device_gres(self.pool, offer)}:{offer.devices}" for offer in self.pool.offers]
        if self.shared:
            counts.append(f"{self.shared.resource}:{self.pool.advertised[self.shared.resource]}")
        return ",".join(counts)

    @property
    def device_files(self) -> str:
        last = self.pool.spec.gpus_per_node - 1
        return f"/dev/nvidia[0-{last}]" if last else "/dev/nvidia0"


def partition_of(cluster: Cluster, pool: Pool) -> Partition:
    tenants = [tenant for tenant in cluster.tenants.values() if pool.name in tenant.pools]
    groups = accounts(group for tenant in tenants for group in tenant.spec.groups)
    return Partition(
        pool=pool,
        cpus=amount(pool.spec.cpus) or 1,
        memory_mib=(amount(pool.spec.memory) or 0) // MIB,
        # No AllowGroups would open the partition to the very tenants that leave it out.
        groups=groups or (["root"] if cluster.tenants else []),
    )
