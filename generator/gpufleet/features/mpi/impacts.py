"""What changes to the MPI operator and its jobs do."""

from msgspec.structs import replace

from gpufleet.extension.planning.descriptors import controller_only

IMPACTS = replace(
    controller_only("mpi", used_for="MPIJob"),
    # A launcher may run on any node, but holds nothing there.
    worker_pods={"MPIJob": ("spec", "mpiReplicaSpecs", "Worker", "template", "spec")},
)
