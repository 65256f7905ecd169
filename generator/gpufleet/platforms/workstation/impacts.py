"""A workstation tree's changes. A logout counts as `restart`: it ends the user's processes."""

from typing import NamedTuple

from gpufleet.extension.planning.changes import Impact, Snapshot
from gpufleet.findings import listing
from gpufleet.platforms.host_files import FileDiff, Unreadable, by_transition, lines, named
from gpufleet.platforms.workstation import paths

_FIRST_INSTALL = "The driver takes its new options only when it is loaded."
_LOG_OUT = "run install.sh, then log out"
_STAYS = "Its users keep their cards until someone runs uninstall.sh there."
NEW: tuple[str, Impact, str] = ("new: run install.sh and reboot", "reboot", _FIRST_INSTALL)
GONE: tuple[str, Impact, str] = ("run uninstall.sh and reboot", "reboot", _STAYS)


class _Card(NamedTuple):
    number: str
    address: str
    users: frozenset[str]


def _machines(snapshot: Snapshot) -> dict[str, tuple[_Card, ...]]:
    pools: dict[str, str] = {}
    cards: dict[str, list[_Card]] = {}
    for line in lines(snapshot, paths.ACCESS):
        match line.split():
            case ["machine", pool, name]:
                pools[name] = pool
            case ["card", pool, index, address, users]:
                names = frozenset(users.split(",")) - {"-"}
                cards.setdefault(pool, []).append(_Card(index, address, names))
            case _:
                raise Unreadable(paths.ACCESS)
    return {name: tuple(cards.get(pool, ())) for name, pool in pools.items()}


def node_names(snapshot: Snapshot) -> list[str]:
    return list(_machines(snapshot))


def compare(diff: FileDiff) -> None:
    before, after = diff.both(_machines)
    groups = by_transition(before, after)
    for (old, new), nodes in groups.items():
        if old is None:
            summary = f"new on {named(nodes)}: run install.sh and reboot"
            diff.add(summary, "reboot", nodes, _FIRST_INSTALL, paths.ACCESS)
        elif new is None:
            summary = f"removed from {named(nodes)}: run uninstall.sh and reboot"
            diff.add(summary, "reboot", nodes, _STAYS, paths.ACCESS)
        else:
            _compare_cards(diff, old, new, nodes)
    if not groups and diff.differing(paths.ACCESS):
        diff.add("pools are renamed or regrouped; access stays", "none", (), "", paths.ACCESS)
    staying = [node for node in after if node in before]
    if diff.differing(paths.MODPROBE):
        summary = "the driver's options change: run install.sh and reboot"
        diff.add(summary, "reboot", staying, _FIRST_INSTALL, paths.MODPROBE)
    if diff.differing(paths.SYSUSERS):
        summary = "the cards' groups change: run install.sh and restart nvidia-persistenced"
        reason = "The daemon gets its groups when it starts."
        diff.add(summary, "restart", staying, reason, paths.SYSUSERS, paths.PERSISTENCED)


def _compare_cards(
    diff: FileDiff, old: tuple[_Card, ...], new: tuple[_Card, ...], nodes: list[str]
) -> None:
    def add(what: str, impact: Impact, reason: str) -> None:
        diff.add(f"{named(nodes)}: {what}", impact, nodes, reason, paths.ACCESS)

    keeps = "A process keeps its groups and its open cards until it ends."
    if len(old) != len(new):
        reason = "Without `pciAddresses`, a machine with fewer cards than that closes them all."
        add(f"{len(old)} to {len(new)} cards; run install.sh", "none", reason)
    if moved := [b.number for a, b in zip(old, new, strict=False) if a.address != b.address]:
        add(f"the address of card {listing(moved)} changes; {_LOG_OUT}", "restart", keeps)
    users = sorted({user for card in (*old, *new) for user in card.users})
    alike: dict[str, list[str]] = {}
    for user in users:
        had, has = ([card.number for card in side if user in card.users] for side in (old, new))
        lost, gained = [i for i in had if i not in has], [i for i in has if i not in had]
        steps = (("no longer open card", lost), ("now open card", gained))
        if words := " and ".join(f"{verb} {listing(cards, 64)}" for verb, cards in steps if cards):
            alike.setdefault(words, []).append(user)
    for words, names in alike.items():
        add(f"{listing(names, 30)} may {words}; {_LOG_OUT}", "restart", keeps)
