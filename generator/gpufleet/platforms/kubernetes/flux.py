"""Flux: a Kustomization for each component, under one root. Only operator installs are awaited."""

import re
from typing import Any

from gpufleet.extension.built import Chart, Component, GitSource
from gpufleet.kube.objects import Object, copy, make, present
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes import engines
from gpufleet.spec.types import GitOps

SOURCE_API = "source.toolkit.fluxcd.io/v1"
PRUNE = "kustomize.toolkit.fluxcd.io/prune"
_CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"


def retain(obj: Object) -> None:
    """Keeps an object when it leaves Git."""
    engines.annotate(obj, {PRUNE: "disabled"})


def deliver(cluster: Cluster, gitops: GitOps, components: list[Component]) -> engines.Delivery:
    """An external source's objects go into its component."""
    namespace = engines.engine_namespace(cluster) or ""
    source = gitops.source or engines.root_name(cluster)
    names = {component.name: engines.unit_name(cluster, component) for component in components}
    units = []
    for component in components:
        if isinstance(component.source, Chart):
            component.objects[:0] = _release(component.source)
        elif isinstance(component.source, GitSource):
            name = f"{names[component.name]}-upstream"
            component.objects[:0] = _external(name, namespace, component.source)
        for obj in component.objects:
            # A `postBuild` that someone patches in would replace each ${NAME} of a script.
            # Only Deployments hold scripts of ours, and a new annotation would rerun a job.
            if obj["kind"] == "Deployment":
                engines.annotate(obj, {"kustomize.toolkit.fluxcd.io/substitute": "disabled"})
        settings = {
            "dependsOn": [{"name": names[each]} for each in component.waits_for if each in names],
            **(_awaited(component) if component.installs_operator else {}),
        }
        path = engines.repository_path(cluster, component.name)
        unit = _kustomization(names[component.name], namespace, source, path, settings)
        if component.cascades:
            del unit["spec"]["deletionPolicy"]
        units.append(unit)
    sync_path = engines.repository_path(cluster, engines.SYNC)
    root = _kustomization(engines.root_name(cluster), namespace, source, sync_path, {})
    if gitops.source:
        return units, [root]
    repository = _git_repository(source, namespace, gitops.repo or "", _ref(gitops.revision))
    return units, [repository, root]


def _awaited(component: Component) -> dict[str, Any]:
    settings: dict[str, Any] = {"wait": True, "timeout": "15m"}
    if any(obj["kind"] == "Subscription" for obj in component.objects):
        # Not `state`: under manual approval, a waiting upgrade would block every dependent.
        check = {"kind": "Subscription", "current": "has(status.installedCSV)"}
        settings["healthCheckExprs"] = [{"apiVersion": "operators.coreos.com/v1alpha1", **check}]
    return settings


def _kustomization(
    name: str, namespace: str, source: str, path: str, settings: dict[str, Any]
) -> Object:
    spec = {
        "interval": "10m",
        "retryInterval": "1m",
        "sourceRef": {"kind": "GitRepository", "name": source},
        "path": f"./{path}",
        "prune": True,
        "deletionPolicy": "Orphan",
        **present(settings),
    }
    return make("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, namespace, spec=spec)


def _ref(revision: str) -> dict[str, str]:
    if re.fullmatch(r"[0-9a-f]{40}", revision):
        return {"commit": revision}
    return {"name": revision} if revision.startswith("refs/") else {"branch": revision}


def _git_repository(name: str, namespace: str, url: str, ref: dict[str, str]) -> Object:
    # Flux refuses the short form, git@host:path.
    url = re.sub(r"^([^/:]+@[^/:]+):/?", r"ssh://\1/", url)
    spec = {"interval": "1m", "url": url, "ref": ref}
    return make(SOURCE_API, "GitRepository", name, namespace, spec=spec)


def _external(name: str, namespace: str, source: GitSource) -> list[Object]:
    repository = _git_repository(name, namespace, source.repo, {"tag": source.revision})
    repository["spec"]["interval"] = "1h"
    settings = {
        "wait": True,
        "timeout": "10m",
        "targetNamespace": source.namespace,
        "images": copy(source.images),
        "patches": copy(source.patches),
    }
    return [repository, _kustomization(name, namespace, name, source.path, settings)]


def _release(chart: Chart) -> list[Object]:
    name, namespace = chart.name, chart.namespace
    if chart.repo.startswith("oci://"):
        kind = "OCIRepository"
        where = {
            "url": f"{chart.repo}/{name}",
            "ref": {"tag": chart.version},
            # The first layer of a signed chart can be its signature.
            "layerSelector": {"mediaType": _CHART_LAYER, "operation": "copy"},
        }
        reference: dict[str, Any] = {"chartRef": {"kind": kind, "name": name}}
    else:
        kind, where = "HelmRepository", {"url": chart.repo}
        spec = {"chart": name, "version": chart.version, "sourceRef": {"kind": kind, "name": name}}
        reference = {"chart": {"spec": spec}}
    source = make(SOURCE_API, kind, name, namespace, spec={"interval": "1h", **where})
    action = {
        "crds": "CreateReplace" if chart.owns_crds else "Skip",
        # The default gives up for good, and remediation would uninstall between tries.
        "strategy": {"name": "RetryOnFailure"},
        **({} if chart.wait else {"disableWait": True}),
    }
    release = {
        "interval": "30m",
        "timeout": "10m",
        "releaseName": name,
        **reference,
        "install": action,
        "upgrade": copy(action),
        "values": copy(chart.values),
    }
    helm_release = make("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, namespace, spec=release)
    if chart.retained:
        retain(helm_release)
    return [source, helm_release]
