"""Checks the written tree with the programs that will read it. It needs no specs."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpufleet.catalog import stacks
from gpufleet.catalog.upstream import crd_files
from gpufleet.findings import GpufleetError, UsageError, suggest
from gpufleet.kube.objects import dig_map
from gpufleet.output.tree import BASES, HUB, OVERLAYS, read_listing
from gpufleet.parallel import Progress
from gpufleet.platforms.host_validation import validate_host
from gpufleet.scope import EVERYTHING, Scope
from gpufleet.tools import crd_schemas, kubeconform, kustomize, process
from gpufleet.tools.documents import Json, load_documents
from gpufleet.tools.kustomize_batches import build_all
from gpufleet.tools.schema_set import SchemaSet, kind_of
from gpufleet.tools.violations import Violation

_RENDER_AGAIN = "Run `gpufleet render`."
_API_VERSION = re.compile(r"^apiVersion: ([a-z][-./\w]*)$", re.MULTILINE)
_KIND = re.compile(r"^kind: ([A-Z]\w*)$", re.MULTILINE)
_CRD = "apiextensions.k8s.io/v1/CustomResourceDefinition"


class Failure(Struct, frozen=True):
    """`folder` is relative to the repository. What does not apply is empty."""

    message: str
    fix: str
    cluster: str = ""
    folder: str = ""
    object: str = ""
    field: str = ""


class Report(Struct):
    problems: list[Failure] = []
    clusters: int = 0
    folders: int = 0
    objects: int = 0
    # Of Slurm and workstation trees: the files that a program read, and what none could.
    host_files: int = 0
    unchecked: list[str] = []
    # Folders of overlays/ without a file list, which gpufleet did not write.
    foreign: list[str] = []


class Rendered(Struct, frozen=True):
    """A cluster's folder, with what its file list says."""

    path: Path
    about: Mapping[str, str]
    files: Sequence[str]

    def problem(self, path: Path, message: str, fix: str) -> Failure:
        folder = path.relative_to(self.path.parents[1]).as_posix()
        return Failure(message, fix, self.path.name, folder)


class _BuiltObject(Struct, frozen=True):
    """One object, as kustomize printed it."""

    cluster: Rendered
    folder: Path
    text: str


def validate(
    root: Path,
    names: Sequence[str] = (),
    own: Mapping[str, Json] | None = None,
    progress: Progress | None = None,
    scope: Scope = EVERYTHING,
) -> Report:
    """Validates the named clusters, or all. `own` holds the schemas of the user's own kinds."""
    report = Report()
    kustomized = []
    for cluster in _select(root / OVERLAYS, names, report, scope):
        report.clusters += cluster.path.name != HUB
        report.problems += _missing_files(cluster)
        if cluster.about.get("platform") in ("slurm", "workstation"):
            _check_host(cluster, report)
        else:
            kustomized.append(cluster)
    if kustomized:
        kustomize.command()
        process.require("kubeconform")
        _check_built(_build(kustomized, report, progress), own or {}, report)
    report.problems.sort(key=lambda problem: (problem.cluster, problem.folder))
    return report


def kubernetes_minor(platform: str | None, version: str | None) -> int | None:
    """N of the Kubernetes 1.N that a cluster runs, if its version is known."""
    if not version:
        return None
    if not (match := re.match(r"v?(\d{1,4})\.(\d{1,4})", version)):
        raise GpufleetError(f'"{version}" is not a version of {platform}', _RENDER_AGAIN)
    return stacks.kubernetes_minor((int(match[1]), int(match[2])))


def _select(overlays: Path, names: Sequence[str], report: Report, scope: Scope) -> list[Rendered]:
    found = sorted(n for n in os.listdir(overlays) if n[0] != ".") if overlays.is_dir() else []
    chosen = [n for n in found if n != BASES and scope.is_in_shard(n) and n not in scope.skipped]
    if HUB in chosen and scope.unchanged and not _reaches_the_hub(scope):
        chosen.remove(HUB)
    folders = {name: overlays / name for name in chosen if (overlays / name).is_dir()}
    clusters = []
    for name in dict.fromkeys(names or folders):
        if name in folders and (listing := read_listing(folders[name])):
            clusters.append(Rendered(folders[name], listing.about, listing.files))
        elif names:
            fix = suggest(name, [other for other in folders if other != name], _RENDER_AGAIN)
            raise UsageError(f'overlays/ holds no rendered cluster "{name}"', fix)
        else:
            report.foreign.append(name)
    if not clusters and (scope.is_whole or not found):
        fix = "Run `gpufleet render` first, or name the config repository with -C."
        raise UsageError(f"{overlays} holds no rendered cluster", fix)
    return clusters


def _reaches_the_hub(scope: Scope) -> bool:
    """It builds the bootstrap/ of each of its clusters."""
    is_bootstrap = re.compile(rf"{OVERLAYS}/[^/]+/(?:bootstrap)?").fullmatch
    return scope.may_differ(f"{OVERLAYS}/{HUB}") or any(map(is_bootstrap, scope.changed or ()))


