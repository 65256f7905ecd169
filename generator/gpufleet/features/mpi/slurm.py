"""An `mpi` workload in a batch script."""

from gpufleet.extension.descriptors import SlurmLaunch
from gpufleet.features.mpi.fields import MpiFields
from gpufleet.model.cluster import Workload


def launch(workload: Workload) -> SlurmLaunch:
    """Open MPI takes its hosts and slots from the allocation, and passes the environment on."""
    spec = workload.fields(MpiFields)
    # With these, srun would confine Open MPI's daemon, and so all ranks, to one task's CPUs.
    lines = ["unset SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK"]
    ranks = str(spec.workers * spec.gpus)
    words = ["mpirun", "-np", ranks, "-bind-to", "none", *spec.mpirun_args]
    return SlurmLaunch(spec.gpus, lines, words)
