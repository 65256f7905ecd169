"""One thing that a plan announces, and the two sides of a cluster that it compares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import force_setattr

from gpufleet.extension.built import Built
from gpufleet.model.cluster import Cluster, Pool

Impact = Literal["none", "restart", "rerun", "drain", "reboot", "delete", "unknown"]
# Rising. What cannot be classified comes last, so that every gate stops it.
IMPACTS: tuple[Impact, ...] = get_args(Impact)
Pace = Literal["manual", "rolling", "at-once"]
# Rising.
PACES: tuple[Pace, ...] = get_args(Pace)
# An impact, and the reason for it.
Verdict = tuple[Impact, str]
OWN_PODS_RESTART: Verdict = ("restart", "The operator's own pods restart.")
HARMLESS: Verdict = ("none", "")
UNKNOWN: Verdict = ("unknown", "")


def worst(impacts: Iterable[Impact]) -> Impact:
    return max(impacts, key=IMPACTS.index, default="none")


def reaches(impact: Impact, gate: Impact) -> bool:
    return IMPACTS.index(impact) >= IMPACTS.index(gate)


def by_limit(limit: Any, size: int) -> Pace:
    """`limit` is how many of `size` may be down together: a number or a percentage."""
    text = str(limit)
    number = text.removesuffix("%")
    if not (number.isascii() and number.isdigit()):
        return "at-once"
    # Rounded up, as DaemonSets and the GPU Operator do.
    together = -(-int(number) * size // 100) if text.endswith("%") else int(number)
    return "at-once" if together >= size > 1 else "rolling"


class Change(Struct, frozen=True):
    """One thing that will happen. All text is plain: each format escapes it in its own way."""

    # In the user's terms, on one line, and without the cluster's name, so that like changes in
    # a fleet can be grouped: "pool dgx: 8 to 16 VFs on ib[0-7]".
    summary: str
    impact: Impact
    # The nodes that it reaches, by name.
    nodes: tuple[str, ...] = ()
    # The nodes that it reaches and whose names are not known, in words. See `unnamed_nodes`.
    unnamed: tuple[str, ...] = ()
    # One sentence on why it has this impact, or on what the reviewer must do.
    reason: str = ""
    # The objects (`Kind namespace/name`) or files behind it.
    objects: tuple[str, ...] = ()
    # How it goes through the nodes. None where no pod stops.
    pace: Pace | None = None

    def __post_init__(self) -> None:
        # Only a deletion may stop no pod. Any other pace that is not known is the worst one.
        assumed = None if self.impact == "delete" else "at-once"
        force_setattr(self, "pace", None if self.impact == "none" else self.pace or assumed)

    def is_as_bad_as(self, other: Change) -> bool:
        paces = (None, *PACES)
        is_as_quick = paces.index(self.pace) >= paces.index(other.pace)
        return reaches(self.impact, other.impact) and is_as_quick


class Snapshot(Struct, frozen=True):
    """One cluster at one time. Where it does not exist, it has only its name."""

    name: str
    # Its folder below overlays/, by path within it, with LF line ends and without the file list.
    # Before, these are the committed bytes: they may be anything, not even UTF-8.
    files: Mapping[str, bytes] = {}
    executables: frozenset[str] = frozenset()
    # `platform`, `version` and `stack`, as far as the folder's file list tells them.
    about: Mapping[str, str] = {}
    # What its spec compiles to. Before, they are None if the base has no spec that compiles, and
    # they come from today's gpufleet: use them for wording and names, and `files` for what changes.
    cluster: Cluster | None = None
    built: Built | None = None

    @property
    def exists(self) -> bool:
        return bool(self.files)

    def differing(self, other: Snapshot) -> list[str]:
        paths = sorted({*self.files, *other.files})
        return [path for path in paths if self.files.get(path) != other.files.get(path)]


def unnamed_nodes(pool: Pool) -> str | None:
    """The words for a pool whose spec names no nodes, or None if it does."""
    labels = ",".join(f"{key}={value}" for key, value in pool.selector.items())
    how = {
        "pattern": f"nodes that match {pool.spec.node_pattern}",
        "card": f"nodes with the GPU {pool.gpu_id}",
        "selector": f"nodes labelled {labels}",
    }.get(pool.found_by)
    return f"pool {pool.name} ({how})" if how else None
