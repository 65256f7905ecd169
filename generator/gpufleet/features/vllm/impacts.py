"""What a change to a ScaledObject does to the pods of its target."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpufleet.extension.planning.changes import Change
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.descriptors import NO_IMPACTS
from gpufleet.extension.planning.edits import edits, in_words
from gpufleet.kube.objects import describe, dig, pod_templates
from gpufleet.kube.scaling import replica_range, target_of
from gpufleet.kube.selectors import of_pods

_SHRINKS = "The number of replicas may fall, which stops some pods."


def _scalers(c: Comparison) -> Iterator[Change]:
    for old, new in c.pairs("ScaledObject"):
        obj, found = new or old, list(edits(dig(old, "spec"), dig(new, "spec")))
        if not (obj and found):
            continue
        summary = f"{describe(obj)}: {in_words(found)}"
        if not (old and new):
            summary = f"{describe(obj)} is {'new' if new else 'deleted'}"
        kind, namespace, name = target_of(obj)
        target = c.before.named(kind, name, namespace)
        is_wider = (
            old and new and all(edit.under("minReplicaCount", "maxReplicaCount") for edit in found)
        )
        if old and new and is_wider:
            is_wider = all(
                a <= b for a, b in zip(replica_range(old), replica_range(new), strict=True)
            )
        if is_wider or (not old and not target):
            yield change(summary, "none", objects=[obj])
            continue
        specs = [each.get("spec") for each, _ in (pod_templates(target) if target else ())]
        terms = [t for spec in specs for t in of_pods(spec, dig(spec, "affinity", "nodeAffinity"))]
        groups = c.selected(terms, None) if terms else c.gpu_groups
        yield change(summary, "restart", groups, _SHRINKS, [obj], "at-once")


IMPACTS = replace(NO_IMPACTS, classifiers=(_scalers,))
