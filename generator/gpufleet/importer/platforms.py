"""The platform, its version and the distribution."""

import re

from gpufleet.catalog.stacks import OPENSHIFT_LAG
from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.draft import Draft
from gpufleet.extension.importing.site import Site, labels_of, namespace_of
from gpufleet.extension.importing.values import commonest
from gpufleet.kube.objects import text

_ASSUMED = {"openshift": "4.20", "kubernetes": "1.34"}
_OPENSHIFT_LABEL = "node.openshift.io/os_id"
_KUBELET_MARKS = {"+rke2": "rke2", "+k3s": "k3s", "+k0s": "k0s", "-gke.": "gke"}


def describe_platform(site: Site, draft: Draft, *, is_openshift_suggested: bool) -> None:
    nodes = site.of("Node")
    kubelets = [text(node.obj, "status", "nodeInfo", "kubeletVersion") for node in nodes]
    # Midway through an upgrade, manifests must suit the oldest node.
    minors = [int(m[1]) for k in kubelets if (m := re.match(r"v?1\.([0-9]{1,2})\b", k))]
    minor = min(minors, default=0)
    if minor:
        is_openshift = any(map(_runs_openshift, nodes))
    else:
        is_openshift = is_openshift_suggested or _is_written_for_openshift(site)
    platform = "openshift" if is_openshift else "kubernetes"
    if minor > OPENSHIFT_LAG:
        version = f"4.{minor - OPENSHIFT_LAG}" if is_openshift else f"1.{minor}"
    else:
        version = _ASSUMED[platform]
        draft.comments["version",] = "a guess"
        site.notes.guess(f"The platform and version, {platform} {version}: no node tells them.")
    draft.spec |= {"platform": platform, "version": version}
    marks = [name for k in kubelets for mark, name in _KUBELET_MARKS.items() if mark in k]
    marks += ["microk8s" for node in nodes if "microk8s.io/cluster" in labels_of(node)]
    if not is_openshift and (distribution := commonest(marks)):
        draft.spec["distribution"] = distribution


def _runs_openshift(node: Dumped) -> bool:
    system = text(node.obj, "status", "nodeInfo", "osImage")
    return _OPENSHIFT_LABEL in labels_of(node) or "Linux CoreOS" in system


def _is_written_for_openshift(site: Site) -> bool:
    return bool(site.of("Subscription")) or any(
        namespace_of(dumped).startswith("openshift-") or _OPENSHIFT_LABEL in labels_of(dumped)
        for dumped in site.of("Node", "ConfigMap")
    )
