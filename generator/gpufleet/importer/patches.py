"""Turns what still differs between the site's objects and the draft's into patches."""

from collections import defaultdict
from collections.abc import Container, Mapping

from gpufleet.dumps.reading import Dumped
from gpufleet.extension.built import Built
from gpufleet.extension.importing.differences import difference, metadata_difference
from gpufleet.extension.importing.draft import COVERED, Counterpart, Draft, non_empty
from gpufleet.extension.importing.site import Site, name_of
from gpufleet.extension.importing.steps import KindPatching
from gpufleet.extension.importing.values import Data, leaves, take
from gpufleet.kube.kinds import kinds
from gpufleet.kube.merging import without_nulls
from gpufleet.kube.objects import Object, copy, describe, dig, dig_map, identity, put


def _olm_patch(site: Site, draft: Draft, dumped: Dumped, ours: Data) -> Data:
    theirs = without_nulls(site.spec_of(dumped))
    if dumped.obj["kind"] == "Subscription":
        theirs.setdefault("installPlanApproval", "Automatic")
    return difference(theirs, ours, {}, exact=True)


# The kinds that are no one feature's.
COMMON_KINDS = {
    "Namespace": KindPatching(lambda *_: {}, only_if_there=False, negotiable=False),
    "ConfigMap": KindPatching(lambda *_: {}, only_if_there=False, negotiable=True),
    "Subscription": KindPatching(_olm_patch, only_if_there=False, negotiable=False),
    "OperatorGroup": KindPatching(_olm_patch, only_if_there=False, negotiable=False),
}


def add_patches(
    site: Site, draft: Draft, built: Built, patching: Mapping[str, KindPatching]
) -> None:
    namespaces = [Counterpart(dumped, name_of(dumped)) for dumped in site.of("Namespace")]
    pairs: dict[tuple[str, ...], tuple[Object, Counterpart]] = {}
    for counterpart in [*draft.counterparts, *namespaces]:
        alike = built.objects(counterpart.theirs.obj["kind"])
        if ours := next((o for o in alike if counterpart.name in (None, _stem(built, o))), None):
            pairs[identity(ours)] = ours, counterpart
    optional = [kind for kind, how in patching.items() if how.only_if_there]
    _remove_unmatched(draft, built, optional, pairs.keys())
    merges: dict[str, list[tuple[str, Counterpart, Data]]] = defaultdict(list)
    for ours, counterpart in pairs.values():
        theirs, kind = counterpart.theirs, ours["kind"]
        site.use(theirs)
        spec = patching[kind].spec_patch(site, draft, theirs, copy(dig_map(ours, "spec")))
        metadata = site.safe(metadata_difference(theirs.obj, ours), describe(theirs.obj))
        if name_of(theirs) != ours["metadata"]["name"]:
            metadata = {"name": name_of(theirs)} | metadata
        data = difference(dig_map(theirs.obj, "data"), dig_map(ours, "data"), {}, exact=True)
        merge = {"metadata": metadata, "spec": spec, "data": site.safe(data, describe(theirs.obj))}
        merges[kind].append((_stem(built, ours), counterpart, non_empty(merge)))
    for kind, found in merges.items():
        is_all = len(found) == len(list(built.objects(kind))) or kind in optional
        is_shared = is_all and (len(found) > 1 or kind in kinds("singleton"))
        if is_shared and kind != "ConfigMap" and (common := _take_common([m for *_, m in found])):
            draft.add_patch(kind, {"kind": kind}, {"merge": common})
        for name, counterpart, merge in found:
            if merge:
                target = {"kind": kind, "name": name}
                comment = counterpart.comment if dig(merge, *counterpart.comment_path) else ""
                draft.add_patch(f"{kind}-{name}", target, {"merge": merge}, comment)


def _stem(built: Built, obj: Object) -> str:
    return built.origin(obj).stem or str(obj["metadata"]["name"])


def _remove_unmatched(
    draft: Draft, built: Built, optional: list[str], matched: Container[tuple[str, ...]]
) -> None:
    subscriptions = (obj for obj in built.objects("Subscription") if identity(obj) in matched)
    subscribed = {obj["metadata"]["namespace"] for obj in subscriptions}
    remove, why = {"remove": True}, "the site has none, or it is not in the input"
    for kind in ("OperatorGroup", *optional):
        every = list(built.objects(kind))
        names = [_stem(built, obj) for obj in every if identity(obj) not in matched]
        if kind == "OperatorGroup":
            # A running install has one already, and OLM stops at a second.
            names = [name for name in names if name in subscribed]
        if covered := [name for name in names if COVERED in name]:
            covers = "one of the site's policies covers several ports or pools"
            draft.add_patch("covered-ports", {"kind": kind, "name": f"*{COVERED}*"}, remove, covers)
        if names and len(names) == len(every):
            draft.add_patch(f"no-{kind}", {"kind": kind}, remove, why)
            continue
        for name in names:
            if name not in covered:
                draft.add_patch(f"no-{kind}-{name}", {"kind": kind, "name": name}, remove, why)


def _take_common(merges: list[Data]) -> Data:
    """What every object of a kind needs is written once."""
    common: Data = {}
    others = [dict(leaves(merge)) for merge in merges[1:]]
    for path, value in list(leaves(merges[0])):
        if path and all(path in other and other[path] == value for other in others):
            put(common, path, value)
            for merge in merges:
                take(merge, *path)
    return common
