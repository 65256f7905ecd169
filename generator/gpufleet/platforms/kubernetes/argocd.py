"""Argo CD: an Application for each component, under one root.

Nothing waits for an Application's health, or a sick node would block the commit that mends it.
Waves give the order, and retries do the rest.
"""

from typing import Any

from gpufleet.extension.built import Chart, Component, GitSource
from gpufleet.kube.objects import Object, binding, copy, make, present
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes import engines
from gpufleet.spec.types import GitOps
from gpufleet.yamltext import dump

API = "argoproj.io/v1alpha1"
IN_CLUSTER = "https://kubernetes.default.svc"
WAVE = "argocd.argoproj.io/sync-wave"
OPTIONS = "argocd.argoproj.io/sync-options"
COMPARE_OPTIONS = "argocd.argoproj.io/compare-options"
# The plain finalizer waits for every pod, even on a dead node.
CASCADE = "resources-finalizer.argocd.argoproj.io/background"
HEALTH_CHECKS_FILE = "argocd-health-checks.yaml"


def retain(obj: Object) -> None:
    """Keeps an object when it leaves Git or its Application is deleted."""
    engines.annotate(obj, {OPTIONS: "", COMPARE_OPTIONS: "IgnoreExtraneous"})
    annotations = obj["metadata"]["annotations"]
    options = [option for option in str(annotations[OPTIONS]).split(",") if option]
    annotations[OPTIONS] = ",".join(dict.fromkeys([*options, "Prune=false", "Delete=false"]))


def deliver(cluster: Cluster, gitops: GitOps, components: list[Component]) -> engines.Delivery:
    namespace = engines.engine_namespace(cluster) or ""
    # The hub knows the cluster by name. Applications themselves always live beside Argo CD.
    address = {"name": cluster.name} if gitops.hub else {"server": IN_CLUSTER}
    applications = [_component_application(cluster, gitops, each, address) for each in components]
    project = [] if gitops.project else [_project(cluster, applications, address)]
    source = _own_source(cluster, gitops, engines.SYNC)
    destination = {"server": IN_CLUSTER, "namespace": namespace}
    # A root cannot create the project that it runs in.
    root = application(engines.root_name(cluster), namespace, "default", source, destination)
    rights = [_admin_binding(namespace)] if cluster.is_openshift and not gitops.hub else []
    return [*project, *applications], [*rights, root]


def _own_source(cluster: Cluster, gitops: GitOps, folder: str) -> dict[str, Any]:
    path = engines.repository_path(cluster, folder)
    return {"repoURL": gitops.repo, "targetRevision": gitops.revision, "path": path}


def application(
    name: str, namespace: str, project: str, source: dict[str, Any], destination: dict[str, str]
) -> Object:
    is_external = "chart" in source or "kustomize" in source
    # A retry keeps the source that it started with, so retrying a chart for ever would keep a
    # commit that mends its values from ever being applied.
    limit = {"limit": 10} if is_external else {"limit": -1, "refresh": True}
    policy = {
        "automated": {"prune": True, "selfHeal": True},
        "syncOptions": ["ServerSideApply=true", "SkipDryRunOnMissingResource=true"],
        "retry": {**limit, "backoff": {"duration": "30s", "factor": 2, "maxDuration": "5m"}},
    }
    spec = {"project": project, "source": source, "destination": destination, "syncPolicy": policy}
    return make(API, "Application", name, namespace, spec=spec)


def _component_application(
    cluster: Cluster, gitops: GitOps, component: Component, cluster_address: dict[str, str]
) -> Object:
    external, destination = component.source, dict(cluster_address)
    if isinstance(external, Chart):
        source = _chart_source(external)
        # It is the release's namespace, and several of the charts' objects name none.
        destination["namespace"] = external.namespace
    elif isinstance(external, GitSource):
        source = _kustomize_source(external)
    else:
        source = _own_source(cluster, gitops, component.name)
    name, namespace = engines.unit_name(cluster, component), engines.engine_namespace(cluster) or ""
    project = gitops.project or engines.root_name(cluster)
    app = application(name, namespace, project, source, destination)
    engines.annotate(app, {WAVE: str(_wave(cluster, component))})
    if component.cascades:
        app["metadata"]["finalizers"] = [CASCADE]
    if isinstance(external, Chart) and external.retained:
        # Argo CD runs a chart's delete hooks even without the finalizer.
        retain(app)
    return app


def _wave(cluster: Cluster, component: Component) -> int:
    depths = cluster.features.depths
    if component.cascades:
        # The next hundred, so that a new feature seldom changes a workload's Application.
        return 100 * (max(depths.values()) // 10 + 1)
    return 10 * depths[component.name]


def _chart_source(chart: Chart) -> dict[str, Any]:
    crds = {} if chart.owns_crds else {"skipCrds": True}
    return {
        "repoURL": chart.repo.removeprefix("oci://"),
        "chart": chart.name,
        "targetRevision": chart.version,
        "helm": {"releaseName": chart.name, **crds, "valuesObject": copy(chart.values)},
    }


def _kustomize_source(source: GitSource) -> dict[str, Any]:
    images = [f"{image['name']}={image['newName']}:{image['newTag']}" for image in source.images]
    options = {"namespace": source.namespace, "images": images, "patches": copy(source.patches)}
    return {
        "repoURL": source.repo,
        "targetRevision": source.revision,
        "path": source.path,
        "kustomize": present(options),
    }


def _project(cluster: Cluster, applications: list[Object], address: dict[str, str]) -> Object:
    spec = {
        # Exact URLs: in a pattern, * stops at a slash.
        "sourceRepos": sorted({app["spec"]["source"]["repoURL"] for app in applications}),
        # Deleting an Application skips whatever its project no longer permits.
        "destinations": [{**address, "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }
    name, namespace = engines.root_name(cluster), engines.engine_namespace(cluster)
    return make(API, "AppProject", name, namespace, annotations={WAVE: "-10"}, spec=spec)


def _admin_binding(namespace: str) -> Object:
    """OpenShift GitOps may not write the operators' kinds, nor workloads, without this."""
    account = f"{namespace}-argocd-application-controller"
    subject = {"kind": "ServiceAccount", "name": account, "namespace": namespace}
    return binding("gpufleet-argocd-cluster-admin", None, "cluster-admin", [subject])


def health_checks(cluster: Cluster) -> str:
    """For `kubectl patch`: applying part of `argocd-cm` or an ArgoCD object erases its settings."""
    # None for Applications: the root would wait on it, and a sick node would block every commit.
    checks = {
        f"resource.customizations.health.{each.group}_{kind}": each.health_check
        for kind, each in cluster.features.custom_resources.items()
        if each.health_check
    }
    return dump({"spec": {"extraConfig": checks}} if cluster.is_openshift else {"data": checks})
