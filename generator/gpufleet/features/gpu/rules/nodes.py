"""The GPU policy against what the spec tells of the nodes: virtual machines, runtime and number."""

import re
from collections.abc import Iterator

from gpufleet.extension.inspection import is_on, variables
from gpufleet.extension.object_checks import Flaw, checks_edited
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, warning
from gpufleet.extension.shared_rules import ONLY_NODE_DRAINED
from gpufleet.features.gpu.rules.final_drivers import final_drivers
from gpufleet.kube.objects import Object, dig, dig_map
from gpufleet.model.cluster import Cluster, Pool

_CLOUD_LABEL = re.compile(r"(amazonaws\.com|k8s\.aws|eksctl\.io|google\.com|gke\.io|azure\.com)/")
_CLOUD_NODE = re.compile(r"(gke|aks)-|ip-[0-9]+-[0-9]+-")
_CLOUD_VERSION = re.compile(r"-(gke|eks)[-.]")

NEEDS_REBOOT = warning(
    "mig-needs-reboot",
    reason="An A100 or A30 enters MIG mode only by a reset, which a hypervisor does not allow. The "
    "MIG manager then fails, unless it may reboot the node.",
    fix="Set `migReboot: true` on the pool.",
    source="NVIDIA/cloud-native-docs gpu-operator/gpu-operator-mig.rst",
)
TEMPLATE_OVERWRITTEN = warning(
    "containerd-template-overwritten",
    reason="k3s and RKE2 build containerd's whole config from this template. What the toolkit "
    "writes there lacks their own settings, so the node loses its pod network.",
    fix="Remove CONTAINERD_CONFIG, and set `distribution`. Both find the runtime on their own.",
    source="rancher/rke2-docs docs/add-ons/gpu_operators.md",
)


def _is_in_a_cloud(cluster: Cluster, pool: Pool) -> bool:
    if any("metal" in value for value in pool.spec.selector.values()):
        return False
    names = [*pool.nodes[:1], (pool.spec.node_pattern or "").removeprefix("^")]
    return bool(
        cluster.distribution.cloud
        or (pool.machine and pool.machine.cloud)
        or _CLOUD_VERSION.search(cluster.source.data["version"])
        or any(map(_CLOUD_LABEL.search, pool.spec.selector))
        or any(map(_CLOUD_NODE.match, names))
    )


@checks_outcome(NEEDS_REBOOT)
def virtual_machines_may_reboot(outcome: Outcome) -> Iterator[Problem]:
    managers = [dig(obj, "spec", "migManager") for obj in outcome.built.objects("ClusterPolicy")]
    if not any(managers) or any(variables(m).get("WITH_REBOOT") == "true" for m in managers):
        return
    for pool in outcome.cluster.pools.values():
        needs_reset = pool.has_mig and pool.gpu.mig_needs_reset
        if needs_reset and _is_in_a_cloud(outcome.cluster, pool):
            are = f"the nodes of pool {pool.name} are a cloud's virtual machines"
            message = f"{are}, where the {pool.gpu_id} enters MIG mode only by a reboot"
            yield Problem((*pool.path, "mig"), message)


@checks_edited(TEMPLATE_OVERWRITTEN, "ClusterPolicy")
def the_toolkit_leaves_templates_alone(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    file = str(variables(dig(obj, "spec", "toolkit")).get("CONTAINERD_CONFIG"))
    if "/rancher/" in file and file.endswith(".tmpl"):
        yield "CONTAINERD_CONFIG", f"lets the toolkit write {file[:200]}"


@checks_outcome(ONLY_NODE_DRAINED)
def upgrades_spare_the_only_node(outcome: Outcome) -> Iterator[Problem]:
    node = outcome.cluster.only_node
    for final in final_drivers(outcome) if node else ():
        spec = dig_map(final.policy, "spec")
        upgrade = dig(spec.get("driver", spec), "upgradePolicy")
        if is_on(upgrade, "autoUpgrade") and is_on(upgrade, "drain", "enable"):
            message = f"a driver upgrade drains {node}, which is the spec's only node"
            yield final.problem("upgrade", message)
