"""Groups like nodes into pools."""

import json
import re
from collections import Counter, defaultdict
from itertools import combinations

from msgspec.structs import replace

from gpufleet.dumps.gpus import NodeGpus
from gpufleet.extension.importing.draft import Draft, DraftPool, non_empty
from gpufleet.extension.importing.nodes import Machine, NodeSelection, node_os
from gpufleet.extension.importing.site import Site, labels_of
from gpufleet.extension.importing.values import Data, commonest, flag, new_name, range_list
from gpufleet.extension.shared_rules import NODE_TWICE
from gpufleet.features.gpu.build.configs import UNLABELLED
from gpufleet.features.gpu.importing.configs import GpuConfigs, shares
from gpufleet.features.gpu.importing.mig_layouts import layout_of, mig_groups
from gpufleet.findings import listing
from gpufleet.kube.selectors import by_labels, selects
from gpufleet.model.cluster import WHOLE
from gpufleet.model.patterns import common_name, matching
from gpufleet.model.pools import (
    DRIVER_LABEL,
    MIG_DISABLED,
    MIG_LABEL,
    MIG_STATE_LABEL,
    PLUGIN_LABEL,
    POOL_LABEL,
)

# Nodes that carry one of these come and go, under new names.
_AUTOSCALED = (
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "karpenter.sh/nodepool",
    "kubernetes.azure.com/agentpool",
)


def make_pools(site: Site, draft: Draft) -> None:
    machines, pools, configs = draft.machines, draft.pools, draft.recall(GpuConfigs)
    alike: dict[tuple[object, ...], list[Machine]] = defaultdict(list)
    for machine in machines:
        _undo_unlabelled_sharing(machine, configs)
        alike[_likeness(draft, machine)].append(machine)
    systems = [node_os(members[0].labels, members[0].info) for members in alike.values()]
    if not draft.is_openshift and (usual := commonest(systems)):
        draft.spec["nodeOS"] = usual
    entries = draft.spec.setdefault("pools", {})
    cards = Counter(members[0].card[0] for members in alike.values())
    # The largest group of a card gets the plain name.
    for members in sorted(alike.values(), key=len, reverse=True):
        first = members[0]
        name = new_name(first.labels.get(POOL_LABEL) or _descriptive_name(first, cards), entries)
        pool = DraftPool(name, members, {})
        entries[name] = pool.spec
        pool.spec |= _found_by(site, pool, is_alone=cards[first.card[0]] == 1, others=machines)
        pool.spec |= _hardware(site, draft, pool, configs)
        if (config_name := _config_name(pool, pools, configs)) != name:
            pool.spec["configName"] = config_name
        pools.append(pool)
    _excuse_patterns(site, pools)
    _keep_selectors(site, pools, draft.selections)
    _note_oddities(site, pools, configs)


def _undo_unlabelled_sharing(machine: Machine, configs: GpuConfigs) -> None:
    """Without GPU Feature Discovery, only the plugin's config tells shares from GPUs."""
    gpus = machine.gpus
    if not machine.is_real or gpus.product or gpus.instances or gpus.replicas:
        return
    mode, _, replicas = shares(configs.plugin_config(machine))
    offered, each = gpus.devices.get(WHOLE, 0), replicas.get(WHOLE, 0)
    if each and offered and offered % each == 0:
        count = offered // each
        counted = replace(gpus, count=count, devices={WHOLE: count})
        machine.gpus = replace(counted, sharing=mode, replicas={WHOLE: each})


def _likeness(draft: Draft, machine: Machine) -> tuple[object, ...]:
    gpus, labels = machine.gpus, machine.labels
    mig_label = labels.get(MIG_LABEL, MIG_DISABLED)
    return (
        machine.card[0],
        gpus.count,
        # A whole GPU that fell off the bus still counts.
        tuple(gpus.devices.items()) if gpus.instances else gpus.invalid_mig,
        (gpus.strategy, gpus.sharing, gpus.renamed, *gpus.replicas.items()),
        (labels.get(POOL_LABEL), labels.get(PLUGIN_LABEL), mig_label),
        (frozenset(machine.taints).union(machine.ruled_taints), machine.ruled_taints),
        "" if draft.is_openshift else node_os(labels, machine.info),
        json.dumps([machine.found_by, machine.extra_labels]),
        tuple(machine.name in selection.members for selection in draft.selections),
    )


