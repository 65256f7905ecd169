"""A site's objects, which of them the spec accounts for, and what its owner must be told."""

import os
from collections import defaultdict
from typing import Any

from gpufleet.dumps.mistakes import stop
from gpufleet.dumps.parsing import parse_documents
from gpufleet.dumps.reading import Dump, Dumped
from gpufleet.extension.importing.credentials import without_credentials
from gpufleet.extension.importing.values import Data, commonest, texts
from gpufleet.findings import Finding, GpufleetError, Place, count, listing
from gpufleet.kube.kinds import groups
from gpufleet.kube.objects import describe, dig_map, dig_maps, identity, text
from gpufleet.spec.nodes import InvalidInput
from gpufleet.spec.reader import decode

# Kyverno has a ClusterPolicy too, and Knative a Subscription.
_GROUPS = groups("common-name") | {"HelmChart": "helm.cattle.io", "Node": ""}
_CONTENT = ("spec", "data")
_TO_DO, _GUESSED, _LEFT_OUT = "Before the first sync", "Guessed", "Left out"


class Notes:
    def __init__(self) -> None:
        self._by_title: dict[str, list[str]] = {_TO_DO: [], _GUESSED: [], _LEFT_OUT: []}

    def ask(self, note: str) -> None:
        self._by_title[_TO_DO].append(note)

    def guess(self, note: str) -> None:
        self._by_title[_GUESSED].append(note)

    def leave(self, note: str) -> None:
        self._by_title[_LEFT_OUT].append(note)

    def sections(self) -> dict[str, list[str]]:
        """Each note once."""
        return {title: [*dict.fromkeys(notes)] for title, notes in self._by_title.items() if notes}


class Site:
    def __init__(self, dump: Dump) -> None:
        self.notes = Notes()
        self._by_kind: dict[str, dict[tuple[str, ...], Dumped]] = defaultdict(dict)
        self._used: set[tuple[str, ...]] = set()
        for finding in dump.repeated:
            self._note_repeated(f"{finding.file}:{finding.line}", finding)
        fragments = self._kustomize_patches(dump)
        for dumped in dump.objects:
            if not fragments or os.path.normpath(dumped.place.file) not in fragments:
                self.add(dumped)

    def _kustomize_patches(self, dump: Dump) -> set[str]:
        """The files that hold parts of objects, which must not be taken for whole ones."""
        files = set()
        for value, place, _ in dump.others:
            folder, name = os.path.split(place.file)
            if name.lower() in ("kustomization.yaml", "kustomization.yml"):
                self.notes.ask(
                    "Kustomizations were not applied. If they patch or rename anything, import "
                    "the output of `kustomize build` instead."
                )
                named = [text(patch, "path") for patch in dig_maps(value, "patches")]
                named += texts(value, "patchesStrategicMerge")
                paths = [path for path in named if path.endswith(("yaml", "yml", "json"))]
                files |= {os.path.normpath(os.path.join(folder, path)) for path in paths}
        if files:
            self.notes.leave(f"Kustomize patches: {listing(sorted(files), 3)}.")
        return files

    def add(self, dumped: Dumped) -> None:
        first = self._by_kind[dumped.obj["kind"]].setdefault(identity(dumped.obj), dumped)
        if first is not dumped and any(first.obj.get(k) != dumped.obj.get(k) for k in _CONTENT):
            self.notes.leave(
                f"{describe(dumped.obj)} at {where(dumped.place)}: it differs from the one at "
                f"{where(first.place)}, which was read first."
            )

    def of(self, *kinds: str) -> list[Dumped]:
        return [
            dumped
            for kind in kinds
            for (group, *_), dumped in self._by_kind[kind].items()
            if _GROUPS.get(kind, group) == group
        ]

    def named(self, kind: str, name: str, namespace: str | None = None) -> Dumped | None:
        """Manifests often leave the namespace to kustomize or kubectl, so it only breaks ties."""
        found = [dumped for dumped in self.of(kind) if name_of(dumped) == name]
        return min(found, key=lambda dumped: namespace_of(dumped) != namespace, default=None)

    def usual_namespace(self, *kinds: str) -> str:
        return commonest(map(namespace_of, self.of(*kinds))) or ""

    def use(self, dumped: Dumped) -> None:
        self._used.add(identity(dumped.obj))

    def leave(self, dumped: Dumped, reason: str) -> None:
        self.use(dumped)
        self.notes.leave(f"{describe(dumped.obj)}: {reason}")

    def safe(self, value: Any, owner: str) -> Any:
        """`value` without credentials. Whatever goes into the spec passes through here."""
        found: list[str] = []
        clean = without_credentials(value, found)
        if found:
            self.notes.leave(
                f"Credentials in {owner}: {listing(dict.fromkeys(found))}. Supply them from a "
                "Secret before the first sync."
            )
        return clean

    def embedded(self, source: Any, place: Place, what: str) -> Data:
        """The map in a string of YAML or JSON, such as a ConfigMap's entry."""
        if not isinstance(source, str):
            return dig_map(source)
        repeated: list[Finding] = []
        try:
            documents = parse_documents(decode(source.encode(), "line"), "line", repeated)
        except (GpufleetError, InvalidInput) as error:
            message = f"{what} cannot be read"
            if isinstance(error, GpufleetError):
                message += f" ({error.message.replace(':', ' ', 1)})"
            raise stop(place, message, "Mend it: the cluster cannot read it either.") from None
        for finding in repeated:
            self._note_repeated(what, finding)
        return dig_map(documents[0].value) if documents else {}

    def _note_repeated(self, source: str, finding: Finding) -> None:
        self.notes.leave(
            f"Warning: in {source}, {finding.message}. The later value is read, as on the cluster."
        )

    def spec_of(self, dumped: Dumped) -> Data:
        return dig_map(self.safe(dig_map(dumped.obj, "spec"), describe(dumped.obj)))

    def note_unused(self) -> None:
        for kind, objects in sorted(self._by_kind.items()):
            if names := [key[-1] for key in objects if key not in self._used]:
                why = "; their data is never copied" if kind == "Secret" else ""
                self.notes.leave(
                    f"{count(len(names), f'{kind} object')}{why}: {listing(names, 50)}."
                )


def name_of(dumped: Dumped) -> str:
    return str(dumped.obj["metadata"]["name"])


def namespace_of(dumped: Dumped) -> str:
    return str(dumped.obj["metadata"].get("namespace", ""))


def labels_of(dumped: Dumped) -> dict[str, str]:
    return dig_map(dumped.obj, "metadata", "labels")


def where(place: Place) -> str:
    return f"{place.file}:{place.line}"
