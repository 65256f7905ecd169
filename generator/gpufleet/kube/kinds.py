"""The one table of the kinds that gpufleet knows, and of what it needs to know about each."""

from functools import cache
from typing import Literal, NamedTuple

Trait = Literal[
    # It has no namespace.
    "cluster-scoped",
    # Pruning it would delete data, reboot nodes or take the drivers away.
    "retained",
    # It runs pods.
    "workload",
    # It runs once, and refuses or ignores edits. So its name ends in a hash of its content.
    "job",
    # Its pods are of use only if all of them run.
    "gang",
    # It belongs to Argo CD or Flux. A unit syncs one folder or chart.
    "engine",
    "sync-unit",
    # It holds Helm values, in which a null unsets a chart's default.
    "helm-values",
    # No pod stops when it is made or edited.
    "quiet",
    # What an edit of it does depends on who reads it.
    "data",
    # What it holds is not an object, even where it looks like one.
    "opaque",
    # An operator makes a NetworkAttachmentDefinition of it.
    "network",
    # Its operator obeys only one.
    "singleton",
    # What it does to a node depends on the node's labels.
    "selects-nodes",
    # Another project has a kind of this name too.
    "common-name",
]


# The annotation of an object that is pruned although its kind is retained.
PRUNED = "gpufleet.io/pruned"


class Kind(NamedTuple):
    group: str
    name: str
    traits: tuple[Trait, ...]


def _in(group: str, **kinds: tuple[Trait, ...]) -> list[Kind]:
    return [Kind(group, name, traits) for name, traits in kinds.items()]


_POLICY: tuple[Trait, ...] = ("cluster-scoped", "retained", "selects-nodes")
KINDS = (
    *_in(
        "",
        ConfigMap=("data", "opaque"),
        LimitRange=("quiet",),
        Namespace=("cluster-scoped", "retained", "quiet"),
        PersistentVolumeClaim=("retained", "quiet"),
        Pod=("workload",),
        ResourceQuota=("quiet",),
        Secret=("data", "opaque"),
        Service=("quiet", "common-name"),
        ServiceAccount=("quiet",),
    ),
    *_in("batch", Job=("workload", "job", "common-name"), CronJob=("workload",)),
    *_in("kubeflow.org", MPIJob=("workload", "job", "gang")),
    *_in("apps", Deployment=("workload",), StatefulSet=("workload",), DaemonSet=("workload",)),
    *_in(
        "rbac.authorization.k8s.io",
        Role=("quiet",),
        RoleBinding=("quiet",),
        ClusterRole=("cluster-scoped", "quiet"),
        ClusterRoleBinding=("cluster-scoped", "quiet"),
    ),
    *_in("apiextensions.k8s.io", CustomResourceDefinition=("cluster-scoped", "opaque")),
    *_in("networking.k8s.io", Ingress=("quiet",)),
    *_in("policy", PodDisruptionBudget=("quiet",)),
    *_in("scheduling.k8s.io", PriorityClass=("cluster-scoped", "data")),
    *_in("monitoring.coreos.com", ServiceMonitor=("quiet",), PrometheusRule=("quiet",)),
    *_in("gateway.networking.k8s.io", HTTPRoute=("quiet",)),
    *_in("keda.sh", ScaledObject=(), TriggerAuthentication=("quiet",)),
    *_in("route.openshift.io", Route=("quiet",)),
    *_in("operators.coreos.com", OperatorGroup=("quiet",), Subscription=("common-name",)),
    *_in(
        "argoproj.io",
        Application=("engine", "sync-unit", "helm-values", "common-name"),
        AppProject=("engine", "retained"),
    ),
    *_in("kustomize.toolkit.fluxcd.io", Kustomization=("engine", "sync-unit")),
    *_in(
        "source.toolkit.fluxcd.io", GitRepository=("engine",), HelmRepository=(), OCIRepository=()
    ),
    *_in("helm.toolkit.fluxcd.io", HelmRelease=("helm-values",)),
    *_in("nfd.k8s-sigs.io", NodeFeatureRule=("cluster-scoped", "selects-nodes")),
    *_in(
        "nfd.openshift.io", NodeFeatureRule=("selects-nodes",), NodeFeatureDiscovery=("singleton",)
    ),
    *_in("nvidia.com", ClusterPolicy=(*_POLICY, "singleton", "common-name"), NVIDIADriver=_POLICY),
    *_in(
        "mellanox.com",
        NicClusterPolicy=(*_POLICY, "singleton"),
        HostDeviceNetwork=("cluster-scoped",),
        IPoIBNetwork=("cluster-scoped", "network"),
        MacvlanNetwork=("cluster-scoped", "network"),
    ),
    *_in("nv-ipam.nvidia.com", IPPool=("common-name",)),
    *_in(
        "sriovnetwork.openshift.io",
        SriovNetwork=("network",),
        SriovIBNetwork=("network",),
        SriovNetworkNodePolicy=("retained", "selects-nodes"),
        SriovNetworkPoolConfig=("selects-nodes",),
        SriovOperatorConfig=("retained", "singleton"),
    ),
    *_in(
        "karpenter.sh",
        NodePool=("cluster-scoped", "retained", "common-name"),
        NodeOverlay=("cluster-scoped",),
    ),
    *_in(
        "kueue.x-k8s.io",
        ClusterQueue=("cluster-scoped",),
        Cohort=("cluster-scoped", "common-name"),
        LocalQueue=(),
        ResourceFlavor=("cluster-scoped",),
        Topology=("cluster-scoped", "common-name"),
        WorkloadPriorityClass=("cluster-scoped",),
    ),
    *_in("kueue.openshift.io", Kueue=("cluster-scoped", "retained", "singleton")),
    *_in("resource.nvidia.com", ComputeDomain=()),
    *_in("karpenter.k8s.aws", EC2NodeClass=("cluster-scoped",)),
    *_in("k8s.cni.cncf.io", NetworkAttachmentDefinition=("data",)),
)


@cache
def kinds(*traits: Trait) -> tuple[str, ...]:
    """The names of the kinds that have any of these traits."""
    return tuple(dict.fromkeys(kind.name for kind in KINDS if set(traits) & set(kind.traits)))


@cache
def groups(trait: Trait) -> dict[str, str]:
    """The API group of each kind that has this trait, by the kind's name."""
    return {kind.name: kind.group for kind in KINDS if trait in kind.traits}
