"""Names in one object that lead to no other."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpufleet.extension.inspection import blame, edited, namespace_of
from gpufleet.extension.pods import NETWORKS_ANNOTATION
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, declare
from gpufleet.features.network.rules.fabrics import GLOBAL_NAMESPACES, NOT_VISIBLE, WRONG_LENGTH
from gpufleet.findings import listing, suggest
from gpufleet.kube.objects import (
    Object,
    containers,
    describe,
    dig,
    dig_map,
    dig_maps,
    pod_templates,
)
from gpufleet.kube.requests import pod_requests
from gpufleet.model.cluster import Cluster

_NETWORK = "network"
_VF_RESOURCE = "SR-IOV resource"
_NETWORK_KINDS = ("SriovNetwork", "SriovIBNetwork", "IPoIBNetwork", "MacvlanNetwork")
# Those that Kubernetes or OpenShift puts into every namespace.
_ALWAYS_THERE = ("default", "builder", "deployer", "kube-root-ca.crt", "openshift-service-ca.crt")

DANGLING = declare(
    "dangling-reference",
    "error",
    reason="An object names one that a patch removed or renamed, or a config, network or address "
    "pool that the tree should hold and does not.",
    fix="Correct the name, or carry the object in `manifests`.",
    source="NVIDIA/gpu-operator controllers/object_controls.go; k8snetworkplumbingwg/multus-cni",
)
NOT_IN_TREE = declare(
    "reference-not-in-tree",
    "warning",
    reason="A patched or carried object names something that the tree lacks, in a namespace that "
    "the tree creates. Until someone else makes it, the pod cannot start.",
    fix="Correct the name, or carry the object in `manifests`.",
    source="the kubelet",
)
NO_VF = declare(
    "network-without-vf",
    "error",
    reason="Under Helm nothing adds a VF to the requests of a pod that attaches an SR-IOV network, "
    "so its sandbox never starts.",
    fix="Add one of the network's resource to the container's limits.",
    source="Mellanox/network-operator deployment/network-operator/values.yaml",
)


class _Name(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}".replace(" /", " ", 1)


def _provides(obj: Object) -> Iterator[_Name]:
    kind, namespace, name = obj["kind"], namespace_of(obj), obj["metadata"]["name"]
    yield _Name(kind, namespace, name)
    if kind in (*_NETWORK_KINDS, "HostDeviceNetwork", "NetworkAttachmentDefinition"):
        yield _Name(
            _NETWORK, str(dig(obj, "spec", "networkNamespace") or namespace or "default"), name
        )
    elif kind == "SriovNetworkNodePolicy":
        yield _Name(_VF_RESOURCE, "", str(dig(obj, "spec", "resourceName")))


def _json(text: object) -> Any:
    try:
        return json.loads(str(text))
    except (ValueError, RecursionError):
        return None


def _attachments(obj: Object, template: dict[str, Any]) -> list[_Name]:
    """As Multus reads the annotation: a JSON list, or names with commas between them."""
    text = str(dig(template, "metadata", "annotations", NETWORKS_ANNOTATION) or "")
    entries = dig_maps({"": _json(text)}, "")
    pairs = [(entry.get("namespace"), entry.get("name")) for entry in entries]
    for item in text.split(",") if text.strip() and not text.lstrip().startswith("[") else ():
        namespace, _, name = item.strip().partition("@")[0].rpartition("/")
        pairs.append((namespace, name))
    return [_Name(_NETWORK, str(space or namespace_of(obj)), str(name)) for space, name in pairs]


def _pod_references(obj: Object, template: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield "ServiceAccount", dig(template, "spec", "serviceAccountName")
    maps = []
    for volume in dig_maps(template, "spec", "volumes"):
        yield "PersistentVolumeClaim", dig(volume, "persistentVolumeClaim", "claimName")
        maps.append(dig_map(volume, "configMap"))
    for container in containers(template):
        maps += [dig_map(source, "configMapRef") for source in dig_maps(container, "envFrom")]
        maps += [dig_map(v, "valueFrom", "configMapKeyRef") for v in dig_maps(container, "env")]
    yield from (("ConfigMap", each.get("name")) for each in maps if not each.get("optional"))


def _references(cluster: Cluster, obj: Object) -> Iterator[tuple[_Name, bool]]:
    """What an object names, and whether nobody but the tree would provide it."""
    kind, namespace, spec = obj["kind"], namespace_of(obj), dig_map(obj, "spec")
    near: list[tuple[str, Any]] = []
    for template, _ in pod_templates(obj):
        near += _pod_references(obj, template)
        yield from ((network, True) for network in _attachments(obj, template))
    if kind == "Route":
        near.append(("Service", dig(spec, "to", "name")))
    for rule in dig_maps(spec, "rules") if kind == "Ingress" else ():
        paths = dig_maps(rule, "http", "paths")
        near += [("Service", dig(path, "backend", "service", "name")) for path in paths]
    yield from ((_Name(of, namespace, str(name)), False) for of, name in near if name)
    if namespace:
        yield _Name("Namespace", "", namespace), False
    if obj["apiVersion"].startswith("nvidia.com/"):
        home = cluster.operators["gpu"].namespace
        for key in ("devicePlugin", "migManager", "dcgmExporter"):
            name = dig(spec, key, "config", "name")
            if name and name != "default-mig-parted-config":
                yield _Name("ConfigMap", home, str(name)), key != "dcgmExporter"
        if name := dig(spec.get("driver", spec), "kernelModuleConfig", "name"):
            yield _Name("ConfigMap", home, str(name)), False
    if kind in ("SriovNetwork", "SriovIBNetwork") and cluster.configures("sriov"):
        yield _Name(_VF_RESOURCE, "", str(spec.get("resourceName"))), True
    pool = dig(_json(spec.get("ipam")), "poolName") if kind in _NETWORK_KINDS else None
    is_ip_pool = pool and "cidrpool" not in str(spec["ipam"]).lower() and "," not in str(pool)
    if is_ip_pool and cluster.configures("network"):
        yield _Name("IPPool", cluster.operators["network"].namespace, str(pool)), True


def _declared_elsewhere(cluster: Cluster) -> set[_Name]:
    """What the spec says exists without gpufleet, and the cluster's README lists."""
    known = {
        _Name(_NETWORK, fabric.spec.namespace, network.name)
        for fabric in cluster.fabrics.values()
        for network in fabric.networks
        if not cluster.configures({"sriov": "sriov", "shared": "network"}.get(fabric.spec.mode, ""))
    }
    certificates = cluster.spec.proxy.ca_config_map if cluster.spec.proxy else None
    for load in cluster.workloads.values():
        claims = (volume.claim for volume in load.spec.volumes.values() if volume.claim)
        known |= {_Name("PersistentVolumeClaim", load.namespace, claim) for claim in claims}
        known.add(_Name("ConfigMap", load.namespace, certificates or ""))
    return known


