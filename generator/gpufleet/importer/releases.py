"""Finds the operators' Helm releases: in Flux, Argo CD or k3s objects, or as plain values."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from gpufleet.dumps import Dumped
from gpufleet.dumps.parsing import Document
from gpufleet.findings import Place, listing
from gpufleet.importer.policy_fields import POLICY_FIELDS
from gpufleet.importer.site import Site, name_of, namespace_of, where
from gpufleet.importer.values import Data, embedded, texts
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import describe, dig, dig_map, dig_maps, put, text

CHARTS = {"gpu-operator": "gpu", "node-feature-discovery": "nfd", "network-operator": "network"}
# Other charts have an `operator`, a `driver` or an `nfd` too, so those alone prove little.
_GPU_SECTIONS = {*POLICY_FIELDS, "clusterPolicy"} - {"operator", "psp"}
_OTHER_CHARTS = {"sriovNetworkOperator", "ofedDriver", "image", "replicaCount", "runtimeClassName"}


@dataclass
class Release:
    chart: str
    place: Place
    values: Data
    # Empty where the input does not tell.
    name: str = ""
    namespace: str = ""
    version: str = ""
    repo: str = ""
    # The object that installs it.
    owner: Dumped | None = None


def find_releases(site: Site, others: list[Document]) -> dict[str, Release]:
    """By the operator's key in the spec."""
    found = [
        *(_flux(site, dumped) for dumped in site.of("HelmRelease")),
        *(release for dumped in site.of("Application") for release in _argo(site, dumped)),
        *map(_rancher, site.of("HelmChart")),
        *(
            _inflated(chart, place)
            for value, place, _ in others
            for chart in dig_maps(value, "helmCharts")
        ),
    ]
    releases: dict[str, Release] = {}
    for release in found:
        if release and release.chart in CHARTS and CHARTS[release.chart] not in releases:
            releases[CHARTS[release.chart]] = release
            if release.owner:
                site.use(release.owner)
    unread = []
    for value, place, _ in others:
        if (values := _gpu_values(value)) is None:
            unread += [] if dig(value, "helmCharts") else [place]
        elif known := releases.get("gpu"):
            # As with several `-f` files. An object's own values beat the files that it names.
            layers = (values, known.values) if known.owner else (known.values, values)
            known.values = merge_patch(*layers, keep_nulls=True)
        else:
            releases["gpu"] = Release("gpu-operator", place, values)
    _note_unread(site, unread)
    for release in releases.values():
        release.values = site.safe(release.values, f"the {release.chart} values")
        release.repo = site.safe(release.repo, f"the {release.chart} repository")
    return releases


def _gpu_values(value: Any) -> Data | None:
    # An umbrella chart nests its dependency's values under that chart's name.
    values = dig_map(value, "gpu-operator") or dig_map(value)
    if values.keys() & {"kind", "apiVersion", *_OTHER_CHARTS}:
        return None
    return values if any(dig_map(values, key) for key in _GPU_SECTIONS) else None


def _note_unread(site: Site, places: list[Place]) -> None:
    if places:
        site.notes.leave(
            f"Neither objects nor GPU Operator values: {listing(map(where, places), 4)}."
        )


