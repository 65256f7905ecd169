"""The platform, its version, the distribution and the nodes' OS."""

from __future__ import annotations

import re

from gpufleet.catalog.stacks import OPENSHIFT_LAG, stacks
from gpufleet.importer.gpu_policy import GpuPolicy
from gpufleet.importer.releases import Release
from gpufleet.importer.site import Draft, Site, labels_of, name_of, namespace_of
from gpufleet.importer.values import Data, commonest, environment, flag
from gpufleet.kube.objects import dig_map, text
from gpufleet.model.cluster import version_tuple

_ASSUMED = {"openshift": "4.20", "kubernetes": "1.34"}
_KUBELET_MARKS = {"+rke2": "rke2", "+k3s": "k3s", "+k0s": "k0s", "-gke.": "gke"}
_PATH_MARKS = {"/rke2/": "rke2", "/k3s/": "k3s", "/k0s/": "k0s", "/microk8s/": "microk8s"}
# By `osImage`: the id in /etc/os-release, and the version as driver images' tags have it.
_SYSTEMS = (
    (r"Ubuntu ([0-9]+\.[0-9]+)", "ubuntu"),
    (r"Red Hat Enterprise Linux ([0-9]+)", "rhel"),
    (r"Rocky Linux ([0-9]+)", "rocky"),
    (r"Debian GNU/Linux ([0-9]+)", "debian"),
    (r"Amazon Linux ([0-9]+)", "amzn"),
    (r"Container-Optimized OS()", "cos"),
)
_OS_RELEASE = "feature.node.kubernetes.io/system-os_release"


def describe_platform(
    site: Site, draft: Draft, policy: GpuPolicy, releases: dict[str, Release]
) -> None:
    nodes = site.of("Node")
    kubelets = [text(node.obj, "status", "nodeInfo", "kubeletVersion") for node in nodes]
    # Midway through an upgrade, manifests must suit the oldest node.
    minor = min(
        (int(m[1]) for k in kubelets if (m := re.match(r"v?1\.([0-9]{1,2})\b", k))), default=0
    )
    platform = (
        "openshift" if _is_openshift(site, policy, releases, told=minor > 0) else "kubernetes"
    )
    if minor > OPENSHIFT_LAG:
        version = f"4.{minor - OPENSHIFT_LAG}" if platform == "openshift" else f"1.{minor}"
    else:
        version = _ASSUMED[platform]
        draft.comments["version",] = "a guess"
        site.notes.guess(f"The platform and version, {platform} {version}: no node tells them.")
    draft.spec |= {"platform": platform, "version": version}
    draft.spec["stack"] = _stack(site, policy, platform, version)
    if platform == "openshift":
        return
    paths = " ".join(environment(dig_map(policy.spec, "toolkit")).values())
    marks = [name for k in kubelets for mark, name in _KUBELET_MARKS.items() if mark in k]
    marks += ["microk8s" for node in nodes if "microk8s.io/cluster" in labels_of(node)]
    by_path = next((name for mark, name in _PATH_MARKS.items() if mark in paths), None)
    if distribution := commonest(marks) or by_path:
        draft.spec["distribution"] = distribution


def _is_openshift(
    site: Site, policy: GpuPolicy, releases: dict[str, Release], *, told: bool
) -> bool:
    if told:
        return any(
            "node.openshift.io/os_id" in labels_of(node)
            or "Linux CoreOS" in text(node.obj, "status", "nodeInfo", "osImage")
            for node in site.of("Node")
        )
    others = site.of(
        "Node", "ConfigMap", "SriovNetworkNodePolicy", "SriovNetwork", "SriovIBNetwork"
    )
    if site.of("Subscription", "NodeFeatureDiscovery") or any(
        namespace_of(dumped).startswith("openshift-")
        or "node.openshift.io/os_id" in labels_of(dumped)
        for dumped in others
    ):
        return True
    if policy.dumped is None or releases:
        return False
    # Only under OLM does a policy get by without naming its images.
    return (
        flag(policy.spec, "operator", "use_ocp_driver_toolkit")
        or name_of(policy.dumped) == "gpu-cluster-policy"
        or not text(policy.spec, "devicePlugin", "image")
    )


def _stack(site: Site, policy: GpuPolicy, platform: str, version: str) -> str:
    """The one nearest to the site's channel, or else the newest that runs on its platform."""
    here = {name: stack for name, stack in stacks().items() if platform in stack.platforms}
    if flag(policy.spec, "driver", "useNvidiaDriverCRD"):
        here = {name: stack for name, stack in here.items() if stack.per_pool_drivers}
    names = sorted(here, key=version_tuple, reverse=True)
    for dumped in site.of("Subscription"):
        line = re.fullmatch(r"v([0-9]{1,4}\.[0-9]{1,4})", text(dumped.obj, "spec", "channel"))
        if line and text(dumped.obj, "spec", "name").startswith("gpu-operator"):
            name = next((n for n in names if version_tuple(n) <= version_tuple(line[1])), names[-1])
            if name != line[1]:
                site.notes.ask(
                    f"The GPU Operator follows channel {line[0]}, but this spec needs stack "
                    f"{name}, "
                    "whose policies it may refuse. Move it to that channel, then import again."
                )
            return name
    oldest = {name: version_tuple(here[name].platforms[platform][0]) for name in names}
    return next((name for name in names if oldest[name] <= version_tuple(version)), names[-1])


def node_os(labels: dict[str, str], info: Data) -> str:
    for pattern, system in _SYSTEMS:
        if match := re.match(pattern, text(info, "osImage")):
            return system + match[1]
    tag = labels.get(f"{_OS_RELEASE}.ID", "") + labels.get(f"{_OS_RELEASE}.VERSION_ID", "").lstrip(
        "v"
    )
    tag = tag or text(info, "osImage").partition(" ")[0].lower()
    return tag if re.fullmatch(r"[a-z][-a-z]*[0-9.]*", tag) else ""
