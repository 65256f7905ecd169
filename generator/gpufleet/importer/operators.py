"""Who installs each operator, and where: from Subscriptions, Helm releases and namespaces."""

from __future__ import annotations

import re

from gpufleet.catalog.stacks import stacks
from gpufleet.dumps import Dumped
from gpufleet.importer.claims import offered_as
from gpufleet.importer.gpu_configs import GpuConfigs
from gpufleet.importer.gpu_policy import GpuPolicy
from gpufleet.importer.pools import Group
from gpufleet.importer.rails import Rail
from gpufleet.importer.releases import Release
from gpufleet.importer.site import Counterpart, Draft, Site, labels_of, name_of, namespace_of
from gpufleet.importer.values import Data, commonest, flag, said, take
from gpufleet.kube.objects import describe, dig, dig_map, put, text, tolerate_all
from gpufleet.model.cluster import version_tuple

_TITLES = {
    "nfd": "Node Feature Discovery",
    "gpu": "the GPU Operator",
    "network": "the Network Operator",
    "sriov": "the SR-IOV operator",
}
# The kinds that live in an operator's namespace.
_NEIGHBOURS = {
    "nfd": ("NodeFeatureDiscovery",),
    "network": ("IPPool",),
    "sriov": ("SriovOperatorConfig", "SriovNetworkNodePolicy"),
}
_EXACT_VERSION = re.compile(r"v?[0-9]+\.[0-9]+\.[0-9]+")


def is_older(version: str, stack: str) -> bool:
    match = re.match(r"v?([0-9]{1,4}\.[0-9]{1,4})\b", version)
    return bool(match and version_tuple(match[1]) < version_tuple(stack))


