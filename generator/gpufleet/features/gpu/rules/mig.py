"""MIG layouts against the card, and against the device plugin's strategies."""

from collections.abc import Iterator

from gpufleet.catalog.gpus import MigLayout, profile_memory_gb
from gpufleet.extension.inheritance import is_written_here, no_effect
from gpufleet.extension.rules import SCHEDULED, Problem, checks_model, error, warning
from gpufleet.extension.shared_rules import NO_EFFECT
from gpufleet.findings import KeyPath, count, listing
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.mig import arrange, nearest_fit, spell, takes_media_engines
from gpufleet.spec.ranges import indexes
from gpufleet.spec.validation import dotted

_GUIDE = "NVIDIA's MIG user guide, supported GPUs and profiles"
_PARTED = "NVIDIA/mig-parted api/spec/v1/spec.go"

NO_MIG = error(
    "mig-not-supported",
    reason="The card has no MIG, so the instances would never exist.",
    fix="Remove `mig`. To share this card, use `sharing` with time-slicing or MPS.",
    source=_GUIDE,
    consequences=("capacity",),
)
UNCHECKED = warning(
    "mig-layout-unchecked",
    reason="The catalogue has no MIG profiles for this card, so a wrong layout would first show "
    "on the node.",
    fix="Describe the card under `gpuModels`, with a `mig_layout` from `nvidia-smi mig -lgipp`.",
    source=_GUIDE,
)
UNKNOWN_PROFILE = error(
    "mig-profile-unknown",
    reason="Each card has its own profiles, named after its memory.",
    fix="Use a profile that `gpufleet explain <card>` lists.",
    source=_GUIDE,
    consequences=("capacity",),
)
DOES_NOT_FIT = error(
    "mig-layout-does-not-fit",
    reason="Each profile can lie only at certain places on the card, and one instance at most "
    "gets the media engines. mig-parted clears the old layout before it finds this out.",
    fix="Use a layout that `gpufleet explain <card>` draws.",
    source="NVIDIA/mig-parted pkg/mig/config/config.go",
    consequences=("capacity",),
)
NO_INSTANCES = error(
    "mig-layout-empty",
    reason="A layout whose counts are all 0 creates nothing.",
    fix="Raise a count, or remove the entry: GPUs that no entry lists stay whole.",
    source=_PARTED,
    consequences=("capacity",),
)
NO_SUCH_DEVICE = error(
    "mig-device-out-of-range",
    reason="mig-parted passes over an index that the node lacks, so instances would be missing.",
    fix="Correct `devices`; GPUs count from 0.",
    source="NVIDIA/mig-parted cmd/nvidia-mig-parted/assert/assert.go",
    consequences=("capacity",),
)
DEVICE_TWICE = error(
    "mig-device-listed-twice",
    reason="A GPU holds one layout; two entries for it do not add up.",
    fix="List each GPU in one entry. `devices` is `all` where it is left out.",
    source=_PARTED,
    consequences=("capacity",),
)
NOT_UNIFORM = error(
    "mig-single-not-uniform",
    reason="Under the single strategy every GPU of a node must be cut into the same profile. "
    "Otherwise the node advertises no GPU at all.",
    fix="Use one profile on every GPU, or `migStrategy: mixed`.",
    source="NVIDIA/k8s-device-plugin internal/rm/device_map.go",
    consequences=("capacity",),
)


def has_mig_hardware(pool: Pool) -> bool:
    return pool.gpu.mig_capable or pool.gpu.layout is not None


def _mig_pools(cluster: Cluster) -> list[Pool]:
    return [pool for pool in cluster.pools.values() if pool.spec.mig and has_mig_hardware(pool)]


def _layouts(cluster: Cluster) -> Iterator[tuple[Pool, MigLayout, KeyPath, dict[str, int]]]:
    for pool in _mig_pools(cluster):
        if layout := pool.gpu.layout:
            for index, group in enumerate(pool.spec.mig):
                yield pool, layout, (*pool.path, "mig", index, "profiles"), group.profiles


def _devices(pool: Pool) -> Iterator[tuple[KeyPath, list[int]]]:
    for index, group in enumerate(pool.spec.mig):
        yield (*pool.path, "mig", index, "devices"), indexes(group.devices, len(pool.layouts))


