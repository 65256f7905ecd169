"""A workload as a batch job: what it asks Slurm for."""

from dataclasses import dataclass

from gpufleet.kube.quantities import MIB, amount
from gpufleet.model.capacity import Demand
from gpufleet.model.cluster import Workload
from gpufleet.model.gres import gres_name
from gpufleet.platforms.slurm.partitions import Partition


@dataclass(frozen=True)
class Job:
    workload: Workload
    partition: Partition

    @property
    def file(self) -> str:
        return f"jobs/{self.workload.name}.sbatch"

    @property
    def gres(self) -> str:
        offer = self.workload.offer
        return f"{gres_name(self.workload.pool, offer)}:{self.workload.requests[offer.resource]}"

    @property
    def cpus(self) -> int:
        return amount(self.workload.spec.cpus) or 1

    @property
    def memory_mib(self) -> int | None:
        memory = amount(self.workload.spec.memory)
        return -(-memory // MIB) if memory else None

    @property
    def env(self) -> dict[str, str]:
        return {
            name: value for name, value in self.workload.spec.env.items() if isinstance(value, str)
        }

    def demand(self) -> Demand:
        """Unlike a pod, a job that states no CPUs or memory still takes some."""
        mib = self.memory_mib or self.cpus * self.partition.mib_per_cpu
        requests = self.workload.requests | {"cpu": self.cpus * 1000, "memory": mib * MIB}
        workload = self.workload
        return Demand(workload.name, workload.path, workload.pods, requests, [workload.pool.name])