def _missing_files(cluster: Rendered) -> list[Failure]:
    missing = (cluster.path / f for f in cluster.files if not os.path.isfile(f"{cluster.path}/{f}"))
    return [cluster.problem(p.parent, f"{p.name} is missing", _RENDER_AGAIN) for p in missing]


def _check_host(cluster: Rendered, report: Report) -> None:
    found = validate_host(cluster.path, cluster.files, cluster.about["platform"])
    for fault in found.faults:
        report.problems.append(cluster.problem(cluster.path / fault.file, fault.message, fault.fix))
    report.host_files += len(found.checked)
    report.unchecked = list(dict.fromkeys(report.unchecked + found.unchecked))


def _build(
    clusters: Sequence[Rendered], report: Report, progress: Progress | None
) -> list[_BuiltObject]:
    # Only the hub has a kustomization in its own folder.
    owners = {
        cluster.path / name: cluster
        for cluster in clusters
        for name in ["", *sorted(os.listdir(cluster.path))]
        if os.path.isfile(f"{cluster.path}/{name}/kustomization.yaml")
    }
    results = {}
    for folder, result in build_all(list(owners)):
        results[folder] = result
        if progress:
            progress(len(results), len(owners))
    built = []
    for folder, cluster in owners.items():
        if isinstance(result := results[folder], kustomize.BuildError):
            message = result.message.replace(f"{cluster.path.parents[1]}/", "")
            report.problems.append(cluster.problem(folder, message, result.fix))
        else:
            built += [_BuiltObject(cluster, folder, text) for text in result]
    report.folders, report.objects = len(owners), len(built)
    return built


def _manifest(text: str) -> Json:
    manifest: Json = load_documents(text)[0]
    return manifest


def _kind(text: str) -> str:
    """Most objects are valid, and need never be parsed here."""
    api, kind = _API_VERSION.search(text), _KIND.search(text)
    return f"{api[1]}/{kind[1]}" if api and kind else kind_of(_manifest(text))


def _check_built(built: Sequence[_BuiltObject], given: Mapping[str, Json], report: Report) -> None:
    """One run of kubeconform serves all the clusters that have the same schemas."""
    groups: dict[tuple[int | None, str | None, frozenset[str]], list[_BuiltObject]] = {}
    kinds = {text: _kind(text) for text in dict.fromkeys(item.text for item in built)}
    for _, adjacent in groupby(built, lambda item: item.cluster.path):
        items = list(adjacent)
        about = items[0].cluster.about
        minor = kubernetes_minor(about.get("platform"), about.get("version"))
        crds = frozenset(item.text for item in items if kinds[item.text] == _CRD)
        groups.setdefault((minor, about.get("stack"), crds), []).extend(items)

    for (minor, stack, crds), items in groups.items():
        texts = sorted(crds)
        own, unusable = schemas_among(map(_manifest, texts))
        schemas = SchemaSet(minor, crd_files(stack), {**given, **own})
        faults = {texts[index]: found for index, found in unusable.items()}
        faults |= _faults({item.text: kinds[item.text] for item in items}, schemas)
        for item in items:
            for found in faults.get(item.text, ()):
                problem = item.cluster.problem(item.folder, found.message, found.fix)
                label = object_label(_manifest(item.text))
                report.problems.append(replace(problem, object=label, field=found.field))


def _faults(kinds: Mapping[str, str], schemas: SchemaSet) -> dict[str, list[Violation]]:
    """kubeconform gives the verdict. Its messages are terse, so refusals are explained here."""
    known = {kind: schema for kind in kinds.values() if (schema := schemas.schema(kind))}
    refused = kubeconform.refusals([text for text in kinds if kinds[text] in known], known)
    faults = {}
    for text, kind in kinds.items():
        if text in refused or kind not in known:
            faults[text] = schemas.violations(_manifest(text)) or [
                Violation((), f"kubeconform says: {refused[text]}", "Mend the object or its CRD.")
            ]
    return faults


def schemas_among(manifests: Iterable[Json]) -> tuple[dict[str, Json], dict[int, list[Violation]]]:
    """The schemas of the CRDs among these objects, and by index what is wrong with the others."""
    schemas: dict[str, Json] = {}
    unusable = {}
    for index, manifest in enumerate(manifests):
        if crd_schemas.is_crd(manifest):
            try:
                schemas |= crd_schemas.convert(manifest)
            except ValueError as error:
                unusable[index] = [Violation((), f"this CRD cannot be used: {error}", "Mend it.")]
    return schemas, unusable


def object_label(manifest: Json) -> str:
    metadata = dig_map(manifest, "metadata")
    name = "/".join(str(metadata[key]) for key in ("namespace", "name") if metadata.get(key))
    return f"{manifest.get('kind')} {name}".strip()