def _descriptive_name(machine: Machine, cards: Counter[str]) -> str:
    gpu_id, gpus = machine.card[0], machine.gpus
    model = re.sub(r"^geforce-|-(?:sxm|pcie|nvl|[0-9]+gb).*", "", gpu_id)
    if cards[gpu_id] == 1:
        return model
    mode = {"mps": "mps", "time-slicing": "shared"}.get(gpus.sharing or "", "")
    return "-".join(filter(None, (model, "mig" if gpus.instances else "", mode)))


def _found_by(site: Site, pool: DraftPool, *, is_alone: bool, others: list[Machine]) -> Data:
    first, size = pool.machines[0], len(pool.machines)
    by_card = first.found_by == {"nodeCount": 1}
    # A rule that also takes in unlike nodes cannot stand for this pool.
    sharers = sum(other.found_by == first.found_by for other in others) if first.found_by else 0
    if first.is_real and (pattern := first.found_by.get("nodePattern")):
        sharers = len(matching(pattern, [other.name for other in others]))
    if (by_card and is_alone) or (first.found_by and not by_card and sharers == size):
        return first.found_by | {"nodeCount": size}
    if not first.is_real and first.found_by:
        return {"nodeCount": size} | first.found_by
    if first.found_by:
        site.notes.ask(
            f"Pool {pool.name} lists its nodes, since the site's rule for them also takes in "
            "unlike ones. Give it a `nodePattern`, or new nodes will be in no pool."
        )
    if any(key in first.labels for key in _AUTOSCALED):
        if is_alone:
            site.notes.guess(
                f"Pool {pool.name} is in a cloud node group, so it is found by its card, not by "
                "names."
            )
            return {"nodeCount": size}
        site.notes.ask(
            f"Pool {pool.name} is in a cloud node group. Give it a `nodePattern`, or new nodes "
            "will be in no pool."
        )
    return {"nodes": range_list(machine.name for machine in pool.machines)}


def _excuse_patterns(site: Site, pools: list[DraftPool]) -> None:
    """Some name may match two of the site's patterns, although none of its nodes does."""
    patterns = [(pool, pool.spec["nodePattern"]) for pool in pools if "nodePattern" in pool.spec]
    for (other, theirs), (pool, ours) in combinations(patterns, 2):
        if name := common_name(theirs, ours):
            pool.spec["ignore"] = {NODE_TWICE.id: "no node's name matches two patterns"}
            site.notes.guess(
                f"No node will have a name, such as {name}, that fits the patterns of both "
                f"{other.name} and {pool.name}."
            )


def _hardware(site: Site, draft: Draft, pool: DraftPool, configs: GpuConfigs) -> Data:
    first, path = pool.machines[0], ("pools", pool.name)
    layouts, doubt = layout_of(first, configs)
    if doubt and first.is_real:
        site.notes.guess(f"Pool {pool.name}: {doubt}")
        draft.comments[*path, "mig" if any(layouts) else "gpusPerNode"] = "a guess"
    if not first.is_real:
        draft.comments |= {(*path, key): "a guess" for key in ("gpu", "gpusPerNode", "nodeCount")}
    elif not first.gpus.product and first.gpus.is_labelled:
        site.notes.guess(
            f"Pool {pool.name} has no product label, and is taken for {first.card[0]}."
        )
    elif not first.gpus.product:
        site.notes.guess(
            f"Pool {pool.name} has no GPU labels, so each nvidia.com/gpu is taken for one "
            f"{first.card[0]}, or for a share where its plugin config or the cloud's labels say so."
        )
    is_single = first.gpus.strategy == "single" and any(layouts) and not first.gpus.invalid_mig
    system = "" if draft.is_openshift else node_os(first.labels, first.info)
    repaired = [machine.name for machine in pool.machines if machine.is_in_maintenance]
    settings = {
        "gpu": first.card[0],
        "gpusPerNode": len(layouts),
        "mig": mig_groups(layouts),
        "migStrategy": is_single and "single",
        "sharing": _sharing(first.gpus, configs.plugin_config(first)),
        "maintenance": repaired and range_list(repaired),
        "taints": list(first.ruled_taints),
        "tolerate": [taint for taint in first.taints if taint not in first.ruled_taints],
        "labels": first.extra_labels,
        "nodeOS": system != draft.spec.get("nodeOS") and system,
    }
    return non_empty(settings)


