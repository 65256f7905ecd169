"""One file to a typed spec: read, merge, validate."""

import re
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from gpufleet.findings import Finding, KeyPath, Place, nearest
from gpufleet.spec import validation
from gpufleet.spec.extends import merged_spec
from gpufleet.spec.fields import DISTRIBUTION_MARKS, LABEL, VERSION_NUMBER
from gpufleet.spec.formats import format_mistakes
from gpufleet.spec.nodes import InvalidInput, Mapping, Scalar, locate, trail
from gpufleet.spec.repository import Repository
from gpufleet.spec.scalars import as_wanted, stray_keys
from gpufleet.spec.schema import strict_schema
from gpufleet.spec.types import Operators, Spec, Workload
from gpufleet.spec.validation import INVALID_VALUE, KEY_NOT_HERE, UNKNOWN_KEY, Mistake

# Sections whose entries stand alone, so that the others can be checked when one is invalid.
_SEPARABLE = ("pools", "workloads", "tenants", "fabrics", "patches", "manifests")
_STANDALONE = (
    ("gitops",),
    ("airgap",),
    ("monitoring",),
    ("proxy",),
    ("toolkit",),
    ("pullSecrets",),
)
_NOT_RELIED_ON = {"workloads", "gitops", "airgap", "proxy"}


class FeatureFields(NamedTuple):
    """The parts of the spec whose keys the features give."""

    operators: type[Operators]
    # By the name of the type.
    workloads: dict[str, type[Workload]]


class Source(Struct, frozen=True):
    """A merged spec as it was written: what findings point into."""

    name: str
    file: str
    tree: Mapping
    data: dict[str, Any]
    # For the files that it names.
    repository: Repository
    # Each invalid entry or top-level key that is left out of the typed spec.
    broken: set[KeyPath] = set()

    def place(self, path: KeyPath, *, key: bool = False) -> Place:
        return locate(self.tree, path, key=key)

    def has(self, *path: str | int) -> bool:
        """Whether the key was written, here or in a parent, rather than left to its default."""
        return len(list(trail(self.tree, path))) == len(path)

    def finding(self, mistake: Mistake) -> Finding:
        place = self.place(mistake.path, key=mistake.at_key)
        return mistake.rule.at(place, mistake.message, mistake.fix, self.name)


class Loaded(Struct, frozen=True):
    findings: list[Finding]
    source: Source | None = None
    spec: Spec | None = None


def cluster_name(repository: Repository, file: str) -> str:
    """A cluster's name is never inherited, so its own file tells it, valid or not."""
    try:
        documents, _ = repository.documents(file, Place(file))
    except InvalidInput:
        documents = []
    name = documents[0].get("name") if documents and isinstance(documents[0], Mapping) else None
    if isinstance(name, Scalar) and name.text and not name.is_null:
        return name.text
    return PurePosixPath(file).stem


def load(repository: Repository, file: str, fields: FeatureFields) -> Loaded:
    """The spec in `file`. With invalid entries it is partial; with other errors there is none."""
    try:
        tree, findings = merged_spec(repository, file)
    except InvalidInput as error:
        return Loaded(error.findings)
    data = as_wanted(tree, strict_schema())
    source = Source(cluster_name(repository, file), file, tree, data, repository)
    strays = {path: _stray(path) for path in stray_keys(tree)}
    mistakes = [*validation.schema_mistakes(data), *format_mistakes(data)]
    mistakes = [*strays.values(), *(m for m in mistakes if m.path not in strays)]
    findings += [source.finding(mistake) for mistake in mistakes]
    if "name" not in data and not (len(source.name) <= 63 and re.fullmatch(LABEL, source.name)):
        message = f"the file's stem, \"{source.name}\", cannot be a cluster's name"
        fix = "Rename the file, or set `name`: up to 63 lower-case letters, digits and hyphens."
        return Loaded([*findings, INVALID_VALUE.at(Place(file), message, fix)], source)
    parts = [_dispensable(mistake) for mistake in mistakes]
    source.broken.update(filter(None, parts))
    spec = _typed(data, source.broken, fields) if all(parts) else None
    return Loaded(findings, source, spec)


def _dispensable(mistake: Mistake) -> KeyPath | None:
    """The part around a mistake that the rest can be checked without, if there is one."""
    path = mistake.path
    if len(path) > 1 and path[0] in _SEPARABLE:
        return path[:2]
    if mistake.rule is UNKNOWN_KEY and len(path) == 1:
        # If it was meant as one of these, their absence would give findings that are not true.
        relied_on = sorted(set(strict_schema()["properties"]) - _NOT_RELIED_ON)
        return None if nearest(str(path[0]), relied_on) else path
    is_foreign = mistake.rule is KEY_NOT_HERE and len(path) == 1
    return path[:1] if is_foreign or path[:1] in _STANDALONE else None


def _stray(path: KeyPath) -> Mistake:
    message = f'in {validation.dotted(path[:-1])}, "{path[-1]}" is read as a key without a value'
    fix = 'Inside { }, a comma ends a value: quote the value ("a,b"). A key needs ": " and a value.'
    return Mistake(INVALID_VALUE, path, message, fix, at_key=True)


def _typed(data: dict[str, Any], broken: set[KeyPath], fields: FeatureFields) -> Spec | None:
    sound = {key: value for key, value in data.items() if (key,) not in broken}
    for section in {str(path[0]) for path in broken if path[1:]} & sound.keys():
        if not isinstance(data[section], dict):
            return None
        sound[section] = {k: v for k, v in data[section].items() if (section, k) not in broken}
    workloads = {
        name: msgspec.convert(workload, fields.workloads[workload["type"]])
        for name, workload in sound.pop("workloads", {}).items()
    }
    if not sound["pools"]:
        return None
    sound |= _read_version(sound)
    operators = msgspec.convert(sound.pop("operators", {}), fields.operators)
    spec = msgspec.convert(sound, Spec)
    return msgspec.structs.replace(spec, operators=operators, workloads=workloads)


def _read_version(data: dict[str, Any]) -> dict[str, str]:
    """The number of a version as kubectl prints it, and the distribution that its suffix tells."""
    number = re.search(VERSION_NUMBER, data.get("version", ""))
    if not number:
        return {}
    told = [name for mark, name in DISTRIBUTION_MARKS.items() if mark in data["version"]]
    is_open = told and data["platform"] == "kubernetes" and "distribution" not in data
    return {"version": number[0]} | ({"distribution": told[0]} if is_open else {})
