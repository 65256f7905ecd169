"""A workload's command, claims, host name and labels."""

from collections.abc import Iterator

from gpufleet.extension.pods import NAME_LABEL
from gpufleet.extension.rules import SCHEDULED, Problem, checks_model, error, warning
from gpufleet.extension.shared_rules import CLAIM_UNUSABLE
from gpufleet.findings import KeyPath, count
from gpufleet.model.cluster import Cluster, Workload
from gpufleet.spec import types
from gpufleet.spec.types.workloads import Served

ONE_WORD = warning(
    "command-is-one-word",
    reason="No shell splits `command`, so this looks for a program with spaces in its name.",
    fix="Give each word its own entry, or write [sh, -c, <the line>].",
    source="Kubernetes' pod API",
)
CLAIM_AT_RISK = warning(
    "claim-on-several-nodes",
    reason="The scheduler spreads replicas, and a ReadWriteOnce volume attaches to one node. The "
    "others hold their GPUs and never start.",
    fix="Use `accessMode: ReadWriteMany`, or one replica.",
    source=CLAIM_UNUSABLE.source,
)
HOST_TWICE = error(
    "host-exposed-twice",
    reason="A router sends a host name to one Service, and passes over the other.",
    fix="Give each workload its own `expose.host`.",
    source="OpenShift's router and Ingress controllers",
)
LABEL_TAKEN = error(
    "workload-label-reserved",
    reason="Selectors find a workload's pods by this label, so gpufleet's value wins.",
    fix="Remove the label, or rename the workload.",
    source="gpufleet's spec format",
)


@checks_model(ONE_WORD, on=SCHEDULED)
def commands_are_split(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        for program in workload.spec.command[:1]:
            # A path with a space in it has a slash before the space, and no option after it.
            if " " in program and (" -" in program or "/" not in program.partition(" ")[0]):
                message = f'"{program[:80]}" is taken for one word'
                yield Problem((*workload.path, "command"), message)


def _new_claims(cluster: Cluster) -> Iterator[tuple[Workload, KeyPath, types.Storage]]:
    for workload in cluster.workloads.values():
        for key, storage in workload.type.claims(workload.spec).items():
            yield workload, (*workload.path, key, "accessMode"), storage
        for name, volume in workload.spec.volumes.items():
            if volume.size:
                yield workload, (*workload.path, "volumes", name, "accessMode"), volume


def _needs_several_nodes(workload: Workload) -> bool:
    """Whether pods that must all run at once cannot lie on one node."""
    too_many = workload.pods * workload.spec.gpus > workload.offer.count
    return workload.type.is_distributed and too_many and workload.pods > 1


@checks_model(CLAIM_UNUSABLE)
def claims_serve_their_pods(cluster: Cluster) -> Iterator[Problem]:
    for workload, path, storage in _new_claims(cluster):
        mode = storage.access_mode
        if mode == "ReadWriteOncePod" and workload.pods > 1:
            yield Problem(path, f"{count(workload.pods, 'pod')} would share a {mode} claim")
        elif mode == "ReadWriteOnce" and _needs_several_nodes(workload):
            yield Problem(path, f"workers on several nodes would share a {mode} claim")


@checks_model(CLAIM_AT_RISK)
def replicas_can_share_their_claims(cluster: Cluster) -> Iterator[Problem]:
    for workload, path, storage in _new_claims(cluster):
        may_spread = workload.pods > 1 and workload.pool.node_count > 1
        is_at_risk = may_spread and not _needs_several_nodes(workload)
        if is_at_risk and storage.access_mode == "ReadWriteOnce":
            pods, nodes = count(workload.pods, "pod"), count(workload.pool.node_count, "node")
            yield Problem(path, f"{pods} of {workload.name} on {nodes} share a ReadWriteOnce claim")


@checks_model(HOST_TWICE)
def hosts_lead_to_one_workload(cluster: Cluster) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for workload in cluster.workloads_of(Served):
        expose = workload.fields(Served).expose
        host = expose.host if expose else None
        if host and (owner := owners.setdefault(host, workload.name)) != workload.name:
            yield Problem((*workload.path, "expose", "host"), f"{host} leads to {owner} already")


@checks_model(LABEL_TAKEN)
def labels_leave_ours_alone(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        if workload.spec.labels.get(NAME_LABEL, workload.name) != workload.name:
            message = f"gpufleet sets {NAME_LABEL} to {workload.name}"
            yield Problem((*workload.path, "labels", NAME_LABEL), message)
