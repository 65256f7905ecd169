"""The README's steps for an air-gapped OpenShift, which leave the site's own mirror as it is.

oc-mirror gives every run's objects the same names, such as `idms-operator-0`, so applying its
output replaces what an earlier run made (openshift/oc-mirror internal/pkg/clusterresources/).
"""

import shlex
from collections.abc import Iterator

from gpufleet.extension.built import Built
from gpufleet.kube.objects import Object, identity, make
from gpufleet.markdown import code, fenced
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes import imageset
from gpufleet.yamltext import dump_all


def oc_mirror_steps(cluster: Cluster, built: Built) -> Iterator[str]:
    assert cluster.spec.airgap
    # A folder that another run has used gets only the layers that are new since then.
    folder = f"gpufleet-mirror/{cluster.name}"
    # From 4.21 oc-mirror copies signatures, and fails on the certified catalog, which lacks them.
    # 4.19 brought the flag (openshift/oc-mirror internal/pkg/cli/executor.go, manual_cases.md).
    mirror = f"oc mirror --v2 --remove-signatures -c {imageset.FILE}"
    target = shlex.quote(f"docker://{cluster.spec.airgap.registry}")
    yield (
        f"{code(imageset.FILE)} names the operators and images. With oc-mirror 4.19 or newer, run "
        f"the first command outside, carry {code(f'~/{folder}')} in, and run the second inside:"
    )
    archive = f'"file://$HOME/{folder}"'
    yield fenced(f"{mirror} {archive}\n{mirror} --from {archive} {target}", "sh")
    yield (
        "NVIDIA's bundles have no signatures to copy. Never use `--remove-signatures` in a run "
        "that mirrors OpenShift's own release, whose signatures the cluster needs."
    )
    if any(catalog for _, catalog in imageset.subscriptions(cluster, built)):
        yield from _mirror_sets(cluster, f'"$HOME/{folder}"/working-dir/cluster-resources')
        yield from _catalogs(cluster, built)


def _mirror_sets(cluster: Cluster, resources: str) -> Iterator[str]:
    yield (
        "Turn off the default catalogs, which OLM cannot reach, and add the mirror sets under "
        "names of their own. Do not apply oc-mirror's whole folder: it would replace the site's "
        "catalogs and `idms-operator-0`. Nodes may be drained as they take up a mirror set."
    )
    off = shlex.quote('{"spec": {"disableAllDefaultSources": true}}')
    commands = [
        f"oc patch operatorhub cluster --type merge --patch {off}",
        f"sed 's/^  name: /&gpufleet-{cluster.name}-/' \\",
        f"  {resources}/i?ms-oc-mirror.yaml | oc apply -f -",
    ]
    yield fenced("\n".join(commands), "sh")


def _catalogs(cluster: Cluster, built: Built) -> Iterator[str]:
    wanted: dict[tuple[str, str], set[str]] = {}
    for subscription, catalog in imageset.subscriptions(cluster, built):
        spec = subscription["spec"]
        if catalog and {"sourceNamespace", "source"} <= spec.keys():
            key = str(spec["sourceNamespace"]), str(spec["source"])
            wanted.setdefault(key, set()).add(catalog)
    carried = {identity(obj)[2:] for obj in built.objects("CatalogSource")}
    sources = []
    for (namespace, name), catalogs in wanted.items():
        if (namespace, name) in carried:
            continue
        if len(catalogs) == 1:
            sources.append(_catalog_source(cluster, namespace, name, *catalogs))
        else:
            yield (
                f"The CatalogSource {code(name)} stands for several catalogs, so you must build "
                f"it, with the packages in {code(imageset.FILE)}."
            )
    if not sources:
        return
    yield "Add the catalogs that the Subscriptions name:"
    # Under a manager of its own, the API server refuses to change an image that another has set.
    apply = "oc apply --server-side --field-manager gpufleet -f -"
    yield fenced(f"{apply} <<'EOF'\n{dump_all(sources)}EOF", "sh")
    yield (
        "A conflict means that the cluster has a catalog of that name, which was left alone. If "
        "other operators come from it, such as OpenShift GitOps, choose a new name in "
        "`airgap.catalogs` and render again, or add the packages to that catalog. Use "
        "`--force-conflicts` only if it serves nothing but this spec."
    )


def _catalog_source(cluster: Cluster, namespace: str, name: str, catalog: str) -> Object:
    spec = {
        "sourceType": "grpc",
        "image": imageset.mirrored_catalog(cluster, catalog),
        # Mirroring again moves the tag, which OLM notices only if it polls.
        "updateStrategy": {"registryPoll": {"interval": "30m"}},
    }
    return make("operators.coreos.com/v1alpha1", "CatalogSource", name, namespace, spec=spec)
