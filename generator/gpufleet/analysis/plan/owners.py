"""Things of which a cluster can have only one, and would have two."""

from collections.abc import Iterator
from itertools import combinations

from gpufleet.analysis.plan.features import feature_impacts
from gpufleet.analysis.plan.pruning import UNIT_KINDS
from gpufleet.extension.planning.comparison import Clash, Comparison, rivals
from gpufleet.extension.planning.edits import in_words
from gpufleet.extension.planning.first_sync import FirstSync
from gpufleet.kube.objects import Object, describe, dig_map, identity
from gpufleet.kube.releases import HELM_RELEASE

_TWO_GROUPS = (
    "OLM installs and upgrades nothing in a namespace that has two. Keep the old name with "
    "a patch, or set the operator's `manage: config`."
)


def clashes(c: Comparison) -> Iterator[Clash]:
    """Between an object in Git and one that stays on the cluster without being in Git."""
    for pair in combinations(c.after.of("OperatorGroup"), 2):
        if len({obj["metadata"].get("namespace") for obj in pair}) == 1:
            yield from rivals(c, list(pair), _TWO_GROUPS)
    for one, other in combinations([each for each in c.all_installs[1] if each.objects], 2):
        if one.key == other.key and c.differ_in_owner(one.objects[0], other.objects[0]):
            both = f"{describe(one.objects[0])} and {describe(other.objects[0])}"
            advice = f"Remove one, or set operators.{one.key}.manage to `config`."
            yield f"{both} would both install the {one.title}. {advice}", c.groups
    for feature in feature_impacts():
        yield from (clash for find in feature.clashes for clash in find(c))


def takeovers(c: Comparison, sync: FirstSync) -> Iterator[str]:
    """Live objects that another tool looks after, and would go on looking after."""
    units = {
        obj["metadata"]["name"] for obj in c.after.of(*UNIT_KINDS) if identity(obj) not in c.left
    }
    owned: dict[str, list[str]] = {}
    ours = (c.after.objects.keys() - c.left).union(map(identity, sync.replaced))
    for obj in sync.objects:
        if identity(obj) in ours and (owner := _owner(obj, units)):
            owned.setdefault(owner, []).append(describe(obj))
    for owner, names in owned.items():
        yield (
            f"{in_words(names)}: {owner} owns this now, and would undo or delete it. "
            "Release it there before the first sync."
        )


def _owner(obj: Object, our_units: set[str]) -> str | None:
    labels, notes = (dig_map(obj, "metadata", key) for key in ("labels", "annotations"))
    if release := notes.get(HELM_RELEASE):
        return f"the Helm release {release}"
    application = notes.get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
    engines = {
        "Argo CD Application": application.rpartition("_")[2],
        "Flux Kustomization": labels.get("kustomize.toolkit.fluxcd.io/name"),
    }
    for kind, name in engines.items():
        if name and name not in our_units:
            return f"the {kind} {name}"
    return "a Helm chart" if labels.get("app.kubernetes.io/managed-by") == "Helm" else None
