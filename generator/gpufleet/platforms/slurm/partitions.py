"""A pool in Slurm's terms. Every text here is derived or has passed an allow-list."""

from functools import cached_property

from gpufleet.kube.quantities import MIB, amount
from gpufleet.model.accounts import accounts
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.gres import device_gres, shared_mib
from gpufleet.spec.ranges import expand, fold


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
        # slurm.conf(5): a range must end the name.
        terms = fold(self.pool.nodes)
        return ",".join(t if t.endswith("]") else ",".join(expand(t)) for t in terms)

    @property
    def gres(self) -> str:
        counts = [f"{device_gres(self.pool, offer)}:{offer.devices}" for offer in self.pool.offers]
        if self.shared:
            counts.append(f"{self.shared.resource}:{self.pool.advertised[self.shared.resource]}")
        return ",".join(counts)
