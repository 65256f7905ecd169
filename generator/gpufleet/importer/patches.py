"""Turns what still differs between the site's objects and the draft's into patches."""

from __future__ import annotations

from collections import defaultdict

from gpufleet.extension.rules import Outcome
from gpufleet.features.gpu.build.configs import PLUGIN_MAP, plugin_config
from gpufleet.importer.claims import Claim
from gpufleet.importer.differences import difference, metadata_difference
from gpufleet.importer.gpu_configs import GpuConfigs, shares
from gpufleet.importer.gpu_policy import GpuPolicy
from gpufleet.importer.policy_fields import NIC_POLICY_GONE
from gpufleet.importer.policy_patches import keep_upgrades_finishing, policy_patches
from gpufleet.importer.pools import Group
from gpufleet.importer.site import Counterpart, Draft, Site, name_of
from gpufleet.importer.values import Data, embedded, leaves, new_name, said, take
from gpufleet.kube.merging import merge_patch, without_nulls
from gpufleet.kube.objects import Object, describe, dig, dig_map, put
from gpufleet.yamltext import dump

# Adding one of these to a running cluster reconfigures nodes, or replaces a network.
_ONLY_IF_THERE = (
    "NVIDIADriver",
    "SriovNetworkNodePolicy",
    "SriovNetworkPoolConfig",
    "SriovNetwork",
    "SriovIBNetwork",
    "MacvlanNetwork",
    "IPoIBNetwork",
    "IPPool",
)
_MIRRORED = (
    *_ONLY_IF_THERE,
    "NicClusterPolicy",
    "SriovOperatorConfig",
    "Subscription",
    "OperatorGroup",
)
_SINGLETONS = ("ClusterPolicy", "NicClusterPolicy", "SriovOperatorConfig", "NodeFeatureDiscovery")
_STEADY = "keeps the driver's pods as they are; remove it in a maintenance window"


def _comment(kind: str, merge: Data) -> str:
    if dig(merge, "spec", "ipam"):
        return "replaces what the fabric's `subnets`, `exclude` and routes give this network"
    return _STEADY if kind == "ConfigMap" else ""


