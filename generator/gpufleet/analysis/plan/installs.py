"""How each operator is installed, read from whichever objects or files say so."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from gpufleet.extension.planning.edits import embedded
from gpufleet.extension.planning.state import Install, State
from gpufleet.features import FEATURES
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import dig, present
from gpufleet.kube.releases import Release, releases_in
from gpufleet.output.overlays import KUSTOMIZATION
from gpufleet.platforms.kubernetes.by_hand import RELEASE, UPSTREAM, VALUES

_KINDS = ("Subscription", "Application", "HelmRelease", "Kustomization")


def installs_in(state: State) -> list[Install]:
    operators = {name: each for each in FEATURES.operators.values() for name in each.names}
    found = [
        Install(operator.key, operator.title, _settings(release), release.objects)
        for obj in state.of(*_KINDS)
        for release in releases_in(obj, state.named)
        if (operator := operators.get(release.name))
    ]
    for file in state.files:
        if (key := by_hand_key(file)) and not file.endswith(RELEASE):
            found.append(Install(key, FEATURES.operators[key].title, _by_hand(state.files, file)))
    return found


def _settings(release: Release) -> dict[str, Any]:
    own = {
        # OLM follows the channel, whichever version came first.
        "version": "" if release.method == "olm" else release.version,
        "repo": _repo(release.repo),
        "namespace": release.namespace,
        "name": release.helm_name,
        "values": replace(release, parameters=()).values(embedded),
    }
    # They are compared as they are written, so that an edit of one is `unknown`.
    parameters = present({"helm": present({"parameters": list(release.parameters)})})
    options = merge_patch(release.options, parameters, keep_nulls=True)
    return {**{key: value for key, value in own.items() if value}, **options}


def _by_hand(files: Mapping[str, bytes], file: str) -> dict[str, Any]:
    def parsed(path: str) -> Any:
        return embedded(files[path].decode(errors="replace"))

    if not file.endswith(VALUES):
        return {"kustomize": merge_patch(parsed(file), {"apiVersion": None, "kind": None})}
    record = file.removesuffix(VALUES) + RELEASE
    release = parsed(record) if record in files else _release_in_readme(files, file)
    own = {key: dig(release, key) for key in ("version", "namespace", "name")}
    return present(own | {"repo": _repo(dig(release, "repository")), "values": parsed(file)})


def _release_in_readme(files: Mapping[str, bytes], values_file: str) -> dict[str, str | None]:
    """Trees of the first release have no release.yaml: only a Helm command names the version."""
    for line in reversed(files.get("README.md", b"").decode(errors="replace").splitlines()):
        with suppress(ValueError):
            match shlex.split(line) if line.startswith("helm ") else ():
                case ["helm", "upgrade", "--install", name, chart, *rest]:
                    options = dict(zip(rest[::2], rest[1::2], strict=False))
                    if options.get("-f") == values_file:
                        return {
                            "name": name,
                            "repository": options.get("--repo") or chart.rpartition("/")[0],
                            "version": options.get("--version"),
                            "namespace": options.get("-n"),
                        }
    return {}


def by_hand_key(file: str) -> str | None:
    """The operator that a file in a cluster's folder installs."""
    component, _, name = file.partition("/")
    key = component.removesuffix("-operator")
    is_source = name in (VALUES, RELEASE, f"{UPSTREAM}/{KUSTOMIZATION}")
    return key if is_source and key in FEATURES.operators else None


def _repo(url: Any) -> str | None:
    return str(url).removeprefix("oci://").rstrip("/") if url else None
