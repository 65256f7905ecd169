"""Without `gitops`: the files that stand in for an engine's handling of external sources."""

from gpufleet.extension.built import Chart, Component, GitSource
from gpufleet.kube.objects import present
from gpufleet.yamltext import dump

VALUES = "values.yaml"
# The chart that those values are for. `plan` reads it.
RELEASE = "release.yaml"
# One level down, because it needs the network, and a component's own folder builds offline.
UPSTREAM = "upstream"


def source_files(components: list[Component]) -> dict[str, str]:
    files = {}
    for component in components:
        source = component.source
        if isinstance(source, Chart):
            files[f"{component.name}/{VALUES}"] = dump(source.values)
            release = {
                "name": source.name,
                "repository": source.repo,
                "version": source.version,
                "namespace": source.namespace,
            }
            files[f"{component.name}/{RELEASE}"] = dump(release)
        elif isinstance(source, GitSource):
            kustomization = {
                "apiVersion": "kustomize.config.k8s.io/v1beta1",
                "kind": "Kustomization",
                "namespace": source.namespace,
                "resources": [f"{source.repo}//{source.path}?ref={source.revision}"],
                "images": source.images,
                "patches": source.patches,
            }
            files[f"{component.name}/{UPSTREAM}/kustomization.yaml"] = dump(present(kustomization))
    return files
