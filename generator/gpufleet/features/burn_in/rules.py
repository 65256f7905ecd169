"""Whether a burn-in can test its nodes, and whether its tests can block each other."""

import re
from collections.abc import Iterator

from gpufleet.extension import shared_rules
from gpufleet.extension.built import HASH_LENGTH
from gpufleet.extension.inheritance import no_effect
from gpufleet.extension.rules import Problem, checks_model, error
from gpufleet.features.burn_in.build import pair_name, runs_nccl
from gpufleet.features.burn_in.fields import BurnInFields
from gpufleet.features.burn_in.pairs import nodes_of
from gpufleet.features.mpi.rules.workloads import NAME_LENGTH
from gpufleet.findings import listing, suggest
from gpufleet.model.cluster import Cluster, Workload
from gpufleet.model.membership import Membership, Probe

CANNOT_TEST = error(
    "burn-in-cannot-test",
    reason="Each test is pinned to a node by its name, and takes all of that node's GPUs whole. "
    "A pair needs two nodes.",
    fix="Name nodes of the pool, and test them before you add `mig` or `sharing`.",
    source="NVIDIA/nccl-tests; NVIDIA/DCGM nvvs/src/NvidiaValidationSuite.cpp",
    ignorable=False,
    consequences=("capacity", "shares"),
)
MAY_DEADLOCK = error(
    "burn-ins-may-deadlock",
    reason="A pair holds one node while it waits for the other. The pairs of two burn-ins could "
    "wait for each other in a circle.",
    fix="Give each its own `nodes`, or run one after the other.",
    source="the Kubernetes scheduler",
)


def _obstacle(cluster: Cluster, workload: Workload) -> tuple[str, str, str | None] | None:
    """The key at fault, the obstacle and a fix."""
    pool, nodes = workload.pool, nodes_of(workload)
    if pool.has_mig or pool.spec.sharing:
        return "pool", f"pool {pool.name} cuts or shares its GPUs", None
    if pool.spec.autoscale:
        return (
            "pool",
            f"pool {pool.name} is autoscaled, and keeps no nodes",
            "Use a workload of the type `mpi`.",
        )
    if not nodes:
        return (
            "pool",
            f"pool {pool.name} names no node that is in service",
            "List the nodes to test in `nodes`.",
        )
    membership, is_nameless = (
        Membership(cluster.pools.values()),
        pool.found_by in ("card", "selector"),
    )
    owners = {node: membership.pool_of(Probe(node), {}) for node in nodes}
    if strays := [
        n for n, owner in owners.items() if (owner is not pool if owner else not is_nameless)
    ]:
        fix = suggest(strays[0], pool.nodes, "Name only nodes of its pool.")
        return "nodes", f"pool {pool.name} does not have {listing(strays)}", fix
    if workload.fabric and len(nodes) < 2:
        return (
            "fabric",
            f"{nodes[0]} has no partner",
            "Add a sound node to `nodes`, or remove `fabric`.",
        )
    if workload.namespace in cluster.tenants:
        key = "tenant" if workload.tenant else "namespace"
        return key, "a tenant's quota and queue would hold its tests back", f"Remove `{key}`."
    return None


@checks_model(CANNOT_TEST)
def nodes_can_be_tested(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(BurnInFields):
        if found := _obstacle(cluster, workload):
            key, obstacle, fix = found
            yield Problem((*workload.path, key), f"{workload.name} cannot run: {obstacle}", fix)


@checks_model(MAY_DEADLOCK)
def pairs_form_no_circle(cluster: Cluster) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for workload in cluster.workloads_of(BurnInFields):
        nodes, name = nodes_of(workload) if workload.fabric else [], workload.name
        if shared := [node for node in nodes if owners.setdefault(node, name) != name]:
            message = f"{owners[shared[0]]} and {name} both test {listing(shared)} in pairs"
            yield Problem(workload.path, message)


@checks_model(shared_rules.NO_EFFECT)
def keys_reach_the_tests(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(BurnInFields):
        spec, reasons = workload.fields(BurnInFields), dict[str, str]()
        if workload.offer.count == 1 or not runs_nccl(workload):
            marks = ["minNodeBandwidth", *["minBandwidth"] * (not workload.fabric)]
            reasons |= dict.fromkeys(marks, "on these nodes, which have no bandwidth to measure")
        elif spec.min_node_bandwidth and not workload.fabric:
            reasons["minBandwidth"] = "beside `minNodeBandwidth` without `fabric`"
        reasons |= dict.fromkeys(("image", "command", "args"), "for the built-in tests")
        if spec.gpus != workload.offer.count:
            reasons["gpus"] = "where each test takes a whole node"
        if not workload.fabric:
            reasons["gpuDirect"] = "without `fabric`"
        for key, why in reasons.items():
            yield from no_effect(cluster, (*workload.path, key), why)


@checks_model(shared_rules.NAME_TOO_LONG)
def names_fit(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(BurnInFields):
        name, most = f"{workload.name}-{'0' * HASH_LENGTH}", shared_rules.LABEL_LENGTH
        if workload.fabric:
            name, most = pair_name(workload, len(nodes_of(workload))), NAME_LENGTH
        length = len(name) + len("-") + HASH_LENGTH
        yield from shared_rules.too_long(
            workload.path, "with its hash, a test's name", length, most
        )


@checks_model(shared_rules.NOT_A_HOST_NAME)
def workers_have_host_names(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(BurnInFields):
        if workload.fabric and re.search("^[0-9]|[0-9]{10}", workload.name):
            yield Problem(workload.path, f"{workload.name} cannot start the name of an MPI worker")
