"""What Kueue makes of a cluster's final objects, whoever wrote or patched them."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from gpufleet.features.kueue import names
from gpufleet.features.nvlink.build import CLIQUE
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, dig, dig_map, dig_maps, identity, text
from gpufleet.kube.quantities import amount
from gpufleet.model.demand import Demand
from gpufleet.model.pools import is_gpu_resource
from gpufleet.model.queues import PoolResource, Queues, Share


def quotas(holder: Object) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each flavor's name with each of its quotas, in a ClusterQueue or a Cohort."""
    for group in dig_maps(holder, "spec", "resourceGroups"):
        for flavor in dig_maps(group, "flavors"):
            yield from ((text(flavor, "name"), quota) for quota in dig_maps(flavor, "resources"))


def _shares(holder: Object) -> dict[PoolResource, Share]:
    return {
        (names.pool_name(flavor), text(quota, "name")): Share(
            amount(text(quota, "nominalQuota")) or 0, amount(text(quota, "borrowingLimit"))
        )
        for flavor, quota in quotas(holder)
        if is_gpu_resource(text(quota, "name"))
    }


def holder_of_labels(obj: Object, template: dict[str, Any]) -> dict[str, Any]:
    """A job is queued as a whole, and any other object by its pods."""
    if obj["kind"] == "CronJob":
        return dig_map(obj, "spec", "jobTemplate")
    return obj if obj["kind"] in kinds("job") else template


class QueueObjects:
    def __init__(self, objects: Iterable[Object]) -> None:
        # By kind, and then by name or, for a LocalQueue, namespace and name.
        self._objects: dict[str, dict[str, Object]] = {}
        self.namespaces: dict[str, Object] = {}
        for obj in objects:
            group, kind, namespace, name = identity(obj)
            if group == "kueue.x-k8s.io":
                self._objects.setdefault(kind, {})[f"{namespace}/{name}".lstrip("/")] = obj
            elif kind == "Namespace":
                self.namespaces[name] = obj
        labels = {name: dig_map(obj, "metadata", "labels") for name, obj in self.namespaces.items()}
        self.managed = {name for name in labels if labels[name].get(names.MANAGED_LABEL) == "true"}

    def of(self, kind: str) -> dict[str, Object]:
        return self._objects.get(kind, {})

    @cached_property
    def queues(self) -> Queues:
        """Those of gpufleet's cohort."""
        members = (
            each
            for each in self.of("ClusterQueue").items()
            if text(each[1], "spec", "cohortName") == names.COHORT
        )
        spare = _shares(self.of("Cohort").get(names.COHORT, {}))
        return Queues(
            {name: _shares(obj) for name, obj in members},
            {key: share.guaranteed for key, share in spare.items()},
        )

    def local_queue(self, obj: Object, template: dict[str, Any]) -> str | None:
        """The namespace and name of the one that it asks for. None if Kueue leaves it alone."""
        namespace = text(obj, "metadata", "namespace")
        name = text(holder_of_labels(obj, template), "metadata", "labels", names.QUEUE_LABEL)
        return f"{namespace}/{name or names.LOCAL_QUEUE}" if namespace in self.managed else None

    def cluster_queue(self, obj: Object, template: dict[str, Any]) -> str:
        return text(
            self.of("LocalQueue").get(self.local_queue(obj, template) or ""), "spec", "clusterQueue"
        )

    def queued(self, demand: Demand) -> Demand:
        obj, template = demand.obj, demand.template
        if (queue := self.cluster_queue(obj, template)) not in self.queues.shares:
            return demand
        name = text(holder_of_labels(obj, template), "metadata", "labels", names.PRIORITY_LABEL)
        value = dig(self.of("WorkloadPriorityClass").get(name), "value")
        notes, gang = (
            dig_map(template, "metadata", "annotations"),
            obj["kind"] in (*kinds("job"), "CronJob"),
        )
        return replace(
            demand,
            queue=queue,
            priority=value if isinstance(value, int) else 0,
            gang=gang,
            is_placed_whole=gang and not notes.keys().isdisjoint(names.TOPOLOGY_KEYS),
            nvlink="rack"
            if demand.nvlink and notes.get(names.REQUIRED_TOPOLOGY) == CLIQUE
            else demand.nvlink,
        )
