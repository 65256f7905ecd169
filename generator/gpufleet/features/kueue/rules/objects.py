"""Kueue's own objects and settings, as they are after patches, in a cluster that has our queues."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.inspection import blame, is_changed, texts
from gpufleet.extension.object_checks import (
    Flaw,
    checks_edited,
    checks_values,
    read_yaml,
)
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error, warning
from gpufleet.features.kueue import names
from gpufleet.features.kueue.install import FRAMEWORKS, has_racks
from gpufleet.features.kueue.reading import QueueObjects, quotas
from gpufleet.features.nvlink.build import CHANNEL_CLASS
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps, text
from gpufleet.kube.quantities import amount
from gpufleet.kube.selectors import HOSTNAME, by_label_selector, selects
from gpufleet.model.cluster import Cluster

_WEBHOOKS = "kubernetes-sigs/kueue pkg/webhooks/"
_NARROW = "List fewer pools in each queued tenant's `pools`."

BROKEN = error(
    "queue-broken",
    reason="Kueue refuses such an object, or keeps its queue inactive, so that it admits nothing.",
    fix="Take this out of the patch.",
    source=f"{_WEBHOOKS}; apis/kueue/v1beta2/",
)
NO_RECLAIM = warning(
    "queue-cannot-reclaim",
    reason="Without `reclaimWithinCohort`, GPUs that a tenant has lent come back only when the "
    "borrower's job ends.",
    fix="Leave `preemption.reclaimWithinCohort: Any`.",
    source="kubernetes-sigs/kueue pkg/scheduler/preemption/",
)


def _size_flaws(obj: Object) -> Iterator[Flaw]:
    groups = dig_maps(obj, "spec", "resourceGroups")
    sizes = [(len(texts(g.get("coveredResources"))), len(dig_maps(g, "flavors"))) for g in groups]
    for what, number, most in (
        ("resource groups", len(groups), 16),
        ("resources in a group", max((r for r, _ in sizes), default=0), 64),
        ("flavors in a group", max((f for _, f in sizes), default=0), 64),
        ("quotas in a group", max((r * f for r, f in sizes), default=0), 512),
        ("resources or flavors", max(map(sum, zip(*sizes, strict=True)), default=0), 256),
    ):
        if number > most:
            yield "resourceGroups", f"has {number} {what}, and may have {most}", _NARROW
            return


def _quota_flaws(found: QueueObjects, obj: Object) -> Iterator[Flaw]:
    groups = dig_maps(obj, "spec", "resourceGroups")
    listed = [name for group in groups for name in texts(group.get("coveredResources"))]
    flavors = [text(flavor, "name") for group in groups for flavor in dig_maps(group, "flavors")]
    for kin in (listed, flavors):
        if len(set(kin)) < len(kin):
            name = next(name for name in kin if kin.count(name) > 1)
            yield name, f"lists {name} twice"
    for group in groups:
        for flavor in dig_maps(group, "flavors"):
            name, own = (
                text(flavor, "name"),
                [text(r, "name") for r in dig_maps(flavor, "resources")],
            )
            if name not in found.of("ResourceFlavor"):
                yield name, f"names the flavor {name}, which is not in the tree"
            elif own != texts(group.get("coveredResources")):
                yield (
                    "resources",
                    f"does not list the covered resources, in order, for the flavor {name}",
                )
                break
    in_cohort = obj["kind"] == "Cohort" or dig(obj, "spec", "cohortName")
    for _, quota in quotas(obj):
        given = {
            key: text(quota, key)
            for key in ("nominalQuota", "borrowingLimit", "lendingLimit")
            if key in quota
        }
        if negative := [key for key, value in given.items() if value.startswith("-")]:
            yield negative[0], f"has a negative {negative[0]}"
        elif given.keys() - {"nominalQuota"} and not in_cohort:
            yield "cohortName", "has a limit on borrowing or lending, and no cohort"
            return
        elif (amount(given.get("lendingLimit")) or 0) > (amount(given.get("nominalQuota")) or 0):
            yield "lendingLimit", "lends more than its nominal quota"


def _flaws(found: QueueObjects, obj: Object) -> Iterator[Flaw]:
    kind, spec = obj["kind"], dig_map(obj, "spec")
    if kind in ("ClusterQueue", "Cohort"):
        yield from _size_flaws(obj)
        yield from _quota_flaws(found, obj)
        borrows = text(spec, "preemption", "borrowWithinCohort", "policy") not in ("", "Never")
        if borrows and not _reclaims(obj):
            yield "borrowWithinCohort", "has `borrowWithinCohort` without `reclaimWithinCohort`"
    elif kind == "LocalQueue":
        name, namespace = text(spec, "clusterQueue"), text(obj, "metadata", "namespace")
        selector = dig(found.of("ClusterQueue").get(name), "spec", "namespaceSelector")
        labels = dig_map(found.namespaces.get(namespace), "metadata", "labels") | {
            "kubernetes.io/metadata.name": namespace
        }
        if name not in found.of("ClusterQueue"):
            yield "clusterQueue", f"names the ClusterQueue {name}, which is not in the tree"
        elif not isinstance(selector, dict) or (
            namespace in found.namespaces and not selects(by_label_selector(selector), labels)
        ):
            yield (
                "namespaceSelector",
                f"is in a namespace that the ClusterQueue {name} does not select",
            )
        elif namespace in found.namespaces and namespace not in found.managed:
            yield names.MANAGED_LABEL, f"is in a namespace without the label {names.MANAGED_LABEL}"
    elif kind == "ResourceFlavor":
        for key in ("nodeLabels", "nodeTaints", "tolerations"):
            if len(dig_map(spec, key) or dig_maps(spec, key)) > 8:
                yield (
                    key,
                    f"has more than 8 {key}",
                    "Give the pool fewer taints, or a shorter `selector`.",
                )
        topology = text(spec, "topologyName")
        if topology and not (spec.get("nodeLabels") and topology in found.of("Topology")):
            yield "topologyName", f"needs a node label, and the Topology {topology} in the tree"
    elif kind == "Topology":
        levels = [text(level, "nodeLabel") for level in dig_maps(spec, "levels")]
        if not 0 < len(set(levels)) == len(levels) <= 16 or HOSTNAME in levels[:-1]:
            yield "levels", "needs 1 to 16 different levels, with the host name only last"


def _reclaims(obj: Object) -> bool:
    return text(obj, "spec", "preemption", "reclaimWithinCohort") not in ("", "Never")


@checks_outcome(BROKEN)
def queues_can_admit(outcome: Outcome) -> Iterator[Problem]:
    if not outcome.built.queues:
        return
    found, patches = QueueObjects(outcome.built.objects()), outcome.cluster.spec.patches
    for obj in (each for each in outcome.built.objects() if each["apiVersion"] == names.API):
        for word, flaw, *fix in _flaws(found, obj):
            problem = blame(outcome, obj, word, f"{describe(obj)} {flaw}", *fix)
            # What it names was changed or removed, and it was not.
            is_indirect = patches and not fix and not is_changed(outcome, obj)
            yield problem._replace(path=("patches",)) if is_indirect else problem


@checks_edited(NO_RECLAIM, "ClusterQueue")
def lenders_get_their_gpus_back(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if text(obj, "spec", "cohortName") == names.COHORT and not _reclaims(obj):
        yield "reclaimWithinCohort", "lends GPUs that it cannot take back"


def _setting_flaws(cluster: Cluster, config: dict[str, Any]) -> Iterator[tuple[str, str]]:
    listed = texts(dig(config, "integrations", "frameworks"))
    for name in FRAMEWORKS.values() if cluster.is_openshift else FRAMEWORKS:
        if name not in listed:
            yield (
                "frameworks",
                f"leaves out the framework {name}, whose work then bypasses the queues",
            )
            break
    mappings = dig_maps(config, "resources", "deviceClassMappings")
    classes = [name for each in mappings for name in texts(each.get("deviceClassNames"))]
    if has_racks(cluster) and CHANNEL_CLASS not in classes:
        yield (
            "deviceClassMappings",
            f"does not map {CHANNEL_CLASS}, so no job on a rack is admitted",
        )
    elif len(mappings) > 16 or len(set(classes)) < len(classes):
        yield "deviceClassMappings", "has more than 16 mappings, or a device class in two"


@checks_edited(BROKEN, "Kueue")
def the_operator_queues_our_work(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if outcome.built.queues:
        yield from _setting_flaws(outcome.cluster, dig_map(obj, "spec", "config"))


@checks_values("kueue")
def the_chart_queues_our_work(
    cluster: Cluster, values: dict[str, Any]
) -> Iterator[tuple[str, str]]:
    key = "managerConfig.controllerManagerConfigYaml"
    config = read_yaml(dig(values, *key.split(".")))
    flaws = [flaw for _, flaw in _setting_flaws(cluster, config)]
    if not dig(config, "managedJobsNamespaceSelector"):
        flaws.insert(
            0, "has no `managedJobsNamespaceSelector`, so no pod starts while Kueue is down"
        )
    yield from ((key, flaw) for flaw in flaws[:1])
