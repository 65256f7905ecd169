"""`type: deployment` and `type: job`: a container of the user's own."""

from msgspec.structs import replace

from gpufleet.extension.descriptors import Feature, SlurmLaunch, WorkloadType
from gpufleet.features.containers import build
from gpufleet.features.containers.fields import DeploymentFields, JobFields, missing_keys

DEPLOYMENT = WorkloadType(
    name="deployment",
    fields=DeploymentFields,
    pods=lambda spec: spec.replicas,
    missing_keys=missing_keys,
    has_service=lambda spec: spec.port is not None,
    claims=lambda spec: {},
    downloads=lambda spec: (),
    prerequisites=lambda spec: (),
    build=build.service,
    operator=None,
    is_distributed=False,
    capabilities=(),
    slurm_launch=None,
)
JOB = replace(
    DEPLOYMENT,
    name="job",
    fields=JobFields,
    has_service=lambda spec: False,
    build=build.job,
    slurm_launch=lambda workload: SlurmLaunch(1, [], []),
)
FEATURE = Feature(
    package=__name__,
    operators=(),
    components=(),
    custom_resources=(),
    workload_types=(DEPLOYMENT, JOB),
    prerequisites=None,
    amendments={},
    parts=("rules",),
)
