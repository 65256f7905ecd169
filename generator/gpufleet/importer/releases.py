"""Finds the operators' Helm releases: in Flux, Argo CD or k3s objects, or as plain values."""

from gpufleet.catalog.stacks import stacks
from gpufleet.dumps.parsing import Document
from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.draft import HelmInstall
from gpufleet.extension.importing.site import Site, namespace_of, where
from gpufleet.extension.importing.steps import Importing
from gpufleet.extension.importing.values import Data, texts
from gpufleet.features import FEATURES
from gpufleet.findings import listing
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps, text
from gpufleet.kube.releases import RELEASE_KINDS, Release, releases_in


def find_releases(
    site: Site, others: list[Document], features: list[Importing]
) -> dict[str, HelmInstall]:
    """By the operator's key in the spec."""
    # An operator that no stack has a chart for is never installed as one.
    charts = {key: chart.name for stack in stacks().values() for key, chart in stack.charts.items()}
    keys = {name: key for key in charts for name in FEATURES.operators[key].names}
    releases: dict[str, HelmInstall] = {}

    def find(kind: str, name: str, namespace: str) -> Object | None:
        return found.obj if (found := site.named(kind, name, namespace)) else None

    for dumped in site.of(*RELEASE_KINDS):
        for release in releases_in(dumped.obj, find):
            if release.method == "helm" and (key := keys.get(release.name)) and key not in releases:
                releases[key] = _installed(site, dumped, release)
    readers = {key: read for feature in features for key, read in feature.values_files.items()}
    for value, place, _ in others:
        for chart in dig_maps(value, "helmCharts"):
            if key := keys.get(text(chart, "name")):
                fields = {k: text(chart, k) for k in ("namespace", "version", "repo")}
                inline, name = dig_map(chart, "valuesInline"), text(chart, "releaseName")
                releases.setdefault(key, HelmInstall(place, inline, None, name, **fields))
    unread = []
    for value, place, _ in others:
        found = {key: values for key, read in readers.items() if (values := read(value))}
        if not found and not dig(value, "helmCharts"):
            unread.append(where(place))
        for key, values in found.items():
            known = releases.setdefault(key, HelmInstall(place, {}))
            # As with several `-f` files. An object's own values beat the files that it names.
            layers = (values, known.values) if known.owner else (known.values, values)
            known.values = merge_patch(*layers, keep_nulls=True)
    if unread:
        titles = " or ".join(FEATURES.operators[key].title for key in readers)
        site.notes.leave(f"Neither objects nor {titles} values: {listing(unread, 4)}.")
    for key, install in releases.items():
        install.values = site.safe(install.values, f"the {charts[key]} values")
        install.repo = site.safe(install.repo, f"the {charts[key]} repository")
    return releases


def _installed(site: Site, dumped: Dumped, release: Release) -> HelmInstall:
    for obj in release.objects:
        site.use(Dumped(obj, dumped.place))
    values: Data = {}
    missing = texts(release.options, "helm", "valueFiles")
    for entry in dig_maps(release.options, "valuesFrom"):
        name, key = text(entry, "name"), text(entry, "valuesKey") or "values.yaml"
        is_readable = text(entry, "kind") == "ConfigMap" and not entry.get("targetPath")
        if is_readable and (holder := site.named("ConfigMap", name, namespace_of(dumped))):
            site.use(holder)
            more = site.embedded(dig(holder.obj, "data", key), holder.place, f"{key} of {name}")
            values = merge_patch(values, more, keep_nulls=True)
        else:
            missing.append(f"{text(entry, 'kind')} {name}")
    for source in missing:
        site.notes.ask(
            f"{describe(dumped.obj)} also takes values from {source}. Unless you gave them as a "
            "file, import again with the output of `helm get values RELEASE -o yaml`."
        )
    own = release.values(lambda t: site.embedded(t, dumped.place, ".".join(release.values_at[1])))
    return HelmInstall(
        dumped.place,
        merge_patch(values, own, keep_nulls=True),
        name=release.helm_name,
        namespace=release.namespace,
        version=release.version,
        repo="" if release.objects[-1]["kind"] == "GitRepository" else release.repo,
        owner=dumped.obj,
    )
