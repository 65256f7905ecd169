"""Where MIG instances lie on a card.

Adding up slices is not enough: each profile may start only at certain places of the memory grid.
mig-parted tries every order of creation (NVIDIA/mig-parted pkg/mig/config/config.go), so a layout
works if any arrangement of it exists.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpufleet.catalog.gpus import MigLayout, MigProfile

# Instances on one GPU, by profile.
Counts = Mapping[str, int]


class Instance(NamedTuple):
    profile: str
    start: int
    size: int


class _Taken(NamedTuple):
    """What some instances use of a card. `grid` has one bit for each memory slice."""

    grid: int = 0
    compute: int = 0
    media: bool = False


def takes_media_engines(profile: str) -> bool:
    return "+me" in profile


def _additions(
    layout: MigLayout, profile: MigProfile, taken: _Taken
) -> Iterator[tuple[Instance, _Taken]]:
    """Each way to add one instance."""
    compute, media = taken.compute + profile.compute_slices, takes_media_engines(profile.name)
    if compute > layout.compute_slices or (media and taken.media):
        return
    for placement in profile.placements:
        start, size = map(int, placement.split(":"))
        bits = ((1 << size) - 1) << start
        if start + size <= layout.memory_slices and not bits & taken.grid:
            after = _Taken(taken.grid | bits, compute, media or taken.media)
            yield Instance(profile.name, start, size), after


def _wanted(layout: MigLayout, counts: Counts) -> list[MigProfile]:
    """One entry for each instance that the card allows, largest first."""
    profiles = [profile for name in counts if (profile := layout.profile(name))]
    profiles.sort(key=lambda profile: (-profile.memory_slices, -profile.compute_slices))
    return [p for p in profiles for _ in range(min(counts[p.name], p.max_instances))]


def arrange(layout: MigLayout, counts: Counts) -> list[Instance] | None:
    """The instances from left to right, or None if they do not fit on one GPU."""
    wanted = _wanted(layout, counts)
    dead_ends: set[tuple[int, _Taken]] = set()

    def search(index: int, taken: _Taken) -> list[Instance] | None:
        if index == len(wanted):
            return []
        if (index, taken) not in dead_ends:
            for instance, after in _additions(layout, wanted[index], taken):
                if (rest := search(index + 1, after)) is not None:
                    return [instance, *rest]
            dead_ends.add((index, taken))
        return None

    found = search(0, _Taken()) if len(wanted) == sum(counts.values()) else None
    return None if found is None else sorted(found, key=lambda instance: instance.start)


def nearest_fit(layout: MigLayout, counts: Counts) -> dict[str, int]:
    """Keeps as many of the instances as fit, and puts smaller ones in place of the others."""
    best: dict[_Taken, tuple[str, ...]] = {_Taken(): ()}
    for profile in _wanted(layout, counts):
        for taken, names in list(best.items()):
            for _, after in _additions(layout, profile, taken):
                if len(best.get(after, ())) <= len(names):
                    best[after] = (*names, profile.name)
    most = max(best, key=lambda taken: (len(best[taken]), taken.grid.bit_count(), taken.compute))
    kept = Counter(best[most])
    largest_first = _wanted(layout, dict.fromkeys(plain_profiles(layout), 1))
    missing = Counter(counts) - kept
    for lost in [p for p in reversed(layout.profiles) for _ in range(missing[p.name])]:
        for profile in largest_first:
            more = kept + Counter([profile.name])
            if profile.memory_slices <= lost.memory_slices and arrange(layout, more):
                kept = more
                break
    return {profile.name: kept[profile.name] for profile in layout.profiles if kept[profile.name]}


def plain_profiles(layout: MigLayout) -> list[str]:
    """Without the variants, such as `+me` and `+gfx`, which lie where their plain profile does."""
    return [profile.name for profile in layout.profiles if profile.name.endswith("gb")]


def full_layouts(layout: MigLayout) -> list[dict[str, int]]:
    """Every layout of plain profiles that has no room for one more instance, coarsest first."""
    names = plain_profiles(layout)[::-1]
    fitting: list[Counter[str]] = [Counter()]
    for name in names:
        fitting = [
            more
            for counts in fitting
            for number in range(layout.compute_slices, -1, -1)
            if arrange(layout, more := counts + Counter({name: number})) is not None
        ]
    known = {frozenset(counts.items()) for counts in fitting}
    return [
        dict(counts)
        for counts in fitting
        if not any(frozenset((counts + Counter([name])).items()) in known for name in names)
    ]


def spell(counts: Counts) -> str:
    """A layout as it is written in a spec."""
    return "{" + ", ".join(f"{name}: {number}" for name, number in counts.items() if number) + "}"
