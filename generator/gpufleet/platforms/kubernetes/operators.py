"""Installs operators through OLM, from a chart or from Git, as their descriptors say."""

from gpufleet.catalog.stacks import Package
from gpufleet.extension.built import Built, Chart, Component, GitSource
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import Object, dig, make, present
from gpufleet.model.cluster import Cluster, version_tuple
from gpufleet.model.operators import Helm, Kustomize, Subchart
from gpufleet.spec import types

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
        install, descriptor = operator.install, cluster.features.operators[key]
        if not operator.installed or isinstance(install, Subchart):
            continue
        component = Component(
            descriptor.component,
            waits_for=descriptor.waits_for,
            installs_operator=True,
            path=("operators", key),
        )
        if isinstance(install, Kustomize):
            component.source = _git_source(cluster, key, install)
        elif isinstance(install, Helm):
            component.source = _chart(cluster, key, install)
        else:
            # OLM installs nothing in a namespace that has two OperatorGroups.
            if operator.namespace not in with_group:
                with_group.add(operator.namespace)
                component.objects.append(_operator_group(operator.namespace, install.source))
            component.objects.append(_subscription(cluster, key, install.source))
        components.append(component)
    return components


def _operator_group(namespace: str, package: Package) -> Object:
    # Each operator supports only one of the two install modes.
    spec = {} if package.all_namespaces else {"targetNamespaces": [namespace]}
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


def mirror_catalogs(cluster: Cluster, built: Built) -> None:
    """Points carried Subscriptions at an air-gapped site's catalogs."""
    for subscription in built.objects("Subscription") if cluster.is_openshift else ():
        source = str(dig(subscription, "spec", "source"))
        # Our own already name the mirrored catalog, or the one that the spec chose.
        if built.origin(subscription).place and source in CATALOG_INDEXES:
            subscription["spec"]["source"] = catalog_source(cluster, source)


def _subscription(cluster: Cluster, key: str, package: Package) -> Object:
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


def _chart(cluster: Cluster, key: str, helm: Helm) -> Chart:
    settings: types.PackagedOperator = getattr(cluster.spec.operators, key)
    mirror = cluster.spec.airgap.charts if cluster.spec.airgap else None
    return Chart(
        repo=(settings.repo or mirror or helm.source.repo).rstrip("/"),
        name=helm.source.name,
        version=settings.version or helm.source.version,
        namespace=cluster.operators[key].namespace,
        values=merge_patch(helm.values(cluster), settings.values, keep_nulls=True),
        wait=helm.wait,
        retained=helm.retained,
        owns_crds=helm.source.owns_crds,
    )


def _git_source(cluster: Cluster, key: str, kustomize: Kustomize) -> GitSource:
    settings: types.Operator = getattr(cluster.spec.operators, key)
    default, namespace = kustomize.source, cluster.operators[key].namespace
    version = (settings.version or default.version).removeprefix("v")
    return GitSource(
        repo=settings.repo or default.repo,
        revision=f"v{version}",
        path=default.path,
        # An entry replaces upstream's own, whose base says `latest`, so it must repeat the tag.
        images=[
            {"name": old, "newName": new, "newTag": version}
            for old, new in kustomize.images.items()
        ],
        patches=kustomize.patches(cluster),
        namespace=None if namespace == default.namespace else namespace,
    )