class Patcher:
    def __init__(self, site: Site, draft: Draft, outcome: Outcome) -> None:
        self._site, self._draft, self._outcome = site, draft, outcome
        self._built = outcome.built
        self._patches: Data = {}

    def patches(
        self, policy: GpuPolicy, configs: GpuConfigs, groups: list[Group], claims: list[Claim]
    ) -> Data:
        namespaces = [Counterpart(dumped, name_of(dumped)) for dumped in self._site.of("Namespace")]
        pairs = {
            id(ours): (ours, c)
            for c in [*self._draft.counterparts, *namespaces]
            if (ours := self._ours(c))
        }
        stale = [claim.dumped for claim in claims if claim.selector is None]
        self._remove_unmatched(set(pairs))
        merges: dict[str, list[tuple[Object, Data]]] = defaultdict(list)
        for ours, counterpart in pairs.values():
            theirs = counterpart.theirs
            self._site.use(theirs)
            if ours["kind"] == "ClusterPolicy":
                spec, steady = policy_patches(self._site, self._draft, policy, ours["spec"])
                if steady:
                    self._add(
                        "driver-pods",
                        {"kind": "ClusterPolicy"},
                        {"merge": {"spec": steady}},
                        _STEADY,
                    )
            else:
                spec = self._spec_patch(
                    counterpart, ours, keeps_selector=all(theirs is not d for d in stale)
                )
            metadata = self._site.safe(metadata_difference(theirs.obj, ours), describe(theirs.obj))
            if name_of(theirs) != ours["metadata"]["name"]:
                metadata = {"name": name_of(theirs)} | metadata
            data = difference(dig_map(theirs.obj, "data"), dig_map(ours, "data"), exact=True)
            merge = {
                "metadata": metadata,
                "spec": spec,
                "data": self._site.safe(data, describe(theirs.obj)),
            }
            merges[ours["kind"]].append((ours, said(merge)))
        for kind, found in merges.items():
            self._add_merges(kind, found)
        self._plugin_configs(groups, configs)
        return self._patches

    def _stem(self, obj: Object) -> str:
        return self._built.origin(obj).stem or str(obj["metadata"]["name"])

    def _ours(self, counterpart: Counterpart) -> Object | None:
        alike = self._built.objects(counterpart.theirs.obj["kind"])
        return next((obj for obj in alike if counterpart.name in (None, self._stem(obj))), None)

    def _add(self, name: str, target: Data, action: Data, comment: str = "") -> None:
        name = new_name(name, self._patches)
        self._patches[name] = {"target": target, **action}
        if comment:
            self._draft.comments["patches", name] = comment

    def _remove_unmatched(self, matched: set[int]) -> None:
        for kind in ("OperatorGroup", *_ONLY_IF_THERE):
            every = list(self._built.objects(kind))
            names = [self._stem(obj) for obj in every if id(obj) not in matched]
            if kind == "OperatorGroup":
                # A running install has one already, and OLM stops at a second.
                names = [name for name in names if self._has_subscription(name, matched)]
            why = "the site has none, or it is not in the input"
            if covered := [name for name in names if "-covered-" in name]:
                self._add(
                    "covered-ports",
                    {"kind": kind, "name": "*-covered-*"},
                    {"remove": True},
                    "one of the site's policies covers several ports or pools",
                )
            if names and len(names) == len(every):
                self._add(f"no-{kind}", {"kind": kind}, {"remove": True}, why)
                continue
            for name in names:
                if name not in covered:
                    self._add(
                        f"no-{kind}-{name}", {"kind": kind, "name": name}, {"remove": True}, why
                    )

    def _has_subscription(self, namespace: str, matched: set[int]) -> bool:
        return any(
            id(obj) in matched and obj["metadata"]["namespace"] == namespace
            for obj in self._built.objects("Subscription")
        )

    def _spec_patch(self, counterpart: Counterpart, ours: Object, *, keeps_selector: bool) -> Data:
        kind, site = ours["kind"], self._site
        theirs: Data = without_nulls(site.spec_of(counterpart.theirs))
        own = merge_patch({}, dig_map(ours, "spec"))
        if kind == "NodeFeatureDiscovery":
            return self._nfd_patch(counterpart, theirs, own)
        if kind not in _MIRRORED:
            return {}
        if kind == "SriovNetworkNodePolicy":
            if not keeps_selector:
                site.notes.guess(
                    f"{describe(counterpart.theirs.obj)} selects no node, so it gets the selector "
                    "of the pool that offers its resource."
                )
                theirs["nodeSelector"] = own["nodeSelector"]
            # The webhook sets it for InfiniBand.
            theirs.setdefault("isRdma", True)
        if kind == "Subscription":
            theirs.setdefault("installPlanApproval", "Automatic")
        for path in NIC_POLICY_GONE if kind == "NicClusterPolicy" else ():
            if take(theirs, *path):
                site.notes.leave(
                    f"{'.'.join(path)} of the NicClusterPolicy: the stack's operator has no such "
                    "field."
                )
        # An upgrade policy reaches no pod, so ours may say more than the site's.
        loose: Data = {}
        for holder in ((), ("ofedDriver",)):
            keep_upgrades_finishing(site, dig_map(theirs, *holder))
            policies = (
                dig_map(dig_map(spec, *holder).pop("upgradePolicy", None)) for spec in (theirs, own)
            )
            if found := difference(*policies, exact=False):
                put(loose, (*holder, "upgradePolicy"), found)
        if kind == "NVIDIADriver":
            for key in ("manager", "startupProbe", "default", "useOpenKernelModules"):
                theirs.setdefault(key, own.get(key))
            self._drop_own_map(theirs, own)
        patch = difference(without_nulls(theirs), own, exact=True)
        return dig_map(merge_patch(patch, loose, keep_nulls=True))

    def _drop_own_map(self, theirs: Data, own: Data) -> None:
        """A map of kernel parameters that we build gets the site's name by a patch of its own."""
        if "kernelModuleConfig" in own:
            theirs["kernelModuleConfig"] = own["kernelModuleConfig"]

    def _nfd_patch(self, counterpart: Counterpart, theirs: Data, own: Data) -> Data:
        source = take(theirs, "workerConfig", "configData")
        if take(theirs, "operand", "image"):
            self._site.notes.leave(
                "The image of NFD's operand: its operator supplies the one that suits it."
            )
        take(theirs, "operand", "imagePullPolicy")
        take(theirs, "operand", "servicePort")
        patch = difference(theirs, own, exact=False)
        place = counterpart.theirs.place
        config = without_nulls(embedded(source, place, "NFD's worker config"))
        if config and config != embedded(dig(own, "workerConfig", "configData"), place, ""):
            put(patch, ("workerConfig", "configData"), dump(config))
        return patch

    def _add_merges(self, kind: str, found: list[tuple[Object, Data]]) -> None:
        """What every object of the kind needs is written once."""
        is_all = len(found) == len(list(self._built.objects(kind))) or kind in _ONLY_IF_THERE
        common: Data = {}
        if is_all and (len(found) > 1 or kind in _SINGLETONS) and kind != "ConfigMap":
            others = [dict(leaves(merge)) for _, merge in found[1:]]
            for path, value in list(leaves(found[0][1])):
                if path and all(path in other and other[path] == value for other in others):
                    put(common, path, value)
                    for _, merge in found:
                        take(merge, *path)
        if common:
            self._add(kind, {"kind": kind}, {"merge": common})
        for ours, merge in found:
            if merge:
                target = {"kind": kind, "name": self._stem(ours)}
                self._add(
                    f"{kind}-{target['name']}",
                    target,
                    {"merge": merge},
                    _comment(kind, merge),
                )

    def _plugin_configs(self, groups: list[Group], configs: GpuConfigs) -> None:
        """Where a pool's config says more than `sharing` can."""
        data = {}
        for group in groups:
            pool, gpus = self._outcome.cluster.pools[group.name], group.machines[0].gpus
            ours, wanted = plugin_config(pool), plugin_config(pool)
            listed = shares(group.config)[2]
            replicas = {
                offer.resource.removesuffix(".shared"): gpus.replicas.get(offer.key)
                for offer in pool.offers
            }
            for resource in dig(wanted, "sharing", "timeSlicing", "resources") or ():
                resource["replicas"] = replicas[resource["name"]] or resource["replicas"]
            if wanted != ours:
                self._site.notes.ask(
                    f"Pool {pool.name} shares its profiles unequally, which `sharing` cannot say. "
                    "A patch keeps that, but `capacity` counts "
                    f"{group.spec['sharing']['replicas']} shares of each."
                )
            if listed and not gpus.replicas and any(key in listed for key in gpus.devices):
                self._site.notes.leave(
                    f"Sharing in {group.config_key}: pool {pool.name} does not advertise it."
                )
            rest = {
                key: value
                for key, value in group.config.items()
                if key not in ("version", "sharing")
            }
            rest = without_nulls(rest)
            take(rest, "flags", "migStrategy")
            wanted = merge_patch(wanted, said(rest))
            if wanted != ours:
                data[pool.config_name] = dump(wanted)
        if data:
            target = {"kind": "ConfigMap", "name": PLUGIN_MAP}
            self._add(
                "plugin-config",
                target,
                {"merge": {"data": data}},
                "replaces what these pools' `sharing` and `migStrategy` give",
            )
