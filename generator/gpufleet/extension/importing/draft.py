"""The spec so far, and what the steps that write it have found out."""

import re
from typing import Any, NamedTuple, TypeVar, cast

from msgspec import Struct

from gpufleet.catalog.stacks import Stack, stacks
from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.nodes import Card, Machine, NodeSelection
from gpufleet.extension.importing.values import Data, new_name
from gpufleet.findings import KeyPath, Place
from gpufleet.kube.objects import Object, put

_T = TypeVar("_T")
# In the name of each further object of ours, where one of the site's does the work of several.
COVERED = "-covered-"


def non_empty(fields: Data) -> Data:
    """The keys that are worth writing: those that are not empty, false or zero."""
    return {key: value for key, value in fields.items() if value}


class HelmInstall(Struct):
    place: Place
    values: Data
    # The object that installs it.
    owner: Object | None = None
    # Empty where the input does not tell.
    name: str = ""
    namespace: str = ""
    version: str = ""
    repo: str = ""

    @property
    def exact_version(self) -> str:
        return self.version if re.fullmatch(r"v?[0-9]+\.[0-9]+\.[0-9]+", self.version) else ""


class DraftPool(Struct):
    name: str
    machines: list[Machine]
    # Its entry in the draft.
    spec: Data

    def is_in(self, selection: NodeSelection) -> bool:
        return self.machines[0].name in selection.members


class Counterpart(NamedTuple):
    """One of the site's objects, and the object of the spec's that takes its place."""

    theirs: Dumped
    # The name that ours is built with, without any hash. None: the only one of its kind.
    name: str | None = None
    # The comment for a patch of ours, if that sets anything at `comment_path`.
    comment: str = ""
    comment_path: tuple[str, ...] = ()


class Draft(Struct):
    spec: Data
    # For wherever the input names no card, or tells too little of one that the catalogue lacks.
    fallback_card: Card | None
    # By the operator's key.
    releases: dict[str, HelmInstall]
    machines: list[Machine] = []
    # A pool lies wholly inside or outside each of these.
    selections: list[NodeSelection] = []
    pools: list[DraftPool] = []
    comments: dict[KeyPath, str] = {}
    counterparts: list[Counterpart] = []
    # The keys of the operators that other objects show to be installed.
    running: set[str] = set()
    _remembered: dict[type, Any] = {}

    @property
    def is_openshift(self) -> bool:
        return bool(self.spec["platform"] == "openshift")

    @property
    def stack(self) -> Stack:
        return stacks()[self.spec["stack"]]

    def remember(self, found: object) -> None:
        """Keeps what a step has read for later steps, which `recall` it by its class."""
        self._remembered[type(found)] = found

    def recall(self, kind: type[_T]) -> _T:
        return cast(_T, self._remembered[kind])

    def set_operator(self, key: str, settings: Data) -> None:
        if settings:
            put(self.spec, ("operators", key), settings)

    def add_patch(self, name: str, target: Data, action: Data, comment: str = "") -> None:
        name = new_name(name, self.spec.get("patches", ()))
        put(self.spec, ("patches", name), {"target": target, **action})
        if comment:
            self.comments["patches", name] = comment
