"""A workload as a batch job: what it asks Slurm for."""

from __future__ import annotations

from dataclasses import dataclass

from gpufleet.kube.quantities import MIB, amount
from gpufleet.model.capacity import Demand
from gpufleet.model.cluster import Workload
from gpufleet.model.gres import gres_name
from gpufleet.platforms.slurm.partitions import Partition


@dataclass(frozen=True)
class Job:
    load: Workload
    partition: Partition

    @property
    def file(self) -> str:
        return f"jobs/{self.load.name}.sbatch"

    @property
    def gres(self) -> str:
        offer = self.load.offer
        return f"{gres_name(self.load.pool, offer)}:{self.load.requests[offer.resource]}"

    @property
    def cpus(self) -> int:
        return amount(self.load.spec.cpus) or 1

    @property
    def memory_mib(self) -> int | None:
        memory = amount(self.load.spec.memory)
        return -(-memory // MIB) if memory else None

    @property
    def env(self) -> dict[str, str]:
        return {name: value for name, value in self.load.spec.env.items() if isinstance(value, str)}

    def demand(self) -> Demand:
        """Unlike a pod, a job that states no CPUs or memory still takes some."""
        mib = self.memory_mib or self.cpus * self.partition.mib_per_cpu
        requests = self.load.requests | {"cpu": self.cpus * 1000, "memory": mib * MIB}
        load = self.load
        return Demand(load.name, load.path, load.pods, requests, [load.pool.name])
