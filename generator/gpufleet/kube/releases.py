"""Reads what the objects of Argo CD, Flux, k3s and OLM install: charts, packages and Git paths."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from msgspec import Struct, field

from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import Object, dig, dig_map, dig_maps, present, put, text

# The annotations that Helm writes on what it makes.
HELM_RELEASE = "meta.helm.sh/release-name"
HELM_NAMESPACE = "meta.helm.sh/release-namespace"
# Finds an object by its kind and name, in the given namespace if there are several.
FindObject = Callable[[str, str, str], Object | None]


class Release(Struct, frozen=True):
    """Text is empty where the objects do not tell. Maps are the objects' own, and not copies."""

    method: Literal["helm", "olm", "git"]
    # The name of the chart, of the OLM package or of the path in Git.
    name: str
    # The object that installs it, then the Flux source that it refers to, if that was found.
    objects: tuple[Object, ...]
    version: str = ""
    # The URL of a repository, with `oci://` for a registry.
    repo: str = ""
    namespace: str = ""
    helm_name: str = ""
    # The rest: `helm`, `kustomize`, `valuesFrom`, `postRenderers`, or a Subscription's settings.
    options: dict[str, Any] = {}
    # A map, and the keys that lead from it to the Helm values, or to where they would be.
    values_at: tuple[dict[str, Any], tuple[str, ...]] = field(default_factory=lambda: ({}, ("",)))
    # As for `helm --set`: each has `name`, `value` and perhaps `forceString`.
    parameters: tuple[dict[str, Any], ...] = ()

    def values(self, parse_yaml: Callable[[str], Any]) -> dict[str, Any]:
        """A copy of the Helm values that the object itself holds, with its parameters set."""
        written = dig(self.values_at[0], *self.values_at[1])
        parsed = parse_yaml(written) if isinstance(written, str) else written
        values: dict[str, Any] = merge_patch({}, dig_map(parsed), keep_nulls=True)
        for parameter in self.parameters:
            _set_parameter(values, parameter)
        return values


def releases_in(obj: Object, find: FindObject) -> list[Release]:
    """What an object installs. Only those of `RELEASE_KINDS` install anything."""
    read = _READERS.get(obj["kind"])
    return list(read(obj, dig_map(obj, "spec"), find)) if read else []


def application_sources(application: Object) -> list[dict[str, Any]]:
    """Argo CD ignores `source` where `sources` has entries."""
    return dig_maps(application, "spec", "sources") or [dig_map(application, "spec", "source")]


def _application(obj: Object, spec: Object, find: FindObject) -> Iterator[Release]:
    for source in application_sources(obj):
        helm, repo = dig_map(source, "helm"), text(source, "repoURL")
        name = text(source, "path").removeprefix("./")
        is_chart = bool(source.get("chart")) or (name == "." and repo.startswith("oci://"))
        if is_chart:
            # Argo CD takes a chart's URL without a scheme for a registry.
            url = repo if "://" in repo or not repo else f"oci://{repo}"
            repo, name = _split_chart(url, text(source, "chart"))
        options = _without(source, "chart", "path", "repoURL", "targetRevision")
        options["helm"] = _without(helm, "releaseName", "values", "valuesObject", "parameters")
        is_text = helm.get("values") and not helm.get("valuesObject")
        default_name = text(obj, "metadata", "name") if is_chart else ""
        yield Release(
            "helm" if is_chart else "git",
            name,
            (obj,),
            version=text(source, "targetRevision"),
            repo=repo,
            namespace=text(spec, "destination", "namespace"),
            helm_name=text(helm, "releaseName") or default_name,
            options=present(options),
            values_at=(source, ("helm", "values" if is_text else "valuesObject")),
            parameters=tuple(dig_maps(helm, "parameters")),
        )


