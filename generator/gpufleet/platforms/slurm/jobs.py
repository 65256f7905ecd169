"""A workload as a batch job: what it asks Slurm for."""

from gpufleet.kube.quantities import MIB, amount
from gpufleet.model.capacity import Demand
from gpufleet.model.cluster import Workload
from gpufleet.model.gres import device_gres
from gpufleet.platforms.slurm.partitions import Partition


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
