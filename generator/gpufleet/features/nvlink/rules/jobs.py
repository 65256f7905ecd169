"""Jobs on cards that NVLink joins, their domains and their claims."""

from collections.abc import Iterator

from gpufleet.extension.inspection import blame, namespace_of
from gpufleet.extension.nccl import MNNVL
from gpufleet.extension.object_checks import Flaw, checks_edited
from gpufleet.extension.pods import gpu_templates
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.features.nvlink.build import (
    TEMPLATE_NAME,
    channel_templates,
    is_undecided,
    jobs_in_racks,
)
from gpufleet.kube.containers import all_containers
from gpufleet.kube.objects import Object, containers, describe, dig, dig_maps, pod_templates, text
from gpufleet.model.cluster import Cluster

_DRA = "kubernetes-sigs/dra-driver-nvidia-gpu"

NO_CHANNEL = warning(
    "nvlink-not-set-up",
    reason="On these cards NCCL fails at its start unless the job has an NVLink channel. gpufleet "
    f"gives its own jobs {MNNVL}=0 instead, so they use the far slower network.",
    fix="Set `nvlinkNodes` on the pool, or `nvlink: false` on the workload.",
    source="NVIDIA/nccl src/mnnvl.cc",
)
PART_OF_A_NODE = warning(
    "nvlink-wastes-gpus",
    reason="A node has one channel, so it runs one worker of all jobs that use NVLink. No other "
    "such worker can have its remaining GPUs.",
    fix="Give each worker all of a node's GPUs.",
    source=f"{_DRA} cmd/compute-domain-kubelet-plugin/driver.go",
)
BROKEN_CLAIM = error(
    "nvlink-claim-broken",
    reason="A container gets a channel only if its pod lists the claim, and one domain alone makes "
    "that claim's template. A launcher that claims one takes a whole node from the workers.",
    fix="Leave the domain and its claim to gpufleet, with `nvlinkNodes`.",
    source=f"{_DRA} cmd/compute-domain-controller/",
)


@checks_outcome(NO_CHANNEL)
def jobs_have_a_channel(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    for workload, job in jobs_in_racks(cluster, outcome.built):
        is_off = any(each.variables.get(MNNVL) == "0" for each in all_containers([job]))
        is_chosen = cluster.source.has(*workload.path, "nvlink") or MNNVL in workload.spec.env
        is_chosen |= any(MNNVL in edit.terms for edit in outcome.built.origin(job).edits)
        if is_off and not is_chosen:
            message = (
                f"{workload.name} cannot use NVLink between the nodes of pool {workload.pool.name}"
            )
            yield Problem(workload.path, message, about=workload.pool.path)
    for demand in outcome.built.demands:
        in_racks = [cluster.pools[name].gpu.multi_node_nvlink for name in demand.pools]
        is_job = demand.place and demand.gang and demand.pods > 1
        if is_job and in_racks and all(in_racks) and is_undecided(demand.obj):
            message = f"{describe(demand.obj)} has no NVLink channel, so NCCL will fail"
            yield blame(
                outcome, demand.obj, MNNVL, message, f"Set {MNNVL}=0, or add a ComputeDomain."
            )


@checks_model(NO_CHANNEL, on=("slurm",))
def slurm_jobs_have_a_channel(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        pool = workload.pool
        if pool.gpu.multi_node_nvlink and workload.spans_nodes and MNNVL not in workload.spec.env:
            message = f"{workload.name} does not use NVLink between the nodes of pool {pool.name}"
            fix = (
                f'If the nodes have IMEX channels, add `{MNNVL}: "1"` to `env`. Otherwise use "0".'
            )
            yield Problem(workload.path, message, fix, about=pool.path)


@checks_model(PART_OF_A_NODE)
def workers_fill_their_nodes(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        gpus, per_node = workload.spec.gpus, workload.offer.count
        if workload.uses_nvlink and gpus < per_node:
            message = (
                f"each worker of {workload.name} takes a node's channel, and {gpus} of its "
                f"{per_node} GPUs"
            )
            yield Problem((*workload.path, "gpus"), message, f"Use `gpus: {per_node}`.")


@checks_edited(BROKEN_CLAIM, "ComputeDomain", "ResourceClaimTemplate")
def domains_make_their_templates(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    is_domain = obj["kind"] == "ComputeDomain"
    if is_domain and dig(obj, "spec", "numNodes") is None and "dra" in outcome.cluster.operators:
        yield (
            "numNodes",
            "lacks `numNodes`, which the GPU Operator's CRD requires",
            "Write `numNodes: 0`.",
        )
    name = text(obj, *TEMPLATE_NAME) if is_domain else obj["metadata"]["name"]
    others = (each for each in outcome.built.objects("ComputeDomain") if each is not obj)
    if (namespace_of(obj), name) in channel_templates(others):
        yield (
            name,
            f"takes the name {name} from the template of a ComputeDomain",
            "Use another name.",
        )


@checks_edited(BROKEN_CLAIM)
def claims_reach_their_containers(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    for template, _ in pod_templates(obj):
        claims = dig_maps(template, "spec", "resourceClaims")
        used = {
            text(c, "name")
            for each in containers(template)
            for c in dig_maps(each, "resources", "claims")
        }
        for name in sorted(used - {text(claim, "name") for claim in claims}):
            yield (
                name,
                f"uses the claim {name}, which its pod does not list",
                "Add it to `resourceClaims`.",
            )
        channels = channel_templates(outcome.built.objects("ComputeDomain")) if claims else set()
        for claim in claims:
            name = text(claim, "resourceClaimTemplateName")
            if (namespace_of(obj), name) not in channels:
                if homes := [namespace for namespace, other in channels if other == name]:
                    yield (
                        name,
                        f"claims {name}, whose ComputeDomain is in {homes[0]}",
                        "Put both in one namespace.",
                    )
            elif obj["kind"] == "MPIJob" and template not in gpu_templates(obj):
                yield "resourceClaims", "has a launcher that claims a channel", "Remove that claim."
            elif text(claim, "name") not in used:
                yield (
                    "claims",
                    f"gives the channel {name} to no container",
                    "Add it to `resources.claims`.",
                )


@checks_outcome(BROKEN_CLAIM)
def own_claims_keep_their_domain(outcome: Outcome) -> Iterator[Problem]:
    for workload, job in jobs_in_racks(outcome.cluster, outcome.built):
        if not workload.uses_nvlink:
            continue
        claims = [c for t in gpu_templates(job) for c in dig_maps(t, "spec", "resourceClaims")]
        wanted = {(namespace_of(job), text(claim, "resourceClaimTemplateName")) for claim in claims}
        found = len(wanted & channel_templates(outcome.built.objects("ComputeDomain")))
        if found != 1:
            message = (
                f"{describe(job)} claims the channels of {found} ComputeDomains, and needs one"
            )
            yield blame(outcome, job, "resourceClaims", message)
