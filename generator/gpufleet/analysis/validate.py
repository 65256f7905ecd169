"""Checks the written tree with the programs that will read it. It needs no specs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import groupby
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpufleet.catalog import stacks
from gpufleet.catalog.upstream import crd_files
from gpufleet.findings import GpufleetError, UsageError, suggest
from gpufleet.kube.objects import dig_map
from gpufleet.output.tree import BASES, HUB, OVERLAYS, read_listing
from gpufleet.parallel import Progress, cores
from gpufleet.platforms.host_validation import validate_host
from gpufleet.tools import crd_schemas, kubeconform, kustomize, process
from gpufleet.tools.documents import Json, load_documents, split_documents
from gpufleet.tools.schema_set import SchemaSet, kind_of
from gpufleet.tools.violations import Violation

_RENDER_AGAIN = "Run `gpufleet render`."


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
    manifest: Json


def validate(
    root: Path,
    names: Sequence[str] = (),
    own: Mapping[str, Json] | None = None,
    progress: Progress | None = None,
) -> Report:
    """Validates the named clusters, or all. `own` holds the schemas of the user's own kinds."""
    report = Report()
    kustomized = []
    for cluster in _select(root / OVERLAYS, names, report):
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


def _select(overlays: Path, names: Sequence[str], report: Report) -> list[Rendered]:
    folders = {path.name: path for path in sorted(overlays.glob("[!.]*")) if path.is_dir()}
    folders.pop(BASES, None)
    clusters = []
    for name in dict.fromkeys(names or folders):
        if name in folders and (listing := read_listing(folders[name])):
            clusters.append(Rendered(folders[name], listing.about, listing.files))
        elif names:
            fix = suggest(name, [other for other in folders if other != name], _RENDER_AGAIN)
            raise UsageError(f'overlays/ holds no rendered cluster "{name}"', fix)
        else:
            report.foreign.append(name)
    if not clusters:
        fix = "Run `gpufleet render` first, or name the config repository with -C."
        raise UsageError(f"{overlays} holds no rendered cluster", fix)
    return clusters


def _missing_files(cluster: Rendered) -> list[Failure]:
    return [
        cluster.problem(path.parent, f"{path.name} is missing", _RENDER_AGAIN)
        for path in (cluster.path / file for file in cluster.files)
        if not path.is_file()
    ]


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
    jobs = [
        (cluster, folder)
        for cluster in clusters
        for folder in [cluster.path, *sorted(cluster.path.iterdir())]
        if (folder / "kustomization.yaml").is_file()
    ]
    built = []
    # Most objects are the same on many clusters, so each text is parsed once.
    parse = cache(load_documents)
    pool = ThreadPoolExecutor(cores())
    try:
        streams = [pool.submit(kustomize.build, folder) for _, folder in jobs]
        for (cluster, folder), stream in zip(jobs, streams, strict=True):
            try:
                texts = split_documents(stream.result())
                built += [_BuiltObject(cluster, folder, text, parse(text)[0]) for text in texts]
            except kustomize.BuildError as error:
                message = error.message.replace(f"{cluster.path.parents[1]}/", "")
                report.problems.append(cluster.problem(folder, message, error.fix))
            report.folders += 1
            if progress:
                progress(report.folders, len(jobs))
    finally:
        pool.shutdown(cancel_futures=True)
    report.objects += len(built)
    return built


def _check_built(built: Sequence[_BuiltObject], given: Mapping[str, Json], report: Report) -> None:
    """One run of kubeconform serves all the clusters that have the same schemas."""
    groups: dict[tuple[int | None, str | None, frozenset[str]], list[_BuiltObject]] = {}
    for cluster, adjacent in groupby(built, lambda item: item.cluster):
        items, about = list(adjacent), cluster.about
        minor = kubernetes_minor(about.get("platform"), about.get("version"))
        crds = frozenset(item.text for item in items if crd_schemas.is_crd(item.manifest))
        groups.setdefault((minor, about.get("stack"), crds), []).extend(items)

    for (minor, stack, _), items in groups.items():
        manifests = {item.text: item.manifest for item in items}
        own, unusable = schemas_among(manifests.values())
        faults = _faults(manifests, SchemaSet(minor, crd_files(stack), {**given, **own}))
        texts = list(manifests)
        faults = {texts[index]: found for index, found in unusable.items()} | faults
        for item in items:
            for found in faults.get(item.text, ()):
                problem = item.cluster.problem(item.folder, found.message, found.fix)
                label = object_label(item.manifest)
                report.problems.append(replace(problem, object=label, field=found.field))


def _faults(manifests: Mapping[str, Json], schemas: SchemaSet) -> dict[str, list[Violation]]:
    """kubeconform gives the verdict. Its messages are terse, so refusals are explained here."""
    kinds = {text: kind_of(manifest) for text, manifest in manifests.items()}
    known = {kind: schema for kind in kinds.values() if (schema := schemas.schema(kind))}
    refused = kubeconform.refusals([text for text in kinds if kinds[text] in known], known)
    faults = {}
    for text, kind in kinds.items():
        if text in refused or kind not in known:
            faults[text] = schemas.violations(manifests[text]) or [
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
