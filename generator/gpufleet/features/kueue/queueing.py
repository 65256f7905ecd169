"""Puts tenants' namespaces and workloads into their queues, and tells `capacity` of that."""

from typing import Any

from gpufleet.extension.built import Built
from gpufleet.extension.pods import gpu_templates
from gpufleet.features.kueue import names
from gpufleet.features.kueue.flavors import fit_only_its_flavor
from gpufleet.features.kueue.queues import COMPONENT, priority_class, queued_tenants
from gpufleet.features.kueue.reading import QueueObjects
from gpufleet.features.mpi.launcher import wait_for_workers
from gpufleet.features.nvlink.build import CLIQUE
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, dig_map, put
from gpufleet.model.cluster import Cluster, Workload


def queue_workloads(cluster: Cluster, built: Built) -> None:
    if not cluster.configures("kueue"):
        return
    tenants = {tenant.name for tenant in queued_tenants(cluster)}
    for namespace in built.objects("Namespace"):
        if namespace["metadata"]["name"] in tenants:
            _add(namespace, "labels", {names.MANAGED_LABEL: "true"})
    for workload in filter(cluster.is_queued, cluster.workloads.values()):
        component = built.of_workload(workload.name)
        component.waits_for += (COMPONENT,)
        for obj in component.objects:
            _queue(workload, obj)


def _add(holder: dict[str, Any], section: str, entries: dict[str, str]) -> None:
    """What the user wrote stands."""
    put(holder, ("metadata", section), entries | dig_map(holder, "metadata", section))


def _queue(workload: Workload, obj: Object) -> None:
    """Never `suspend`: Kueue sets it, and either value in Git would fight the engine."""
    # A job's labels cannot be edited, and are part of the hash in its name.
    labels = {names.QUEUE_LABEL: names.LOCAL_QUEUE, names.PRIORITY_LABEL: priority_class(workload)}
    for template in gpu_templates(obj):
        _add(obj if obj["kind"] in kinds("job") else template, "labels", labels)
        fit_only_its_flavor(workload.pool, template["spec"])
        # A flavor with a topology takes only pods that ask for one.
        asks = dig_map(template, "metadata", "annotations").keys() & names.TOPOLOGY_KEYS
        if workload.pool.spec.nvlink_nodes and not asks:
            _add(template, "annotations", _topology(workload))
    if obj["kind"] == "MPIJob":
        wait_for_workers(obj)


def _topology(workload: Workload) -> dict[str, str]:
    if workload.keeps_to_a_rack:
        return {names.REQUIRED_TOPOLOGY: CLIQUE}
    return (
        {names.PREFERRED_TOPOLOGY: CLIQUE} if workload.uses_nvlink else {names.ANY_TOPOLOGY: "true"}
    )


def tell_capacity(cluster: Cluster, built: Built) -> None:
    if cluster.configures("kueue"):
        found = QueueObjects(built.objects())
        built.queues, built.demands = found.queues, list(map(found.queued, built.demands))
