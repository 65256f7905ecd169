"""A ComputeDomain, a channel and a rack for each job across nodes, or else no NVLink at all."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from gpufleet.extension.built import Built
from gpufleet.extension.nccl import MNNVL
from gpufleet.extension.node_matching import unmodelled_constraint
from gpufleet.extension.pods import gpu_templates, own_labels
from gpufleet.features.mpi.launcher import export_to_ranks
from gpufleet.kube.containers import all_containers
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import Object, dig, dig_maps, make, put, text
from gpufleet.kube.selectors import REQUIRED
from gpufleet.model.cluster import Cluster, Workload

CLIQUE = "nvidia.com/gpu.clique"
CHANNEL_CLASS = "compute-domain-default-channel.nvidia.com"
TEMPLATE_NAME = ("spec", "channel", "resourceClaimTemplate", "name")
RACK_AFFINITY = ("spec", "affinity", "podAffinity", REQUIRED)
# Workers find each other by this, which a launcher lacks.
_WORKER = {"gpufleet.io/role": "worker"}
_CLAIM = "nvlink-channel"


def add_domains(cluster: Cluster, built: Built) -> None:
    for workload in cluster.workloads.values():
        if not workload.uses_nvlink:
            continue
        component, name = built.of_workload(workload.name), f"{workload.name}-channel"
        for template in (each for obj in component.objects for each in gpu_templates(obj)):
            _claim(template["spec"], name)
            # A queue finds a rack that fits, and would ignore an affinity.
            if workload.keeps_to_a_rack and not cluster.is_queued(workload):
                _keep_together(workload, template)
        # The controller makes the claim's template. The GPU Operator's CRD requires `numNodes`.
        spec = {"numNodes": 0, "channel": {"resourceClaimTemplate": {"name": name}}}
        api = "resource.nvidia.com/v1beta1"
        component.objects.insert(
            0, make(api, "ComputeDomain", workload.name, workload.namespace, spec=spec)
        )
        component.waits_for += ("dra-operator",)


def _claim(spec: dict[str, Any], template_name: str) -> None:
    claim = {"name": _CLAIM, "resourceClaimTemplateName": template_name}
    spec["resourceClaims"] = [*dig_maps(spec, "resourceClaims"), claim]
    main = spec["containers"][0]
    put(main, ("resources", "claims"), [*dig_maps(main, "resources", "claims"), {"name": _CLAIM}])


def _keep_together(workload: Workload, template: dict[str, Any]) -> None:
    template["metadata"]["labels"] |= _WORKER
    term = {"topologyKey": CLIQUE, "labelSelector": {"matchLabels": own_labels(workload) | _WORKER}}
    put(template, RACK_AFFINITY, [*dig_maps(template, *RACK_AFFINITY), term])


def is_undecided(job: Object) -> bool:
    """Whether it has no claim, and leaves it to NCCL to find NVLink."""
    has_claim = any(dig(template, "spec", "resourceClaims") for template in gpu_templates(job))
    return not has_claim and not any(MNNVL in each.variables for each in all_containers([job]))


def jobs_in_racks(cluster: Cluster, built: Built) -> Iterator[tuple[Workload, Object]]:
    """Each job across nodes, on cards that NVLink joins."""
    for workload in cluster.workloads.values():
        if workload.pool.gpu.multi_node_nvlink and workload.spans_nodes:
            objects = built.of_workload(workload.name).objects
            yield from ((workload, obj) for obj in objects if gpu_templates(obj))


def turn_off_without_a_channel(cluster: Cluster, built: Built) -> None:
    """NCCL would find the fabric, fail to use it, and stop (NVIDIA/nccl src/mnnvl.cc)."""
    for _, job in jobs_in_racks(cluster, built):
        if not is_undecided(job):
            continue
        if job["kind"] == "MPIJob":
            export_to_ranks(job, MNNVL, "0")
        else:
            main = dig_maps(gpu_templates(job)[0], "spec", "containers")[0]
            main["env"] = [*dig_maps(main, "env"), {"name": MNNVL, "value": "0"}]


def channel_templates(objects: Iterator[Object]) -> set[tuple[str, str]]:
    """The namespace and name of the template that each of these ComputeDomains makes."""
    return {(text(obj, "metadata", "namespace"), text(obj, *TEMPLATE_NAME)) for obj in objects}


def tell_capacity(cluster: Cluster, built: Built) -> None:
    """Takes a channel and a rack out of the constraints that are not modelled."""
    channels = (
        channel_templates(built.objects("ComputeDomain")) if "dra" in cluster.operators else ()
    )
    for index, demand in enumerate(built.demands) if channels else ():
        claims, terms = (
            dig_maps(demand.template, "spec", "resourceClaims"),
            dig_maps(demand.template, *RACK_AFFINITY),
        )
        others = [
            c
            for c in claims
            if (demand.namespace, text(c, "resourceClaimTemplateName")) not in channels
        ]
        if others == claims:
            continue
        elsewhere = [term for term in terms if term.get("topologyKey") != CLIQUE]
        rest = {"resourceClaims": others, "affinity": {"podAffinity": {REQUIRED: elsewhere}}}
        built.demands[index] = replace(
            demand,
            nvlink="rack" if demand.gang and elsewhere != terms else "any",
            unmodelled=unmodelled_constraint(merge_patch(demand.template, {"spec": rest})),
        )