def _flux(site: Site, dumped: Dumped) -> Release | None:
    spec = dig_map(dumped.obj, "spec")
    reference = dig_map(spec, "chartRef") or dig_map(spec, "chart", "spec", "sourceRef")
    source = site.named(text(reference, "kind"), text(reference, "name"), namespace_of(dumped))
    url = text(source.obj, "spec", "url") if source else ""
    chart, version = text(spec, "chart", "spec", "chart"), text(spec, "chart", "spec", "version")
    if not chart:
        url, _, chart = (url or text(reference, "name")).rpartition("/")
        version = text(source.obj, "spec", "ref", "tag") if source else ""
    chart = chart.rpartition("/")[2]
    if chart not in CHARTS:
        return None
    if source:
        site.use(source)
    values: Data = {}
    for entry in dig_maps(spec, "valuesFrom"):
        name, key = text(entry, "name"), text(entry, "valuesKey") or "values.yaml"
        is_readable = text(entry, "kind") == "ConfigMap" and not entry.get("targetPath")
        if is_readable and (holder := site.named("ConfigMap", name, namespace_of(dumped))):
            site.use(holder)
            more = embedded(dig(holder.obj, "data", key), holder.place, f"{key} of {name}")
            values = merge_patch(values, more, keep_nulls=True)
        else:
            _note_missing_values(site, dumped, f"{text(entry, 'kind')} {name}")
    target = text(spec, "targetNamespace")
    return Release(
        chart,
        dumped.place,
        merge_patch(values, dig_map(spec, "values"), keep_nulls=True),
        # fluxcd/helm-controller api/v2/helmrelease_types.go, GetReleaseName
        name=text(spec, "releaseName") or "-".join(filter(None, (target, name_of(dumped)))),
        namespace=target or namespace_of(dumped),
        version=version,
        repo=url if not source or source.obj["kind"] != "GitRepository" else "",
        owner=dumped,
    )


def _argo(site: Site, dumped: Dumped) -> list[Release]:
    spec, releases = dig_map(dumped.obj, "spec"), []
    for source in dig_maps(spec, "sources") or [dig_map(spec, "source")]:
        if (chart := text(source, "chart").rpartition("/")[2]) not in CHARTS:
            continue
        helm = dig_map(source, "helm")
        written = helm.get("valuesObject") or helm.get("values")
        values = merge_patch({}, embedded(written, dumped.place, "helm.values"), keep_nulls=True)
        for parameter in dig_maps(helm, "parameters"):
            _set_parameter(values, parameter)
        for file in texts(helm, "valueFiles"):
            _note_missing_values(site, dumped, file)
        repo = text(source, "repoURL")
        releases.append(
            Release(
                chart,
                dumped.place,
                values,
                name=text(helm, "releaseName") or name_of(dumped),
                namespace=text(spec, "destination", "namespace"),
                version=text(source, "targetRevision"),
                repo=repo if "://" in repo or not repo else f"oci://{repo}",
                owner=dumped,
            )
        )
    return releases


def _set_parameter(values: Data, parameter: Data) -> None:
    """As `helm --set` does, with `a.b[0].c` for an entry of a list."""
    value: Any = text(parameter, "value")
    if not parameter.get("forceString"):
        is_number = re.fullmatch(r"0|[1-9][0-9]{0,8}", value)
        value = int(value) if is_number else {"true": True, "false": False}.get(value, value)
    steps = [
        s.replace("\\.", ".") for s in re.split(r"(?<!\\)\.", text(parameter, "name"), maxsplit=16)
    ]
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


def _rancher(dumped: Dumped) -> Release | None:
    spec = dig_map(dumped.obj, "spec")
    if (chart := text(spec, "chart").rpartition("/")[2]) not in CHARTS:
        return None
    values = embedded(spec.get("valuesContent"), dumped.place, "valuesContent")
    for name, value in dig_map(spec, "set").items():
        _set_parameter(values, {"name": name, "value": value})
    return Release(
        chart,
        dumped.place,
        values,
        name=name_of(dumped),
        namespace=text(spec, "targetNamespace") or namespace_of(dumped),
        version=text(spec, "version"),
        repo=text(spec, "repo"),
        owner=dumped,
    )


def _inflated(chart: Data, place: Place) -> Release:
    """An entry of a kustomization's `helmCharts`."""
    return Release(
        text(chart, "name"),
        place,
        dig_map(chart, "valuesInline"),
        name=text(chart, "releaseName"),
        namespace=text(chart, "namespace"),
        version=text(chart, "version"),
        repo=text(chart, "repo"),
    )


def _note_missing_values(site: Site, dumped: Dumped, source: str) -> None:
    site.notes.ask(
        f"{describe(dumped.obj)} also takes values from {source}. Unless you gave them as a file, "
        "import again with the output of `helm get values RELEASE -o yaml`."
    )
