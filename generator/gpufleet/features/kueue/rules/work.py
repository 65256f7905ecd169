"""Final jobs and pods in a queued namespace: whether Kueue can admit them, and leaves Git be."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.inspection import namespace_of
from gpufleet.extension.object_checks import Flaw, blame_each
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error, warning
from gpufleet.features.kueue import names
from gpufleet.features.kueue.reading import QueueObjects, holder_of_labels, quotas
from gpufleet.features.mpi.launcher import launcher_of
from gpufleet.features.nvlink.build import RACK_AFFINITY, channel_templates
from gpufleet.kube.containers import command_line
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, containers, dig_map, dig_maps, pod_templates, text
from gpufleet.kube.quantities import amount
from gpufleet.model.demand import Demand
from gpufleet.model.pools import is_gpu_resource

_KUEUE = "kubernetes-sigs/kueue pkg/"

WAITS_FOR_EVER = error(
    "queue-cannot-admit",
    reason="Kueue leaves work suspended for ever if its queue or priority class is missing, if it "
    "asks for a resource or claim that the queue does not cover, or for a topology that it lacks.",
    fix="Remove it, or patch the tenant's ClusterQueue to cover it.",
    source=f"{_KUEUE}scheduler/flavorassigner/; {_KUEUE}dra/claims.go",
)
FIGHTS_GIT = error(
    "queue-fights-git",
    reason="Kueue sets `suspend`, and adds the flavor's labels and tolerations to a job. If Git "
    "has another value for such a field, the engine undoes that, or every later sync fails.",
    fix="Leave that field out, or give it all that the pool's workloads have.",
    source=f"{_KUEUE}controller/jobframework/reconciler.go; {_KUEUE}podset/podset.go",
)
LAUNCHER_TOO_EARLY = warning(
    "queued-launcher-does-not-wait",
    reason="Under Kueue `WaitForWorkersReady` does nothing. mpirun then fails while the workers "
    "still pull their image.",
    fix="Have the launcher first wait for sshd on each host of /etc/mpi/hostfile, as `type: mpi` "
    "does.",
    source="kubeflow/mpi-operator pkg/controller/mpi_job_controller.go",
)


def _queued(outcome: Outcome) -> Iterator[tuple[QueueObjects, Object, dict[str, Any]]]:
    if outcome.built.queues:
        found = QueueObjects(outcome.built.objects())
        for obj in outcome.built.objects(*kinds("workload")):
            templates = (template for template, _ in pod_templates(obj))
            yield from ((found, obj, each) for each in templates if found.local_queue(obj, each))


def _name_flaws(found: QueueObjects, obj: Object, template: dict[str, Any]) -> Iterator[Flaw]:
    queue = found.local_queue(obj, template)
    if queue not in found.of("LocalQueue"):
        fix = f"Remove the label {names.QUEUE_LABEL}."
        yield names.QUEUE_LABEL, f"names the LocalQueue {queue}, which is not in the tree", fix
    name = text(holder_of_labels(obj, template), "metadata", "labels", names.PRIORITY_LABEL)
    if name and name not in found.of("WorkloadPriorityClass"):
        fix = "Use the workload's `priority`."
        yield (
            names.PRIORITY_LABEL,
            f"names the priority class {name}, which is not in the tree",
            fix,
        )


def _cover_flaws(
    outcome: Outcome, queue: Object, obj: Object, template: dict[str, Any]
) -> Iterator[Flaw]:
    covered = {text(quota, "name") for _, quota in quotas(queue)}
    for container in containers(template):
        asked = dig_map(container, "resources", "limits") | dig_map(
            container, "resources", "requests"
        )
        # A GPU resource has rules of its own.
        for name in (n for n in asked if n not in covered and not is_gpu_resource(n)):
            if amount(str(asked[name])):
                yield name, f"asks for {name}, which its queue does not cover"
    claims = dig_maps(template, "spec", "resourceClaims")
    channels = channel_templates(outcome.built.objects("ComputeDomain")) if claims else set()
    for claim in claims:
        name = text(claim, "resourceClaimTemplateName")
        if not name:
            yield (
                "resourceClaimName",
                "shares a ResourceClaim, which Kueue never admits",
                "Use a template.",
            )
        elif (namespace_of(obj), name) in channels and names.CHANNEL not in covered:
            yield (
                name,
                "claims an NVLink channel, which its queue does not cover",
                "Set `nvlinkNodes`.",
            )
        elif (namespace_of(obj), name) not in channels and not _has_own_mappings(outcome):
            fix = (
                "Map its device class in Kueue's settings, and cover that name in the ClusterQueue."
            )
            yield name, f"claims {name}, whose device class Kueue does not know", fix


def _has_own_mappings(outcome: Outcome) -> bool:
    cluster = outcome.cluster
    is_patched = any(obj["kind"] == "Kueue" for obj in outcome.edited)
    has_config = "managerConfig" in cluster.spec.operators.kueue.values
    return is_patched or has_config or not cluster.installs("kueue")


@checks_outcome(WAITS_FOR_EVER)
def queues_can_admit_their_work(outcome: Outcome) -> Iterator[Problem]:
    for found, obj, template in _queued(outcome):
        flaws = list(_name_flaws(found, obj, template))
        if queue := found.of("ClusterQueue").get(found.cluster_queue(obj, template)):
            flaws += _cover_flaws(outcome, queue, obj, template)
        yield from blame_each(outcome, obj, flaws)


def _flavored(outcome: Outcome) -> Iterator[tuple[QueueObjects, Demand, list[Object]]]:
    """Each queued demand, with the flavors of its pools."""
    found = QueueObjects(outcome.built.objects() if outcome.built.queues else ())
    by_pool = {names.pool_name(name): obj for name, obj in found.of("ResourceFlavor").items()}
    for demand in (each for each in outcome.built.demands if each.queue):
        pools = (name for name in demand.pools if name in by_pool)
        advertising = [
            n
            for n in pools
            if not demand.requests.keys().isdisjoint(outcome.cluster.pools[n].advertised)
        ]
        if advertising:
            yield found, demand, [by_pool[name] for name in advertising]


def _topology_flaws(
    found: QueueObjects, template: dict[str, Any], flavors: list[Object]
) -> Iterator[Flaw]:
    notes = dig_map(template, "metadata", "annotations")
    asked = [key for key in names.TOPOLOGY_KEYS if key in notes]
    topologies = [found.of("Topology").get(text(f, "spec", "topologyName")) for f in flavors]
    levels = {
        text(level, "nodeLabel")
        for each in topologies
        for level in dig_maps(each, "spec", "levels")
    }
    if not asked and all(topologies):
        fix = f'Give its pods the annotation `{names.ANY_TOPOLOGY}: "true"`.'
        yield "annotations", "asks for no topology, which its pool's flavor needs", fix
    for key in asked:
        if not levels or (key != names.ANY_TOPOLOGY and notes[key] not in levels):
            yield (
                key,
                f"has {key}: {notes[key]}, a topology that its pool lacks",
                "Remove the annotation.",
            )
    if asked and dig_maps(template, *RACK_AFFINITY):
        yield (
            "podAffinity",
            "has a pod affinity, which Kueue ignores when it picks nodes",
            "Remove it.",
        )


@checks_outcome(WAITS_FOR_EVER)
def topologies_suit_their_pools(outcome: Outcome) -> Iterator[Problem]:
    for found, demand, flavors in _flavored(outcome):
        yield from blame_each(outcome, demand.obj, _topology_flaws(found, demand.template, flavors))


@checks_outcome(FIGHTS_GIT)
def git_leaves_kueue_its_fields(outcome: Outcome) -> Iterator[Problem]:
    for _, demand, flavors in _flavored(outcome):
        obj, spec, flaws = demand.obj, dig_map(demand.template, "spec"), list[Flaw]()
        if obj["kind"] not in kinds("job"):
            continue
        if "suspend" in dig_map(obj, "spec") | dig_map(obj, "spec", "runPolicy"):
            flaws.append(("suspend", "sets `suspend`, which is Kueue's to set"))
        selector, tolerations = dig_map(spec, "nodeSelector"), dig_maps(spec, "tolerations")
        if selector and any(
            not dig_map(f, "spec", "nodeLabels").items() <= selector.items() for f in flavors
        ):
            flaws.append(
                ("nodeSelector", "has a nodeSelector to which Kueue would add its pool's labels")
            )
        if tolerations and any(
            t not in tolerations for f in flavors for t in dig_maps(f, "spec", "tolerations")
        ):
            flaws.append(("tolerations", "has tolerations to which Kueue would add its pool's"))
        yield from blame_each(outcome, obj, flaws)


@checks_outcome(LAUNCHER_TOO_EARLY)
def launchers_wait_for_their_workers(outcome: Outcome) -> Iterator[Problem]:
    for demand in outcome.built.demands:
        if demand.queue and demand.obj["kind"] == "MPIJob":
            program = "".join(command_line(launcher_of(demand.obj))[:1])
            spec = dig_map(demand.obj, "spec", "mpiReplicaSpecs", "Launcher", "template", "spec")
            if program.endswith(("mpirun", "mpiexec")) and not spec.get("initContainers"):
                flaw = "command", "is queued, and its launcher does not wait for its workers"
                yield from blame_each(outcome, demand.obj, [flaw])
