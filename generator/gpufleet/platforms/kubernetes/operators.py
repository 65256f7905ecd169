"""Installs operators. OLM against Helm is decided here and nowhere else."""

from __future__ import annotations

from typing import Any

from gpufleet.extension.built import Chart, Component, GitSource
from gpufleet.features.network.build.sriov import daemon_settings
from gpufleet.features.nfd.build import worker_config
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import Object, make, present, tolerate_all
from gpufleet.model.cluster import Cluster, version_tuple
from gpufleet.model.operators import vf_prefix
from gpufleet.spec import types
from gpufleet.yamltext import dump

MPI_IMAGE = "mpioperator/mpi-operator"
# OpenShift's own CatalogSources, and the image behind each.
CATALOG_INDEXES = {
    "redhat-operators": "redhat-operator-index",
    "certified-operators": "certified-operator-index",
    "community-operators": "community-operator-index",
    "redhat-marketplace": "redhat-marketplace-index",
}


def operator_installs(cluster: Cluster) -> list[Component]:
    components = []
    with_group: set[str] = set()
    for key, operator in cluster.operators.items():
        if not operator.installed or (key == "sriov" and not cluster.is_openshift):
            continue
        component = Component(
            f"{key}-operator",
            # The network chart holds a NodeFeatureRule, so NFD's CRDs must be there.
            after=("namespaces", "nfd-operator") if key == "network" else ("namespaces",),
            installs_operator=True,
            path=("operators", key),
        )
        if key == "mpi":
            component.source = _mpi_source(cluster)
        elif not cluster.is_openshift:
            component.source = _chart(cluster, key)
        else:
            # OLM installs nothing in a namespace that has two OperatorGroups.
            if operator.namespace not in with_group:
                with_group.add(operator.namespace)
                component.objects.append(_operator_group(operator.namespace))
            component.objects.append(_subscription(cluster, key))
        components.append(component)
    return components


def _operator_group(namespace: str) -> Object:
    # None of these operators supports the AllNamespaces install mode.
    spec = {"targetNamespaces": [namespace]}
    return make("operators.coreos.com/v1", "OperatorGroup", namespace, namespace, spec=spec)


def catalog_source(cluster: Cluster, catalog: str) -> str:
    """The CatalogSource that stands for one of OpenShift's own catalogs."""
    airgap = cluster.spec.airgap
    if airgap is None:
        return catalog
    named: str | None = getattr(airgap.catalogs, catalog.replace("-", "_"), None)
    major, minor = version_tuple(cluster.spec.version)
    # openshift/oc-mirror internal/pkg/clusterresources/
    return named or f"cs-{CATALOG_INDEXES[catalog]}-v{major}-{minor}"


def _subscription(cluster: Cluster, key: str) -> Object:
    package = cluster.stack.packages[key]
    settings: types.PackagedOperator = getattr(cluster.spec.operators, key)
    version = settings.version and settings.version.removeprefix("v")
    first = version and f"{package.name}.{package.version_prefix}{version}"
    spec = {
        "name": package.name,
        "channel": settings.channel or package.channel,
        "source": settings.repo or catalog_source(cluster, package.catalog),
        "sourceNamespace": "openshift-marketplace",
        "installPlanApproval": settings.approval,
        "startingCSV": first,
    }
    namespace = cluster.operators[key].namespace
    api = "operators.coreos.com/v1alpha1"
    return make(api, "Subscription", package.name, namespace, spec=present(spec))


def _chart(cluster: Cluster, key: str) -> Chart:
    chart = cluster.stack.charts[key]
    settings: types.PackagedOperator = getattr(cluster.spec.operators, key)
    values = {"nfd": _nfd_values, "gpu": _gpu_values, "network": _network_values}[key](cluster)
    mirror = cluster.spec.airgap.charts if cluster.spec.airgap else None
    return Chart(
        repo=(settings.repo or mirror or chart.repo).rstrip("/"),
        name=chart.name,
        version=settings.version or chart.version,
        namespace=cluster.operators[key].namespace,
        values=merge_patch(values, settings.values, keep_nulls=True),
        wait=key != "nfd",
        # Its pre-delete hook deletes the SriovOperatorConfig, which owns every node's state.
        retained=key == "network",
    )


def _nfd_values(cluster: Cluster) -> dict[str, Any]:
    return present(
        {
            # The hook would strip every node's labels, and so reconfigure its GPUs.
            "postDeleteCleanup": False,
            "worker": {"tolerations": tolerate_all(), "config": worker_config()},
            "imagePullSecrets": [{"name": name} for name in cluster.spec.pull_secrets],
        }
    )


def _gpu_values(cluster: Cluster) -> dict[str, Any]:
    operator = {
        # The engines apply CRDs themselves, and a hook pod that cannot start holds a sync.
        "upgradeCRD": cluster.spec.gitops is None,
        "imagePullSecrets": list(cluster.spec.pull_secrets),
    }
    return {
        "clusterPolicy": {"deployCR": False},
        "nfd": {"enabled": False},
        "operator": present(operator),
    }


def _network_values(cluster: Cluster) -> dict[str, Any]:
    secrets = cluster.spec.pull_secrets
    values = {
        "nfd": {"enabled": False, "deployNodeFeatureRules": True},
        "sriovNetworkOperator": {"enabled": cluster.installs("sriov")},
        "imagePullSecrets": list(secrets),
    }
    if cluster.installs("sriov"):
        sriov = {
            "operator": {"resourcePrefix": vf_prefix(cluster.spec)},
            "sriovOperatorConfig": daemon_settings(cluster),
            "imagePullSecrets": list(secrets),
        }
        own = cluster.spec.operators.sriov.values
        values["sriov-network-operator"] = merge_patch(present(sriov), own, keep_nulls=True)
    return present(values)


def _mpi_source(cluster: Cluster) -> GitSource:
    default, settings = cluster.stack.git["mpi"], cluster.spec.operators.mpi
    version = (settings.version or default.version).removeprefix("v")
    source = GitSource(settings.repo or default.repo, f"v{version}", default.path)
    # An entry replaces upstream's own, whose base says `latest`, so it must repeat the tag.
    source.images = [{"name": MPI_IMAGE, "newName": f"docker.io/{MPI_IMAGE}", "newTag": version}]
    pod = "/spec/template/spec"
    operations: list[dict[str, Any]] = []
    namespace = cluster.operators["mpi"].namespace
    if namespace != default.namespace:
        source.namespace = namespace
        # The last of a repeated flag counts (kubeflow/mpi-operator cmd/mpi-operator/app/options).
        lock = f"--lock-namespace={namespace}"
        operations.append({"op": "add", "path": f"{pod}/containers/0/args/-", "value": lock})
    if secrets := [{"name": name} for name in cluster.spec.pull_secrets]:
        operations.append({"op": "add", "path": f"{pod}/imagePullSecrets", "value": secrets})
    if operations:
        target = {"kind": "Deployment", "name": "mpi-operator"}
        source.patches = [{"target": target, "patch": dump(operations)}]
    return source