class Installs:
    """Writes the draft's `operators`."""

    def __init__(
        self, site: Site, draft: Draft, policy: GpuPolicy, releases: dict[str, Release]
    ) -> None:
        self._site, self._draft, self._policy, self._releases = site, draft, policy, releases
        self._stack = stacks()[draft.spec["stack"]]

    def describe_gpu(self, configs: GpuConfigs) -> None:
        policy, release = self._policy, self._releases.get("gpu")
        annotations = dig_map(policy.dumped.obj, "metadata", "annotations") if policy.dumped else {}
        hints = [
            annotations.get("meta.helm.sh/release-namespace"),
            *map(namespace_of, configs.maps),
        ]
        hints += [
            name_of(d) for d in self._site.of("Namespace") if name_of(d).endswith("gpu-operator")
        ]
        is_running = policy.dumped is not None
        gpu = self._operator("gpu", next(filter(None, hints), ""), is_running=is_running)
        if policy.dumped:
            self._draft.counterparts.append(Counterpart(policy.dumped))
            usual = "gpu-cluster-policy" if self._draft.is_openshift else "cluster-policy"
            gpu |= said({"policyName": name_of(policy.dumped) != usual and name_of(policy.dumped)})
            self._note_helm(policy.dumped)
        nfd = self._operator("nfd", "", is_running=is_running)
        if (
            release
            and "nfd" not in self._releases
            and flag(release.values, "nfd", "enabled", default=True)
        ):
            nfd = self._bundled_nfd(gpu)
        self._set("nfd", nfd)
        self._set("gpu", gpu)
        for dumped in self._site.of("NodeFeatureDiscovery")[:1]:
            self._draft.counterparts.append(Counterpart(dumped))

    def describe_network(
        self, nic_policy: Dumped | None, rails: list[Rail], groups: list[Group]
    ) -> None:
        if not rails:
            return
        network = self._operator("network", "", is_running=True)
        if nic_policy:
            self._draft.counterparts.append(Counterpart(nic_policy))
        else:
            network = {"manage": "none"}
            self._site.notes.guess(
                "The hosts have their own NIC driver: the input holds no NicClusterPolicy."
            )
        self._set("network", network)
        sriov_rails = [rail for rail in rails if not rail.is_shared]
        if not sriov_rails:
            return
        for dumped in self._site.of("SriovOperatorConfig")[:1]:
            self._draft.counterparts.append(Counterpart(dumped))
        if self._draft.is_openshift:
            self._set("sriov", self._operator("sriov", "", is_running=True))
            return
        values = network.get("values", {})
        is_bundled = flag(take(values, "sriovNetworkOperator", "enabled"))
        sriov: Data = (
            said({"values": values.pop("sriov-network-operator", None)})
            if is_bundled
            else {"manage": "config"}
        )
        home = network.get("namespace", self._stack.charts["network"].namespace)
        namespace = self._neighbours("sriov") or home
        if namespace != home or not is_bundled:
            sriov["namespace"] = namespace
        offered = (offered_as(g.machines[0], rail.resource) for g in groups for rail in sriov_rails)
        written = text(take(sriov, "values", "operator", "resourcePrefix"))
        prefix = (commonest(offered) or "").partition("/")[0] or written
        if not prefix and not is_bundled:
            prefix = "nvidia.com" if nic_policy and namespace == home else "openshift.io"
            self._site.notes.guess(f"VFs are offered under {prefix}/: no node shows them.")
        if prefix and not (is_bundled and prefix == "nvidia.com"):
            sriov["resourcePrefix"] = prefix
        self._set("sriov", sriov)

    def _set(self, key: str, settings: Data) -> None:
        if settings:
            put(self._draft.spec, ("operators", key), settings)

    def _neighbours(self, key: str) -> str:
        return commonest(map(namespace_of, self._site.of(*_NEIGHBOURS.get(key, ())))) or ""

    def _operator(self, key: str, namespace: str, *, is_running: bool) -> Data:
        """`is_running`: whether other objects show that it is installed."""
        if self._draft.is_openshift:
            usual = self._stack.packages[key].namespace
            settings, home = self._subscribed(key)
        else:
            usual = self._stack.charts[key].namespace
            settings, home = self._released(key)
        if settings is None:
            settings = {"manage": "config"} if is_running else {}
            if is_running:
                self._draft.comments["operators", key, "manage"] = "its install is not in the input"
        home = home or namespace or self._neighbours(key) or usual
        return settings | said({"namespace": home != usual and home})

    def _subscribed(self, key: str) -> tuple[Data | None, str]:
        package, site = self._stack.packages[key], self._site
        found = next(
            (d for d in site.of("Subscription") if text(d.obj, "spec", "name") == package.name),
            None,
        )
        if found is None:
            return None, ""
        spec, home = dig_map(found.obj, "spec"), namespace_of(found)
        self._draft.counterparts.append(Counterpart(found, package.name))
        for group in site.of("OperatorGroup"):
            if namespace_of(group) == home:
                self._draft.counterparts.append(Counterpart(group, home or package.namespace))
        channel, source = text(spec, "channel"), text(spec, "source")
        settings = {
            "channel": channel != package.channel and channel,
            "repo": source != package.catalog and source,
            "approval": text(spec, "installPlanApproval") == "Manual" and "Manual",
            "version": text(spec, "startingCSV").partition(f"{package.name}.")[2],
        }
        return said(settings), home

    def _released(self, key: str) -> tuple[Data | None, str]:
        release, chart = self._releases.get(key), self._stack.charts[key]
        if release is None:
            return None, ""
        if release.name not in ("", chart.name) or (
            key == "network" and flag(release.values, "deployCR")
        ):
            self._site.notes.leave(
                f"Helm release {release.name or chart.name} and the chart's own values: gpufleet "
                "would install a second one beside it, so it stays yours."
            )
            return {"manage": "config"}, release.namespace
        if release.owner:
            self._site.notes.ask(
                f"{describe(release.owner.obj)} installs {_TITLES[key]}. Deleting it uninstalls "
                "the chart, so hand it over as docs/guides/adoption.md says."
            )
        version = release.version if _EXACT_VERSION.fullmatch(release.version) else ""
        if key == "gpu" and is_older(self._policy.version or version, self._draft.spec["stack"]):
            version = ""
            take(release.values, "operator", "version")
        elif release.version and not version:
            self._site.notes.guess(
                f"Chart {chart.name} is {chart.version}, not `{release.version}`."
            )
        if release.owner and dig(release.values, "operator", "upgradeCRD") is False:
            take(release.values, "operator", "upgradeCRD")  # As ours is, under an engine.
        repo = release.repo.rstrip("/")
        settings = {
            "version": version.removeprefix("v") != chart.version.removeprefix("v") and version,
            "repo": repo not in (chart.repo, "https://nvidia.github.io/gpu-operator") and repo,
            "values": release.values,
        }
        return said(settings), release.namespace

    def _bundled_nfd(self, gpu: Data) -> Data:
        """Without its worker, nodes lose their labels, and with them the driver."""
        self._draft.comments["operators", "nfd", "manage"] = (
            "it comes with the GPU Operator's chart"
        )
        if gpu.get("manage") != "config":
            put(gpu, ("values", "nfd", "enabled"), True)
            worker = dig_map(gpu, "values", "node-feature-discovery", "worker")
            if "tolerations" not in worker and any(
                "tolerate" in pool for pool in self._draft.spec["pools"].values()
            ):
                put(
                    gpu,
                    ("values", "node-feature-discovery", "worker", "tolerations"),
                    tolerate_all(),
                )
        return {"manage": "config"}

    def _note_helm(self, dumped: Dumped) -> None:
        policy, notes, stack = self._policy, self._site.notes, self._draft.spec["stack"]
        if self._draft.is_openshift:
            return
        if is_older(policy.version, stack):
            notes.ask(
                f"The GPU Operator is at {policy.version}, and the spec is for {stack}, the first "
                "whose chart can do without its own ClusterPolicy. Upgrade it, then import again."
            )
        if policy.from_values or labels_of(dumped).get("app.kubernetes.io/managed-by") == "Helm":
            notes.ask(
                f"Helm owns ClusterPolicy {name_of(dumped)}, and deletes it, drivers and all, once "
                "`deployCR` is off. Take it over as docs/guides/adoption.md says."
            )