def _helm_release(obj: Object, spec: Object, find: FindObject) -> Iterator[Release]:
    chart, home = dig_map(spec, "chart", "spec"), text(obj, "metadata", "namespace")
    reference = dig_map(spec, "chartRef") or dig_map(chart, "sourceRef")
    source = find(text(reference, "kind"), text(reference, "name"), home)
    repo, name = _split_chart(text(source, "spec", "url"), text(chart, "chart"))
    target = text(spec, "targetNamespace")
    # fluxcd/helm-controller api/v2/helmrelease_types.go, GetReleaseName
    default_name = "-".join(filter(None, (target, text(obj, "metadata", "name"))))
    yield Release(
        "helm",
        name or text(reference, "name"),
        (obj, source) if source else (obj,),
        version=text(chart, "version") if chart else text(source, "spec", "ref", "tag"),
        repo=repo,
        namespace=target or home,
        helm_name=text(spec, "releaseName") or default_name,
        options=present({key: spec.get(key) for key in ("valuesFrom", "postRenderers")}),
        values_at=(spec, ("values",)),
    )


def _kustomization(obj: Object, spec: Object, find: FindObject) -> Iterator[Release]:
    home = text(obj, "metadata", "namespace")
    source = find("GitRepository", text(spec, "sourceRef", "name"), home)
    options = {key: spec.get(key) for key in ("images", "patches", "postBuild")}
    kustomize = present({"namespace": spec.get("targetNamespace"), **options})
    yield Release(
        "git",
        text(spec, "path").removeprefix("./"),
        (obj, source) if source else (obj,),
        version=text(next(iter(dig_map(source, "spec", "ref").values()), None)),
        repo=text(source, "spec", "url"),
        options=present({"kustomize": kustomize}),
    )


def _helm_chart(obj: Object, spec: Object, find: FindObject) -> Iterator[Release]:
    if obj["apiVersion"].startswith("helm.cattle.io/"):  # Flux has a HelmChart too.
        yield Release(
            "helm",
            text(spec, "chart").rpartition("/")[2],
            (obj,),
            version=text(spec, "version"),
            repo=text(spec, "repo"),
            namespace=text(spec, "targetNamespace") or text(obj, "metadata", "namespace"),
            helm_name=text(obj, "metadata", "name"),
            values_at=(spec, ("valuesContent",)),
            parameters=tuple({"name": k, "value": v} for k, v in dig_map(spec, "set").items()),
        )


def _subscription(obj: Object, spec: Object, find: FindObject) -> Iterator[Release]:
    settings = {
        "catalog": spec.get("source"),
        "approval": spec.get("installPlanApproval") or "Automatic",
    }
    rest = _without(spec, "name", "source", "installPlanApproval", "startingCSV")
    yield Release(
        "olm",
        text(spec, "name"),
        (obj,),
        # OLM reads it at the first install only.
        version=text(spec, "startingCSV").partition(f"{text(spec, 'name')}.")[2],
        namespace=text(obj, "metadata", "namespace"),
        options=present(settings | rest),
    )


_READERS = {
    "Subscription": _subscription,
    "HelmRelease": _helm_release,
    "Application": _application,
    "Kustomization": _kustomization,
    "HelmChart": _helm_chart,
}
RELEASE_KINDS = tuple(_READERS)


def _without(fields: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


def _split_chart(url: str, chart: str) -> tuple[str, str]:
    """The repository and the chart. In a registry, the name may end `chart` or the URL."""
    if chart and not url.startswith("oci://"):
        return url, chart.rpartition("/")[2]
    repo, _, name = f"{url.rstrip('/')}/{chart}".rstrip("/").rpartition("/")
    return repo, name


def _set_parameter(values: dict[str, Any], parameter: dict[str, Any]) -> None:
    """As `helm --set` does, with `a.b[0].c` for an entry of a list."""
    value: Any = text(parameter, "value")
    if not parameter.get("forceString"):
        is_number = re.fullmatch(r"0|[1-9][0-9]{0,8}", value)
        value = int(value) if is_number else {"true": True, "false": False}.get(value, value)
    written = re.split(r"(?<!\\)\.", text(parameter, "name"), maxsplit=16)
    steps = [step.replace("\\.", ".") for step in written]
    holder, path = values, list[str]()
    for position, step in enumerate(steps, 1):
        indexed = re.fullmatch(r"(.+)\[([0-9]{1,2})\]", step)
        path.append(indexed[1] if indexed else step)
        if indexed:
            items = dig(holder, *path)
            items, index = items if isinstance(items, list) else [], int(indexed[2])
            put(holder, path, items)
            items += [{} for _ in range(len(items), index + 1)]
            items[index] = value if position == len(steps) else dig_map(items[index])
            holder, path = items[index], []
    if path:
        put(holder, path, value)
