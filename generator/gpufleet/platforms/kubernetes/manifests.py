"""Carries users' own objects into the tree."""

import re
from collections.abc import Iterator

from gpufleet.extension.built import Built, Component, Origin, TracedObject
from gpufleet.findings import Finding, KeyPath, Rule, suggest
from gpufleet.kube.kinds import kinds
from gpufleet.kube.merging import without_nulls
from gpufleet.kube.objects import Object, dig
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes.engines import BOOTSTRAP, SYNC
from gpufleet.platforms.kubernetes.workloads import awaited_components
from gpufleet.spec import limits
from gpufleet.spec.nodes import InvalidInput, Mapping, Node, Scalar, Sequence, size, to_data
from gpufleet.spec.reader import TOO_LARGE
from gpufleet.spec.repository import Repository

INVALID_MANIFEST = Rule(
    "invalid-manifest",
    "A carried file must hold whole Kubernetes objects, and go into a component that has a folder.",
    "Give each object an apiVersion, a kind and a metadata.name.",
)


def flaw(obj: object) -> str | None:
    """Why this cannot be written as an object, if it cannot."""
    shapes = {
        ("apiVersion",): r"([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+",
        ("kind",): r"[A-Za-z][A-Za-z0-9]{0,62}",
        ("metadata", "name"): r"[^\x00-\x20/%]{1,253}",
    }
    if dig(obj, "metadata", "namespace") is not None:
        shapes["metadata", "namespace"] = r"[a-z0-9][-a-z0-9]{0,62}"
    for path, shape in shapes.items():
        value = dig(obj, *path)
        if not isinstance(value, str) or not re.fullmatch(shape, value):
            return f"has no valid {'.'.join(path)}"
    for key in ("labels", "annotations"):
        values = dig(obj, "metadata", key) or {}
        if not isinstance(values, dict) or not all(isinstance(v, str) for v in values.values()):
            return f"has {key} that are not all text; quote numbers, true and false"
    if dig(obj, "kind") == "Kustomization" and "fluxcd" not in dig(obj, "apiVersion"):
        return "is a kustomization, not an object"
    return None


def cleaned(obj: Object) -> Object:
    """Without nulls, which server-side apply refuses, and empty maps that kustomize would drop."""
    spec = obj.get("spec")
    result: Object = without_nulls(obj)
    if result.get("kind") in kinds("helm-values") and spec is not None:
        result["spec"] = spec
    for key in ("labels", "annotations"):
        if dig(result, "metadata", key) in ({}, [], "", 0):
            del result["metadata"][key]
    return result


def carry(cluster: Cluster, repository: Repository, built: Built) -> None:
    values = 0
    for name, manifest in cluster.spec.manifests.items():
        path = ("manifests", name)
        at = cluster.source.place((*path, "file"))
        try:
            file = repository.resolve(manifest.file, at)
            documents, findings = repository.documents(file, at, limits.INPUT_BYTES)
        except InvalidInput as error:
            built.findings += error.findings
            continue
        built.findings += findings
        # Counted at each use, since many entries can name one file.
        values += sum(map(size, documents))
        if values > limits.ADDED_VALUES:
            message = f"the manifests have more than {limits.ADDED_VALUES:,} values in all"
            built.findings.append(TOO_LARGE.at(at, message))
            return
        nodes = [node for document in documents for node in _items(document)]
        if not nodes:
            built.findings.append(INVALID_MANIFEST.at(at, f"{file} holds no objects"))
        component = _component(cluster, built, path, manifest.component or f"manifests-{name}")
        if isinstance(component, Finding):
            built.findings.append(component)
            continue
        for node in nodes:
            data = to_data(node)
            obj = cleaned(data) if isinstance(data, dict) else {}
            if reason := flaw(obj):
                built.findings.append(INVALID_MANIFEST.at(node.place, f"this document {reason}"))
            else:
                component.objects.append(TracedObject(obj, Origin(path, node.place)))


def _items(document: Node) -> Iterator[Node]:
    """A document's objects: kustomize unwraps a List, so we do too."""
    kind = document.get("kind") if isinstance(document, Mapping) else None
    items = document.get("items") if isinstance(document, Mapping) else document
    is_list = kind is None or (isinstance(kind, Scalar) and kind.text.endswith("List"))
    if is_list and isinstance(items, Sequence):
        for item in items.items:
            yield from _items(item)
    else:
        yield document


def _component(cluster: Cluster, built: Built, path: KeyPath, name: str) -> Component | Finding:
    components = {component.name: component for component in built.components}
    existing = components.get(name)
    if existing and existing.source is None:
        return existing
    at = cluster.source.place((*path, "component"))
    choices = [key for key, component in components.items() if component.source is None]
    if existing or name in (SYNC, BOOTSTRAP):
        message = f"component {name} cannot take other objects"
        return INVALID_MANIFEST.at(at, message, suggest("", choices))
    if cluster.source.has(*path, "component"):
        message = f"this cluster has no component {name}"
        return INVALID_MANIFEST.at(at, message, suggest(name, choices))
    # A carried file can hold a workload of any type.
    any_type = cluster.features.workload_types.values()
    waits_for = awaited_components(cluster, any_type, on_fabric=False)
    built.components.append(Component(name, waits_for=waits_for, cascades=True, path=path))
    return built.components[-1]