def _before_patches(cluster: Cluster) -> set[_Name]:
    # Here, so that loading the rules does not load the whole back end.
    from gpufleet.platforms.kubernetes.build import components

    built = components(cluster) if cluster.spec.patches else []
    return {name for component in built for obj in component.objects for name in _provides(obj)}


class _Loose(NamedTuple):
    problem: Problem
    is_certain: bool


def _loose_ends(outcome: Outcome) -> Iterator[_Loose]:
    cluster = outcome.cluster
    annotates = any(NETWORKS_ANNOTATION in w.spec.annotations for w in cluster.workloads.values())
    if not (outcome.edited or cluster.spec.patches or annotates):
        return
    there = {name for obj in outcome.built.objects() for name in _provides(obj)}
    known = there | _declared_elsewhere(cluster)
    loose = [
        (obj, name, is_the_trees)
        for obj in outcome.built.objects()
        for name, is_the_trees in _references(cluster, obj)
        if name not in known and name.name not in _ALWAYS_THERE
    ]
    before = _before_patches(cluster) if loose else set()
    homes = {name.name for name in there if name.kind == "Namespace"}
    network_homes = homes | {name.namespace for name in there if name.kind == _NETWORK}
    reported = set()
    for obj, name, is_the_trees in loose:
        # Whoever removes a Namespace or a claim from the tree has made it in some other way.
        is_removed = name in before and name.kind not in ("Namespace", "PersistentVolumeClaim")
        is_certain = is_removed or (is_the_trees and name.kind != _NETWORK)
        is_certain |= name.kind == _NETWORK and name.namespace in network_homes
        is_doubtful = name.kind == _NETWORK or (name.namespace in homes and name not in before)
        if not (is_certain or is_doubtful) or name in reported or _lacks_a_subnet(outcome, name):
            continue
        message = f"{describe(obj)} needs the {name}, which is not in the tree"
        if is_removed:
            reported.add(name)
            fix = "Keep it, or patch what names it too."
            yield _Loose(Problem(_patch_of(cluster, name), message, fix), True)
        else:
            kin = sorted(other for other in there if other.kind == name.kind)
            yield _Loose(blame(outcome, obj, name.name, message, _hint(name, kin)), is_certain)


def _lacks_a_subnet(outcome: Outcome, name: _Name) -> bool:
    paths = (fabric.path for fabric in outcome.cluster.fabrics.values())
    return name.kind == _NETWORK and any(outcome.is_refused(path, WRONG_LENGTH) for path in paths)


