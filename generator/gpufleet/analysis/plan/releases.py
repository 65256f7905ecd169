"""How each operator is installed, read from whichever objects or files say so."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gpufleet.analysis.plan.fields import embedded
from gpufleet.analysis.plan.state import State
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import Object, dig, dig_map, dig_maps, present
from gpufleet.output.overlays import KUSTOMIZATION
from gpufleet.platforms.kubernetes.by_hand import UPSTREAM, VALUES

# Each operator's key, by the name of its chart, its OLM package or its Git path.
_KEYS = {
    "gpu-operator": "gpu",
    "gpu-operator-certified": "gpu",
    "network-operator": "network",
    "nvidia-network-operator": "network",
    "node-feature-discovery": "nfd",
    "nfd": "nfd",
    "sriov-network-operator": "sriov",
    "manifests/overlays/standalone": "mpi",
}


@dataclass(frozen=True)
class Release:
    key: str
    # `version`, `repo`, `namespace`, `name`, and `values` or what else its kind of install has.
    settings: dict[str, Any]
    # The object that installs it, then its sources. None for one that is applied by hand.
    objects: tuple[Object, ...] = ()

    @property
    def values(self) -> dict[str, Any]:
        return dig_map(self.settings, "values")

    @property
    def line(self) -> tuple[int, ...]:
        return line_of(self.settings.get("channel") or self.settings.get("version"))


def line_of(version: object) -> tuple[int, ...]:
    """`v26.7.1` as (26, 7). Empty for a channel such as `stable`."""
    found = re.match(r"v?([0-9]{1,9})\.([0-9]{1,9})", str(version))
    return tuple(map(int, found.groups())) if found else ()


def sources(application: Object) -> list[dict[str, Any]]:
    """Argo CD ignores `source` where `sources` has entries."""
    return dig_maps(application, "spec", "sources") or [dig_map(application, "spec", "source")]


def releases(state: State) -> dict[str, Release]:
    """One for each operator. An install that only stays behind comes last, and so loses."""
    order = {id(obj): index for index, obj in enumerate(state.objects.values())}
    found = sorted(all_releases(state), key=lambda r: order[id(r.objects[0])] if r.objects else -1)
    return {release.key: release for release in reversed(found)}


def all_releases(state: State) -> Iterator[Release]:
    readers = {
        "Subscription": _subscription,
        "Application": _application,
        "HelmRelease": _helm_release,
        "Kustomization": _kustomization,
    }
    for kind, read in readers.items():
        for obj in state.of(kind):
            for name, settings, source in read(state, obj):
                if key := _KEYS.get(str(name).removeprefix("./")):
                    yield Release(key, present(settings), (obj, source) if source else (obj,))
    yield from _by_hand(state)


_Read = Iterator[tuple[Any, dict[str, Any], Object | None]]


def _subscription(state: State, obj: Object) -> _Read:
    spec = dict(dig_map(obj, "spec"))
    # OLM reads it at the first install only.
    spec.pop("startingCSV", None)
    settings = {
        "channel": spec.pop("channel", None),
        "catalog": spec.pop("source", None),
        "approval": spec.pop("installPlanApproval", None) or "Automatic",
        "namespace": obj["metadata"].get("namespace"),
    }
    yield spec.pop("name", None), settings | spec, None


def _application(state: State, obj: Object) -> _Read:
    for source in map(dict, sources(obj)):
        helm = dict(dig_map(source.pop("helm", None)))
        chart, path = source.pop("chart", None), source.pop("path", None)
        repo = _repo(source.pop("repoURL", None))
        # An OCI chart's name may stand at the end of `chart`, or of the URL.
        if chart or path == ".":
            repo, _, path = f"{repo}/{chart or ''}".rstrip("/").rpartition("/")
        values = dig_map(embedded(helm.pop("values", None)))
        settings = {
            "version": source.pop("targetRevision", None),
            "repo": repo,
            "namespace": dig(obj, "spec", "destination", "namespace"),
            "name": helm.pop("releaseName", None),
            "values": helm.pop("valuesObject", None) or values,
            "helm": helm,
        }
        yield path, settings | source, None


def _helm_release(state: State, obj: Object) -> _Read:
    spec, namespace = dig_map(obj, "spec"), obj["metadata"].get("namespace")
    chart = dig_map(spec, "chart", "spec")
    reference = dig_map(spec, "chartRef") or dig_map(chart, "sourceRef")
    source = state.named(str(reference.get("kind")), reference.get("name"), namespace)
    name, repo = chart.get("chart"), dig(source, "spec", "url")
    if name is None:
        repo, _, name = str(repo).rpartition("/")
    settings = {
        "version": chart.get("version") or dig(source, "spec", "ref", "tag"),
        "repo": _repo(repo),
        "namespace": spec.get("targetNamespace") or namespace,
        "name": spec.get("releaseName") or obj["metadata"]["name"],
        **{key: spec.get(key) for key in ("values", "valuesFrom", "postRenderers")},
    }
    yield name, settings, source


def _kustomization(state: State, obj: Object) -> _Read:
    spec = dig_map(obj, "spec")
    name = dig(spec, "sourceRef", "name")
    source = state.named("GitRepository", name, obj["metadata"].get("namespace"))
    options = {key: spec.get(key) for key in ("images", "patches", "postBuild")}
    settings = {
        "version": next(iter(dig_map(source, "spec", "ref").values()), None),
        "repo": _repo(dig(source, "spec", "url")),
        "kustomize": present({"namespace": spec.get("targetNamespace"), **options}),
    }
    yield spec.get("path"), settings, source


def _by_hand(state: State) -> Iterator[Release]:
    """Without an engine, only the README's commands name a chart's version."""
    readme = state.files.get("README.md", b"").decode(errors="replace")
    commands = {}
    for line in readme.splitlines():
        if line.startswith("helm upgrade --install "):
            with suppress(ValueError, IndexError):
                words = shlex.split(line)
                options = dict(zip(words[5::2], words[6::2], strict=False))
                commands[options.get("-f")] = {
                    "version": options.get("--version"),
                    "repo": _repo(options.get("--repo") or words[4].rpartition("/")[0]),
                    "namespace": options.get("-n"),
                    "name": words[3],
                }
    for file, data in state.files.items():
        if key := by_hand_key(file):
            content = embedded(data.decode(errors="replace"))
            if file.endswith(VALUES):
                yield Release(key, present({**commands.get(file, {}), "values": content}))
            else:
                kustomize = merge_patch(content, {"apiVersion": None, "kind": None})
                yield Release(key, {"kustomize": kustomize})


def by_hand_key(file: str) -> str | None:
    """The operator that a file in a cluster's folder installs."""
    component, _, name = file.partition("/")
    key = component.removesuffix("-operator")
    is_source = name in (VALUES, f"{UPSTREAM}/{KUSTOMIZATION}")
    return key if is_source and key in _KEYS.values() else None


def _repo(url: Any) -> str | None:
    return str(url).removeprefix("oci://").rstrip("/") if url else None
