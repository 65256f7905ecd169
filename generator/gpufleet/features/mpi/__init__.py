"""`type: mpi`: jobs across nodes, through the MPI operator."""

from gpufleet.extension import descriptors
from gpufleet.features.mpi import slurm
from gpufleet.features.mpi.build import HEALTH_CHECK, mpi_job
from gpufleet.features.mpi.fields import MpiFields, missing_keys, needs_the_operator
from gpufleet.features.mpi.install import install
from gpufleet.spec import types

_OWN_IMAGE = (
    "an image with Open MPI, ssh and sshd that runs as root, `/var/run/sshd`, "
    "`StrictHostKeyChecking no`, `UserKnownHostsFile /dev/null` and `StrictModes no`"
)

OPERATOR = descriptors.Operator(
    key="mpi",
    title="MPI operator",
    names=("manifests/overlays/standalone",),
    needed=lambda spec: any(map(needs_the_operator, spec.workloads.values())),
    settings=types.Operator,
    description="The MPI operator, installed from Git.",
    install=install,
    waits_for=(descriptors.NAMESPACES,),
    after=("nfd",),
    compiles_driver=None,
)
MPI = descriptors.WorkloadType(
    name="mpi",
    fields=MpiFields,
    pods=lambda spec: spec.workers,
    missing_keys=missing_keys,
    has_service=lambda spec: True,
    claims=lambda spec: {},
    downloads=lambda spec: (),
    prerequisites=lambda spec: [_OWN_IMAGE] if spec.image else [],
    build=mpi_job,
    operator=OPERATOR.key,
    is_distributed=True,
    # sshd needs to chroot and to audit a login.
    capabilities=("SYS_CHROOT", "AUDIT_WRITE"),
    slurm_launch=slurm.launch,
)
MPI_JOB = descriptors.CustomResource(
    group="kubeflow.org", kind="MPIJob", health_check=HEALTH_CHECK, operands=None, config_maps={}
)
FEATURE = descriptors.Feature(
    package=__name__,
    operators=(OPERATOR,),
    components=(),
    custom_resources=(MPI_JOB,),
    workload_types=(MPI,),
    prerequisites=None,
    amendments={},
    parts=("rules", "impacts"),
)