def _hint(name: _Name, kin: list[_Name]) -> str:
    if name.kind != _NETWORK:
        return suggest(name.name, (other.name for other in kin), DANGLING.fix)
    if not re.fullmatch(r"[-a-z0-9.]+", name.name):
        return "Beside `fabric`, write the annotation as names with commas between them."
    otherwise = "Correct the name, or describe the network in a fabric with `mode: existing`."
    choices = {f"{other.namespace}/{other.name}": other.name for other in kin}
    same = [full for full, short in choices.items() if short == name.name]
    return (
        f'Did you mean "{same[0]}"?'
        if same
        else suggest(f"{name.namespace}/{name.name}", choices, otherwise)
    )


def _patch_of(cluster: Cluster, name: _Name) -> tuple[str, str]:
    """The patch that most likely removed or renamed it."""
    kinds = {_NETWORK: _NETWORK_KINDS, _VF_RESOURCE: ("SriovNetworkNodePolicy",)}
    patches = cluster.spec.patches
    aimed = [k for k, p in patches.items() if p.target.kind in kinds.get(name.kind, (name.kind,))]
    return "patches", max(aimed or patches, key=lambda key: patches[key].remove)


@checks_outcome(DANGLING)
def references_lead_somewhere(outcome: Outcome) -> Iterator[Problem]:
    return (loose.problem for loose in _loose_ends(outcome) if loose.is_certain)


@checks_outcome(DANGLING)
def pools_keep_their_rule(outcome: Outcome) -> Iterator[Problem]:
    cluster, kind = outcome.cluster, "NodeFeatureRule"
    unlabelled = [pool.name for pool in cluster.pools.values() if not pool.spec.selector]
    for name, patch in cluster.spec.patches.items():
        is_gone = (
            patch.remove and patch.target.kind == kind and not any(outcome.built.objects(kind))
        )
        if is_gone and unlabelled and cluster.configures("nfd"):
            message = f"without the {kind}, nothing labels the nodes of {listing(unlabelled)}"
            yield Problem(("patches", name), message, "Remove the patch, or use `selector`.")


@checks_outcome(NOT_IN_TREE)
def references_stay_in_the_tree(outcome: Outcome) -> Iterator[Problem]:
    return (loose.problem for loose in _loose_ends(outcome) if not loose.is_certain)


@checks_outcome(NOT_IN_TREE)
def mpi_jobs_have_an_operator(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    if "mpi" not in cluster.operators and cluster.spec.operators.mpi.manage == "all":
        for obj in edited(outcome, "MPIJob")[:1]:
            message = (
                f"{describe(obj)} needs the MPI operator, which only an `mpi` workload installs"
            )
            fix = "If someone else installs it, say so with `operators.mpi.manage: config`."
            yield blame(outcome, obj, "MPIJob", message, fix)


def _edited_attachments(outcome: Outcome) -> Iterator[tuple[Object, dict[str, Any], list[_Name]]]:
    for obj in outcome.edited:
        for template, _ in pod_templates(obj):
            yield obj, template, _attachments(obj, template)


@checks_outcome(NOT_VISIBLE, on=("openshift",))
def pods_see_their_networks(outcome: Outcome) -> Iterator[Problem]:
    for obj, _, networks in _edited_attachments(outcome):
        hidden = [n for n in networks if n.namespace not in (namespace_of(obj), *GLOBAL_NAMESPACES)]
        if hidden and not outcome.is_refused(outcome.built.origin(obj).path, NOT_VISIBLE):
            message = f"{describe(obj)} cannot attach the {hidden[0]} from its own namespace"
            yield blame(outcome, obj, hidden[0].name, message)


@checks_outcome(NO_VF, on=("kubernetes",))
def pods_request_their_vfs(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    if not outcome.edited or not cluster.installs("sriov") or _may_inject(cluster):
        return
    resources = {
        _Name(_NETWORK, fabric.spec.namespace, network.name): network.resource
        for fabric in cluster.fabrics.values()
        for network in fabric.networks
        if fabric.spec.mode == "sriov"
    }
    for obj, template, networks in _edited_attachments(outcome):
        needed, requests = (
            [resources[n] for n in networks if n in resources],
            pod_requests(template),
        )
        if short := next((key for key in needed if requests.get(key, 0) < needed.count(key)), None):
            message = f"{describe(obj)} attaches an SR-IOV network, and requests too few {short}"
            yield blame(outcome, obj, short, message)


def _may_inject(cluster: Cluster) -> bool:
    operators = cluster.spec.operators
    return "admissionControllers" in repr((operators.network.values, operators.sriov.values))
