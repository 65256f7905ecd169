"""The name of a `job`."""

from collections.abc import Iterator

from gpufleet.extension.rules import Problem, checks_model
from gpufleet.extension.shared_rules import LABEL_LENGTH, NAME_TOO_LONG, hashed_name_too_long
from gpufleet.features.containers.fields import JobFields
from gpufleet.model.cluster import Cluster


@checks_model(NAME_TOO_LONG)
def job_names_fit(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(JobFields):
        yield from hashed_name_too_long(workload, "Job", LABEL_LENGTH)
