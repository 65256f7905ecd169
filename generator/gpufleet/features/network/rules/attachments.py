"""The networks that pods attach, and the resources and address pools behind them."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from gpufleet.extension.inspection import PROVIDES, REFERENCES, Name, Reference, blame, namespace_of
from gpufleet.extension.object_checks import Flaw, checks_edited
from gpufleet.extension.pods import NETWORKS_ANNOTATION
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.extension.shared_rules import DANGLING, NOT_IN_TREE
from gpufleet.features.network.rules.fabrics import WRONG_LENGTH
from gpufleet.findings import listing, suggest
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps, pod_templates
from gpufleet.kube.quantities import pod_requests
from gpufleet.model.cluster import Cluster
from gpufleet.model.operators import vf_prefix

_NETWORK = "network"
_VF_RESOURCE = "SR-IOV resource"
# openshift/cluster-network-operator bindata/network/multus/multus.yaml
GLOBAL_NAMESPACES = (
    "default",
    "openshift-multus",
    "openshift-sriov-network-operator",
    "openshift-cnv",
)

NO_VF = error(
    "network-without-vf",
    reason="Under Helm nothing adds a VF to the requests of a pod that attaches an SR-IOV network, "
    "so its sandbox never starts.",
    fix="Add one of the network's resource to the container's limits.",
    source="Mellanox/network-operator deployment/network-operator/values.yaml",
)
NOT_VISIBLE = error(
    "network-not-visible",
    reason="On OpenShift a pod can attach only networks of its own namespace, of `default` and of "
    "three of OpenShift's own.",
    fix="Remove the fabric's `namespace`, or run the workload in that namespace.",
    source="openshift/cluster-network-operator bindata/network/multus/multus.yaml",
)
ADDRESSES_REPEAT = warning(
    "addresses-repeat-across-nodes",
    reason="`host-local` keeps its records on each node, so every node starts at the same address.",
    fix="Use `nv-ipam` or `whereabouts`, as a fabric with `subnets` does.",
    source="containernetworking/plugins plugins/ipam/host-local/",
)
ON_THE_HOST = error(
    "fabric-on-host-network",
    reason="No CNI runs for a pod on the host's network, so it gets no interface on a rail.",
    fix="Remove `hostNetwork`.",
    source="Kubernetes' pod API",
)


@checks_outcome(ON_THE_HOST)
def fabric_pods_have_their_own_network(outcome: Outcome) -> Iterator[Problem]:
    for obj, template, networks in _pods(outcome.edited):
        if networks and dig(template, "spec", "hostNetwork") is True:
            message = f"{describe(obj)} attaches the {networks[0]}, but uses the host's network"
            problem = blame(outcome, obj, "hostNetwork", message)
            is_key = problem.path[-1] == "pod"
            yield problem._replace(path=(*problem.path, "hostNetwork")) if is_key else problem


@checks_model(NOT_VISIBLE, on=("openshift",))
def workloads_see_their_networks(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        home = workload.fabric.spec.namespace if workload.fabric else "default"
        if workload.networks and home not in (workload.namespace, *GLOBAL_NAMESPACES):
            runs = f"{workload.name} runs in {workload.namespace}"
            yield Problem((*workload.path, "fabric"), f"{runs}, and its networks are in {home}")


def _json(text: object) -> Any:
    try:
        return json.loads(str(text))
    except (ValueError, RecursionError):
        return None


def _attachments(obj: Object, template: dict[str, Any]) -> list[Name]:
    """As Multus reads the annotation: a JSON list, or names with commas between them."""
    text = str(dig(template, "metadata", "annotations", NETWORKS_ANNOTATION) or "")
    pairs = [(entry.get("namespace"), entry.get("name")) for entry in dig_maps(_json(text))]
    for item in text.split(",") if text.strip() and not text.lstrip().startswith("[") else ():
        namespace, _, name = item.strip().partition("@")[0].rpartition("/")
        pairs.append((namespace, name))
    return [Name(_NETWORK, str(space or namespace_of(obj)), str(name)) for space, name in pairs]


def networks_and_resources(obj: Object) -> Iterator[Name]:
    if obj["kind"] in (*kinds("network"), "HostDeviceNetwork", "NetworkAttachmentDefinition"):
        namespace = dig(obj, "spec", "networkNamespace") or namespace_of(obj) or "default"
        yield Name(_NETWORK, str(namespace), obj["metadata"]["name"])
    elif obj["kind"] == "SriovNetworkNodePolicy":
        yield Name(_VF_RESOURCE, "", str(dig(obj, "spec", "resourceName")))


PROVIDES.append(networks_and_resources)


@REFERENCES.append
def networks_exist(outcome: Outcome, provided: set[Name]) -> Iterator[Reference]:
    cluster = outcome.cluster
    if any(outcome.is_refused(fabric.path, WRONG_LENGTH) for fabric in cluster.fabrics.values()):
        return
    networks = sorted(name for name in provided if name.kind == _NETWORK)
    homes = {name.name for name in provided if name.kind == "Namespace"}
    homes |= {name.namespace for name in networks}
    # What the spec says exists without gpufleet, and the cluster's README lists.
    known = provided | {
        Name(_NETWORK, fabric.spec.namespace, network.name)
        for fabric in cluster.fabrics.values()
        for network in fabric.networks
        if not cluster.configures({"sriov": "sriov", "shared": "network"}.get(fabric.spec.mode, ""))
    }
    for obj, _, attached in _pods(outcome.built.objects()):
        for name in (name for name in attached if name not in known):
            rule = DANGLING if name.namespace in homes else NOT_IN_TREE
            yield Reference(obj, name, rule, _hint(name, networks))


def _hint(name: Name, networks: list[Name]) -> str:
    if not re.fullmatch(r"[-a-z0-9.]+", name.name):
        return "Beside `fabric`, write the annotation as names with commas between them."
    choices = {f"{other.namespace}/{other.name}": other.name for other in networks}
    if same := next((full for full, short in choices.items() if short == name.name), None):
        return f'Did you mean "{same}"?'
    otherwise = "Correct the name, or describe the network in a fabric with `mode: existing`."
    otherwise += f" The tree has {listing(choices, 12)}." if choices else ""
    return suggest(f"{name.namespace}/{name.name}", choices, otherwise)


@REFERENCES.append
def networks_have_vfs_and_addresses(outcome: Outcome, provided: set[Name]) -> Iterator[Reference]:
    cluster = outcome.cluster
    for obj in outcome.built.objects(*kinds("network")):
        spec = dig_map(obj, "spec")
        if obj["kind"].startswith("Sriov") and cluster.configures("sriov"):
            yield Reference(obj, Name(_VF_RESOURCE, "", str(spec.get("resourceName"))), DANGLING)
        pool = dig(_json(spec.get("ipam")), "poolName")
        is_ip_pool = pool and "cidrpool" not in str(spec["ipam"]).lower() and "," not in str(pool)
        if is_ip_pool and cluster.configures("network"):
            home = cluster.operators["network"].namespace
            yield Reference(obj, Name("IPPool", home, str(pool)), DANGLING)


def _pods(objects: Iterable[Object]) -> Iterator[tuple[Object, dict[str, Any], list[Name]]]:
    for obj in objects:
        for template, _ in pod_templates(obj):
            yield obj, template, _attachments(obj, template)


def _users_pods(outcome: Outcome) -> Iterable[Object]:
    """A workload's `annotations` can attach networks too."""
    workloads = outcome.cluster.workloads.values()
    is_annotated = any(NETWORKS_ANNOTATION in each.spec.annotations for each in workloads)
    return outcome.built.objects() if is_annotated else outcome.edited


