"""What a plan is made of: for each cluster, its changes and what they do to its capacity."""

from msgspec import Struct

from gpufleet.extension.planning.changes import Change, Impact, worst


class CapacityChange(Struct, frozen=True):
    """How much of a resource a pool advertises. `before` is None where the base does not tell."""

    pool: str
    resource: str
    before: int | None
    after: int


class Misfit(Struct, frozen=True):
    """A workload of which more pods wait than before."""

    workload: str
    pods: int
    # The pods that run.
    before: int | None
    after: int
    short_of: str
    # What the platform calls one of them.
    noun: str = "pod"


class ClusterPlan(Struct, frozen=True):
    # The worst first.
    changes: tuple[Change, ...] = ()
    capacity: tuple[CapacityChange, ...] = ()
    stops_fitting: tuple[Misfit, ...] = ()
    stays_behind: tuple[str, ...] = ()
    # Objects that would have two owners.
    warnings: tuple[str, ...] = ()
    # What the plan had to assume.
    notes: tuple[str, ...] = ()

    @property
    def impact(self) -> Impact:
        return worst(change.impact for change in self.changes)

    @property
    def is_empty(self) -> bool:
        return self == ClusterPlan()


class Plan(Struct, frozen=True):
    # What the specs are compared with, in words.
    against: str
    # Every cluster that was compared, changed or not.
    clusters: dict[str, ClusterPlan]
    notes: tuple[str, ...] = ()

    @property
    def impact(self) -> Impact:
        return worst(cluster.impact for cluster in self.clusters.values())
