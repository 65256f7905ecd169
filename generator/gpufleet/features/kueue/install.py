"""How Kueue is installed and configured: by its chart, or by Red Hat's operator."""

from collections.abc import Iterator
from typing import Any

from gpufleet.catalog.stacks import Stack
from gpufleet.extension.building import pull_secret_names
from gpufleet.extension.built import Built
from gpufleet.features.kueue import names
from gpufleet.features.kueue.flavors import ambiguous_pools, queued_pools, virtual_taint
from gpufleet.features.nvlink.build import CHANNEL_CLASS, CLIQUE
from gpufleet.kube.objects import Object, containers, dig, make, pod_templates, present
from gpufleet.markdown import code, codes
from gpufleet.model.cluster import Cluster
from gpufleet.model.operators import Helm, Install, Olm
from gpufleet.spec import types
from gpufleet.yamltext import dump

# In the chart's spelling and in Red Hat's. A Deployment is queued by its pods: Kueue refuses to add
# a queue's label to one that runs, so a tenant could never get its first guarantee.
FRAMEWORKS = {"batch/job": "BatchJob", "kubeflow.org/mpijob": "MPIJob", "pod": "Pod"}
# For image pulls and volumes.
_START_MINUTES = 30


def is_needed(spec: types.Spec) -> bool:
    return any(tenant.is_queued for tenant in spec.tenants.values())


def needs_cert_manager(spec: types.Spec) -> bool:
    return spec.platform == "openshift" and is_needed(spec) and spec.operators.kueue.manage == "all"


def install_cert_manager(spec: types.Spec, stack: Stack) -> Install | None:
    return Olm(stack.packages["certManager"]) if spec.platform == "openshift" else None


def install(spec: types.Spec, stack: Stack) -> Install:
    if spec.platform == "openshift":
        return Olm(stack.packages["kueue"])
    return Helm(
        stack.charts["kueue"],
        values=_values,
        wait=True,
        # Its CRDs are templates, so uninstalling it deletes every queue.
        retained=True,
        pulls=lambda cluster, image: True,
        namespace_objects=lambda cluster: [],
    )


def has_racks(cluster: Cluster) -> bool:
    return any(pool.spec.nvlink_nodes for pool in queued_pools(cluster))


def _resources(cluster: Cluster) -> dict[str, Any]:
    """A claim of a class that is not mapped is never admitted."""
    mapping = {"name": names.CHANNEL, "deviceClassNames": [CHANNEL_CLASS]}
    return {"deviceClassMappings": [mapping]} if has_racks(cluster) else {}


def _longest_start(cluster: Cluster) -> int:
    """In minutes: what the slowest queued workload's start-up probe allows."""
    queued = filter(cluster.is_queued, cluster.workloads_of(types.Served))
    objects = (obj for workload in queued for obj in workload.type.build(cluster, workload))
    probes = [
        c.get("startupProbe") for o in objects for t, _ in pod_templates(o) for c in containers(t)
    ]
    times = [(dig(probe, "periodSeconds"), dig(probe, "failureThreshold")) for probe in probes]
    return max(
        [0, *(-(-a * b // 60) for a, b in times if isinstance(a, int) and isinstance(b, int))]
    )


def _values(cluster: Cluster) -> dict[str, Any]:
    # This text replaces the chart's whole, so it repeats what the chart's probes and Service need.
    config = {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "health": {"healthProbeBindAddress": ":8081"},
        "metrics": {"bindAddress": ":8443"},
        "leaderElection": {"leaderElect": True, "resourceName": "c1f6bfd2.kueue.x-k8s.io"},
        # The chart copies this into its webhooks. Without it, no pod starts while Kueue is down.
        "managedJobsNamespaceSelector": {"matchLabels": {names.MANAGED_LABEL: "true"}},
        "integrations": {"frameworks": list(FRAMEWORKS)},
        # Work that is not ready by then is evicted and queued again.
        "waitForPodsReady": {"timeout": f"{_START_MINUTES + _longest_start(cluster)}m"},
        "resources": _resources(cluster),
    }
    values = {
        "managerConfig": {"controllerManagerConfigYaml": dump(present(config))},
        "controllerManager": present({"imagePullSecrets": pull_secret_names(cluster)}),
    }
    return present(values)


def openshift_settings(cluster: Cluster) -> list[Object]:
    """No `gangScheduling`: it evicts a job whose image takes more than five minutes to pull."""
    if not (cluster.is_openshift and cluster.installs("kueue")):
        return []
    integrations = {"frameworks": list(FRAMEWORKS.values())}
    config = present({"integrations": integrations, "resources": _resources(cluster)})
    spec = {"managementState": "Managed", "config": config}
    return [make("kueue.openshift.io/v1", "Kueue", "cluster", spec=spec)]


def prerequisites(cluster: Cluster, built: Built) -> Iterator[str]:
    if not cluster.configures("kueue"):
        return
    if not cluster.installs("kueue"):
        frameworks = FRAMEWORKS.values() if cluster.is_openshift else FRAMEWORKS
        mapped = f", and the device class {code(CHANNEL_CLASS)} mapped to {code(names.CHANNEL)}"
        yield (
            "Kueue 0.18 or newer, for the namespaces labelled "
            f"{code(f'{names.MANAGED_LABEL}=true')}, "
            f"with the frameworks {codes(frameworks)}{mapped if has_racks(cluster) else ''}."
        )
    if racks := [pool.name for pool in queued_pools(cluster) if pool.spec.nvlink_nodes]:
        yield (
            f"On a job that is submitted by hand to pool {codes(racks)}: the pod annotation "
            f"{code(f'{names.REQUIRED_TOPOLOGY}: {CLIQUE}')}, and tolerations of the pool's taints."
        )
    for pool in ambiguous_pools(cluster):
        yield (
            f"On a job that is submitted by hand to pool {pool.name}: a toleration of "
            f"{code(virtual_taint(pool))}, by which Kueue tells that pool from the others."
        )