@checks_outcome(NOT_VISIBLE, on=("openshift",))
def pods_see_their_networks(outcome: Outcome) -> Iterator[Problem]:
    for obj, _, networks in _pods(_users_pods(outcome)):
        hidden = [n for n in networks if n.namespace not in (namespace_of(obj), *GLOBAL_NAMESPACES)]
        if hidden and not outcome.is_refused(outcome.built.origin(obj).path, NOT_VISIBLE):
            message = f"{describe(obj)} cannot attach the {hidden[0]} from its own namespace"
            yield blame(outcome, obj, hidden[0].name, message)


@checks_outcome(NO_VF, on=("kubernetes",))
def pods_request_their_vfs(outcome: Outcome) -> Iterator[Problem]:
    cluster, operators = outcome.cluster, outcome.cluster.spec.operators
    may_inject = "admissionControllers" in repr((operators.network.values, operators.sriov.values))
    if not cluster.installs("sriov") or may_inject:
        return
    resources = {
        name: f"{vf_prefix(cluster.spec)}/{dig(obj, 'spec', 'resourceName')}"
        for obj in outcome.built.objects("SriovNetwork", "SriovIBNetwork")
        for name in networks_and_resources(obj)
    }
    offered = {resource for pool in cluster.pools.values() for resource in pool.advertised}
    for obj, template, networks in _pods(_users_pods(outcome)):
        needed = [resources[network] for network in networks if resources.get(network) in offered]
        requests = pod_requests(template)
        if short := next((key for key in needed if requests.get(key, 0) < needed.count(key)), None):
            network = next(each for each in networks if resources.get(each) == short)
            message = f"{describe(obj)} attaches an SR-IOV network, and requests too few {short}"
            fix = f"Attach it with `fabric` and `rails`, or add {short} to the container's limits."
            is_ours = not outcome.built.origin(obj).edits
            yield blame(outcome, obj, network.name if is_ours else short, message, fix)


@checks_edited(
    ADDRESSES_REPEAT, *kinds("network"), "HostDeviceNetwork", "NetworkAttachmentDefinition"
)
def addresses_are_dealt_cluster_wide(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    config = _json(dig(obj, "spec", "config"))
    plugins = [each for each in (config, *dig_maps(config, "plugins")) if isinstance(each, dict)]
    # A bridge, or a link to the host alone, joins no two nodes.
    ipams = [each.get("ipam") for each in plugins if each.get("type") not in ("bridge", "ptp")]
    ipams.append(_json(dig(obj, "spec", "ipam")))
    is_local = any(dig(ipam, "type") == "host-local" for ipam in ipams)
    if is_local and not outcome.cluster.only_node:
        yield "host-local", "gives pods on different nodes the same addresses"