@checks_model(NO_MIG, on=SCHEDULED)
def card_has_mig(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        if pool.spec.mig and not has_mig_hardware(pool):
            yield Problem((*pool.path, "mig"), f"the {pool.gpu_id} of pool {pool.name} has no MIG")


@checks_model(UNCHECKED, on=SCHEDULED)
def profiles_are_known(cluster: Cluster) -> Iterator[Problem]:
    for pool in _mig_pools(cluster):
        if pool.gpu.layout is None:
            message = f"the MIG profiles of the {pool.gpu_id} are unknown, so this is not checked"
            yield Problem((*pool.path, "mig"), message)


@checks_model(UNKNOWN_PROFILE, on=SCHEDULED)
def profiles_exist(cluster: Cluster) -> Iterator[Problem]:
    for pool, layout, path, counts in _layouts(cluster):
        names = [profile.name for profile in layout.profiles]
        for name in counts:
            if name not in names:
                fix = f'Did you mean "{_likest(name, names)}"? It has {listing(names, 16)}.'
                yield Problem((*path, name), f"the {pool.gpu_id} has no MIG profile {name}", fix)


def _likest(wanted: str, names: list[str]) -> str:
    """First by compute slices, which mean the same on every card."""

    def distance(name: str) -> tuple[int, bool, int]:
        return (
            abs(int(name[0]) - int(wanted[0])),
            name.partition("gb")[2] != wanted.partition("gb")[2],
            abs(profile_memory_gb(name) - profile_memory_gb(wanted)),
        )

    return min(names, key=distance)


@checks_model(DOES_NOT_FIT, on=SCHEDULED)
def layouts_fit(cluster: Cluster) -> Iterator[Problem]:
    for pool, layout, path, counts in _layouts(cluster):
        if all(map(layout.profile, counts)) and arrange(layout, counts) is None:
            message = f"{spell(counts)} does not fit on one {pool.gpu_id}: {_why(layout, counts)}"
            fix = f"The nearest layout that fits is {spell(nearest_fit(layout, counts))}."
            yield Problem(path, message, f"{fix} Counts are for each GPU.")


def _why(layout: MigLayout, counts: dict[str, int]) -> str:
    wanted = [(profile, counts.get(profile.name, 0)) for profile in layout.profiles]
    if sum(number for name, number in counts.items() if takes_media_engines(name)) > 1:
        return "only one instance can have the media engines"
    for profile, number in wanted:
        if number > profile.max_instances:
            return f"it holds at most {profile.max_instances} of {profile.name}"
    for what, has, needs in (
        ("compute", layout.compute_slices, sum(p.compute_slices * n for p, n in wanted)),
        ("memory", layout.memory_slices, sum(p.memory_slices * n for p, n in wanted)),
    ):
        if needs > has:
            return f"that takes {needs} {what} slices of {has}"
    return "the slices add up, but the places where these profiles may lie overlap"


@checks_model(NO_INSTANCES, on=SCHEDULED)
def layouts_have_instances(cluster: Cluster) -> Iterator[Problem]:
    for pool in _mig_pools(cluster):
        for index, group in enumerate(pool.spec.mig):
            if not any(group.profiles.values()):
                path = (*pool.path, "mig", index, "profiles")
                yield Problem(path, f"this layout of pool {pool.name} has no instance")


@checks_model(NO_SUCH_DEVICE, on=SCHEDULED)
def devices_exist(cluster: Cluster) -> Iterator[Problem]:
    for pool in _mig_pools(cluster):
        gpus = len(pool.layouts)
        for path, devices in _devices(pool):
            if beyond := [index for index in devices if index >= gpus]:
                message = f"a node with {count(gpus, 'GPU')} has no index {listing(beyond)}"
                yield Problem(path, message, f"Use indexes from 0 to {gpus - 1}.")


@checks_model(DEVICE_TWICE, on=SCHEDULED)
def devices_have_one_layout(cluster: Cluster) -> Iterator[Problem]:
    for pool in _mig_pools(cluster):
        seen: set[int] = set()
        for path, devices in _devices(pool):
            if twice := sorted(seen.intersection(devices)):
                message = f"GPU {listing(twice)} of pool {pool.name} has a layout already"
                yield Problem(path, message)
            seen.update(devices)


@checks_model(NOT_UNIFORM)
def single_is_uniform(cluster: Cluster) -> Iterator[Problem]:
    for pool in _mig_pools(cluster):
        if pool.mig_strategy == "single" and len(pool.offers) > 1:
            found = f"has {listing(offer.key for offer in pool.offers)}"
            if whole := [index for index, layout in enumerate(pool.layouts) if not layout]:
                found = f"leaves GPU {listing(whole)} whole"
            message = f"the single strategy needs one profile on every GPU, but {pool.name} {found}"
            yield Problem((*pool.path, "migStrategy"), message)


@checks_model(NO_EFFECT)
def mig_keys_have_an_effect(cluster: Cluster) -> Iterator[Problem]:
    rebooting = next((p.name for p in cluster.pools.values() if p.spec.mig_reboot), None)
    for pool in cluster.pools.values():
        reboot = (*pool.path, "migReboot")
        if not pool.spec.mig:
            yield from no_effect(cluster, (*pool.path, "migStrategy"), "without `mig`")
            if pool.spec.mig_reboot and is_written_here(cluster, reboot):
                fix = "Remove it. While the pool's nodes are leaving MIG, `ignore` this instead."
                yield Problem(reboot, f"{dotted(reboot)} does nothing without `mig`", fix)
        elif rebooting and not pool.spec.mig_reboot:
            why = f"while pool {rebooting} turns it on cluster-wide"
            yield from no_effect(cluster, reboot, why)