def _sharing(gpus: NodeGpus, config: Data) -> Data:
    if not gpus.sharing:
        return {}
    mode, settings, _ = shares(config)
    # Without the site's config, upstream's default is the one that refuses no running pod.
    refuses = flag(settings, "failRequestsGreaterThanOne", default=gpus.sharing == "mps")
    sharing = {
        "mode": gpus.sharing,
        "replicas": commonest(gpus.replicas.values()),
        "rename": gpus.renamed,
        "profiles": gpus.replicas.keys() != gpus.devices.keys() and list(gpus.replicas),
        "allowMultiple": not refuses and (gpus.sharing != "mps" or mode == "mps"),
    }
    return non_empty(sharing)


def _config_name(pool: DraftPool, earlier: list[DraftPool], configs: GpuConfigs) -> str:
    """The MIG label comes first: it is the one whose change stops pods."""
    mig_label = pool.machines[0].labels.get(MIG_LABEL) if "mig" in pool.spec else None
    wanted = mig_label or configs.plugin_key(pool.machines[0])
    taken = {other.spec.get("configName", other.name) for other in earlier}
    taken |= {MIG_DISABLED, UNLABELLED, ""}
    return wanted if wanted not in taken else new_name(pool.name, taken)


def _keep_selectors(site: Site, pools: list[DraftPool], selections: list[NodeSelection]) -> None:
    """Where the site's policies tell pools apart by labels, so does the spec."""
    nodes = [labels_of(node) for node in site.of("Node")]
    # NVIDIA's labels change with sharing and MIG.
    keys = {key for selection in selections for key in selection.selector or ()} - {
        POOL_LABEL,
        DRIVER_LABEL,
    }
    keys = {key for key in keys if not key.startswith("nvidia.com/")}
    selectors = []
    for pool in pools:
        first = pool.machines[0]
        if selector := {key: first.labels[key] for key in sorted(keys & first.labels.keys())}:
            is_listed = first.is_real and "nodes" in pool.spec
            terms = by_labels(selector)
            chosen = sum(selects(terms, labels) for labels in nodes)
            is_whole = all(selects(terms, machine.labels) for machine in pool.machines)
            # All or none: `check` takes a pool without a selector's label to lack it.
            if not (is_listed and is_whole and chosen == len(pool.machines)):
                return
            selectors.append((pool, selector))
    for pool, selector in selectors:
        pool.spec["selector"] = selector


def _note_oddities(site: Site, pools: list[DraftPool], configs: GpuConfigs) -> None:
    machines = [machine for pool in pools for machine in pool.machines]
    unsettled = [m.name for m in machines if m.labels.get(MIG_STATE_LABEL) not in (None, "success")]
    if unsettled:
        site.notes.ask(
            f"MIG is not in the state `success` on {listing(unsettled)}, so what they offer may "
            "not be what you meant."
        )
    for pool in pools:
        card, size = pool.spec["gpu"], pool.spec["gpusPerNode"]
        fuller = (p for p in pools if (p.spec["gpu"], p.spec["gpusPerNode"]) == (card, size + 1))
        if size > 1 and size % 2 and (other := next(fuller, None)):
            site.notes.ask(
                f"Pool {pool.name} has one GPU fewer than pool {other.name}. If a card has "
                "failed, merge the two."
            )
    keys = {configs.plugin_key(pool.machines[0]) for pool in pools}
    if configs.plugin and (lacking := keys - {"", *configs.plugin}):
        site.notes.guess(
            f"The plugin's ConfigMap has no config {listing(sorted(lacking))}, so the nodes' "
            "labels stand in."
        )
    idle = configs.plugin.keys() - keys - {UNLABELLED}
    idle |= configs.mig.keys() - {m.labels.get(MIG_LABEL) for m in machines} - {MIG_DISABLED}
    if unused := sorted(idle):
        site.notes.leave(f"Device-plugin and MIG configs that no node uses: {listing(unused)}.")
    if shares(configs.plugin.get(configs.default, {}))[2]:
        site.notes.leave(
            f"Config {configs.default} as the default: a GPU node that is in no pool will offer "
            "whole GPUs."
        )
