"""What a change to a Slurm or workstation tree needs on the machines. Nothing syncs these trees."""

from msgspec.structs import replace

from gpufleet.extension.planning.changes import Change, Snapshot
from gpufleet.platforms.host_files import FileDiff, Unreadable
from gpufleet.platforms.slurm import impacts as slurm
from gpufleet.platforms.workstation import impacts as workstation


def host_changes(before: Snapshot, after: Snapshot) -> list[Change]:
    """For sides of one platform. Nothing happens until a person installs the files."""
    found = _changes(before, after)
    return [each if each.impact == "unknown" else replace(each, pace="manual") for each in found]


def _changes(before: Snapshot, after: Snapshot) -> list[Change]:
    platform = after.about.get("platform") or before.about.get("platform")
    module = slurm if platform == "slurm" else workstation
    diff = FileDiff(before, after)
    try:
        diff.nodes = list(dict.fromkeys(n for side in diff.both(module.node_names) for n in side))
        if before.exists and after.exists:
            module.compare(diff)
            return diff.changes()
    except Unreadable as error:
        reason = "It is not in the form that gpufleet writes: read the diff of the whole folder."
        known = diff.nodes or module.node_names(after)
        return [Change(f"{error} cannot be compared", "unknown", tuple(known), reason=reason)]
    summary, impact, reason = module.NEW if after.exists else module.GONE
    return [Change(summary, impact, tuple(diff.nodes), reason=reason)]
