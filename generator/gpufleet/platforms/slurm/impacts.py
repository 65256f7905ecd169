"""A Slurm tree's changes. A reconfigure counts as `none`: running jobs go on.

What needs which step is from SchedMD/slurm doc/man/man1/scontrol.1 (reconfigure),
doc/man/man5/gres.conf.5 (File) and doc/html/faq.shtml (adding and removing nodes).
"""

import hashlib
from contextlib import suppress

from gpufleet.extension.planning.changes import Impact, Snapshot
from gpufleet.model.cluster import version_tuple
from gpufleet.platforms.host_files import FileDiff, by_transition, named
from gpufleet.platforms.slurm import paths
from gpufleet.platforms.slurm.partitions import hostlist
from gpufleet.platforms.slurm.reading import Config, Node, read_config

_RECONFIGURE = "run scontrol reconfigure"
_RESTART = "restart slurmctld and every slurmd"
_JOBS_GO_ON = "Running jobs go on."
_SEE_README = "The folder's README has the steps."
_STAYS = "Nothing changes on the machines until someone takes them out of slurm.conf."
NEW: tuple[str, Impact, str] = (f"new: install the files, and {_RESTART}", "restart", _SEE_README)
GONE: tuple[str, Impact, str] = ("the installed files stay", "none", _STAYS)
_HOOK_KEYS = {"Prolog", "Epilog", "TaskProlog", "PrologFlags"}
_RESTART_KEYS = {"GresTypes", "ConstrainDevices"}
_NODE_FILES = (paths.NODES, paths.GRES, paths.MPS_NODES, paths.MIG_CONFIG)
_POOLS = f"{paths.PROJECT_FILES}/pools"
_PATCHER = f"{paths.PROJECT_FILES}/patch"
# The checksum of the first release's, whose difference from today's is known.
_RELEASED_PATCHER = "9b23abff51422d7a78bcb14d7c4e30da72e883d41bc4bc03f0146be91e8649a2"
_PROJECT_INI = f"{paths.PROJECT}/project.ini"


def node_names(snapshot: Snapshot) -> list[str]:
    return list(read_config(snapshot).nodes)


def compare(diff: FileDiff) -> None:
    before, after = diff.both(read_config)
    _compare_settings(diff, before, after)
    _compare_partitions(diff, before, after)
    _compare_maintenance(diff, before, after)
    for (old, new), nodes in by_transition(before.nodes, after.nodes).items():
        if old and new:
            _compare_gpus(diff, old, new, nodes)
            _compare_sizes(diff, old, new, nodes)
        else:
            _compare_membership(diff, new, nodes)
    # Read in full above, so whatever else differs in them is only their order.
    if diff.differing(*_NODE_FILES) and before == after:
        diff.add(f"lines change their order; {_RECONFIGURE}", "none", (), "", *_NODE_FILES)
    diff.settle(*_NODE_FILES)
    helpers = (paths.PROLOG, paths.EPILOG, paths.TASK_PROLOG, paths.MIG_DROP_IN)
    if before != after:
        diff.settle(*filter(diff.comes_or_goes, helpers))
    _compare_project(diff)
    for path in diff.open_below("jobs/"):
        name = path.removeprefix("jobs/").removesuffix(".sbatch")
        verb = "changes" if path in diff.before.files else "is new"
        verb = verb if path in diff.after.files else "is removed"
        reason = "Jobs that are queued or running keep their script; submit it to run this one."
        diff.add(f"job {name} {verb}", "none", (), reason, path)


def _is_cyclecloud(diff: FileDiff) -> bool:
    return _PROJECT_INI in diff.after.files


def _reload(diff: FileDiff, since: tuple[int, int]) -> tuple[str, Impact]:
    """The step for a change that a reconfigure covers only from some release on."""
    with suppress(ValueError):
        if version_tuple(diff.after.about.get("version")) >= since:
            return _RECONFIGURE, "none"
    return _RESTART, "restart"


def _compare_settings(diff: FileDiff, before: Config, after: Config) -> None:
    files = (paths.SETTINGS, paths.CGROUP)
    old, new = before.settings, after.settings
    keys = [key for key in {**old, **new} if old.get(key) != new.get(key)]
    if _HOOK_KEYS.intersection(keys):
        verb = "change" if "Prolog" in old else "are added"
        verb = verb if "Prolog" in new else "are removed"
        summary = f"the MPS hooks {verb}; copy the files to every node, then {_RECONFIGURE}"
        reason = "A node that lacks a hook that slurm.conf names cannot start jobs."
        diff.add(summary, "none", after.nodes, reason, paths.SETTINGS)
    for key in keys:
        what = f"{key} {old.get(key, 'unset')} to {new.get(key, 'unset')}"
        if key in _RESTART_KEYS:
            where = paths.NODES if key == "GresTypes" else paths.CGROUP
            diff.add(f"{what}; {_RESTART}", "restart", after.nodes, _JOBS_GO_ON, where)
        elif key in ("PriorityType", "PriorityWeightPartition"):
            reason = "It changes the order of waiting jobs. Running ones go on."
            diff.add(f"{what}; restart slurmctld", "restart", [], reason, paths.SETTINGS)
        elif key not in _HOOK_KEYS:
            reason = "slurm.conf(5) says what this needs; changing a plugin can lose running jobs."
            diff.add(what, "unknown", after.nodes, reason, *files)


def _compare_partitions(diff: FileDiff, before: Config, after: Config) -> None:
    def add(summary: str, impact: Impact, reason: str) -> None:
        nodes = {**before.nodes, **after.nodes} if new else before.nodes
        own = [node for node, state in nodes.items() if state.partition == name]
        diff.add(f"partition {name}{summary}", impact, own, reason, paths.NODES)

    for name in {**before.partitions, **after.partitions}:
        old, new = before.partitions.get(name), after.partitions.get(name)
        if old and new:
            groups = [side.get("AllowGroups", "everyone") for side in (old, new)]
            if groups[0] != groups[1]:
                add(f": for {groups[0]}, now for {groups[1]}; {_RECONFIGURE}", "none", _JOBS_GO_ON)
            memory = [side.get("DefMemPerCPU") for side in (old, new)]
            if memory[0] != memory[1] and not _is_cyclecloud(diff):
                words = f": default memory {memory[0]} to {memory[1]} MiB a CPU; {_RECONFIGURE}"
                add(words, "none", _JOBS_GO_ON)
        elif _is_cyclecloud(diff):
            reason = "CycleCloud owns the partition. Its shares and groups come or go."
            add(f" is {'now' if new else 'no longer'} patched; drain its nodes", "drain", reason)
        elif new:
            add(f" is new; {_RECONFIGURE}", "none", _JOBS_GO_ON)
        else:
            add(" is removed; let its queue empty first", "delete", "Its jobs are lost with it.")


def _compare_maintenance(diff: FileDiff, before: Config, after: Config) -> None:
    """The line in the file outlasts a loss of the controller's state, and does no more."""
    if nodes := [name for name in after.drained if name not in before.drained]:
        step = f"scontrol update NodeName={hostlist(nodes)} State=DRAIN Reason=maintenance"
        diff.add(
            f"{named(nodes)} into maintenance; run {step}", "none", nodes, _JOBS_GO_ON, paths.NODES
        )
    if nodes := [n for n in before.drained if n not in after.drained and n in after.nodes]:
        step = f"copy the files, then run scontrol update NodeName={hostlist(nodes)} State=RESUME"
        reason = "Slurm remembers a drain, whatever its files say."
        diff.add(f"{named(nodes)} back in service; {step}", "none", nodes, reason, paths.NODES)


def _compare_membership(diff: FileDiff, new: Node | None, nodes: list[str]) -> None:
    what = f"{named(nodes)} {'added' if new else 'removed'}"
    step, impact = _reload(diff, since=(24, 11))
    if _is_cyclecloud(diff):
        reason = "CycleCloud decides which nodes exist."
        diff.add(f"{what}, in the spec only", "none", (), reason, *_NODE_FILES)
    elif not new:
        reason = "Jobs on a removed node are killed."
        diff.add(f"{what}; drain first, then {step}", "drain", nodes, reason, *_NODE_FILES)
    else:
        reached = diff.nodes if impact == "restart" else nodes
        diff.add(f"{what}; {step}", impact, reached, _JOBS_GO_ON, *_NODE_FILES)
        if new.mig:
            _mig_mode(diff, f"{named(nodes)}: MIG is set up", nodes)


def _mig_mode(diff: FileDiff, what: str, nodes: list[str]) -> None:
    summary = f"{what}; drain, run nvidia-mig-parted apply, and reboot if it cannot reset the GPUs"
    reason = "A change of MIG mode needs a GPU reset, which on a virtual machine is a reboot."
    diff.add(summary, "reboot", nodes, reason, *_NODE_FILES)


def _compare_gpus(diff: FileDiff, old: Node, new: Node, nodes: list[str]) -> None:
    gres = f"{old.gres} to {new.gres}" if old.gres != new.gres else "its devices change"
    what = f"{named(nodes)}: {gres}"
    aborts = "Slurm aborts the jobs that hold a GPU whose records change."
    if old.mig_mode != new.mig_mode:
        _mig_mode(diff, what if new.mig else f"{what} (config all-disabled)", nodes)
    elif old.mig != new.mig:
        summary = f"{what}; drain, run nvidia-mig-parted apply, then restart slurmctld and slurmd"
        diff.add(summary, "drain", nodes, aborts, *_NODE_FILES)
    elif (old.gres, old.devices) != (new.gres, new.devices):
        summary = f"{what}; drain, then restart slurmctld and slurmd"
        diff.add(summary, "drain", nodes, aborts, *_NODE_FILES)
    elif old.mps_limit != new.mps_limit:
        mib = [side.mps_limit.partition(" ")[0] or "no" for side in (old, new)]
        summary = f"{named(nodes)}: {mib[0]} to {mib[1]} MiB for a GPU's shares; copy the files"
        diff.add(summary, "none", nodes, "Tasks that start later get the limit.", paths.MPS_NODES)


def _compare_sizes(diff: FileDiff, old: Node, new: Node, nodes: list[str]) -> None:
    def add(what: str, step: str, impact: Impact, reason: str) -> None:
        if _is_cyclecloud(diff):
            step, impact, reason = "in the spec only", "none", "CycleCloud decides this."
        diff.add(f"{named(nodes)}: {what}; {step}", impact, nodes, reason, paths.NODES)

    too_much = "Slurm drains a node that has less than this: compare `slurmd -C`."
    if old.cpus != new.cpus:
        add(f"{old.cpus} to {new.cpus} CPUs", *_reload(diff, since=(23, 11)), too_much)
    if old.memory != new.memory:
        add(f"{old.memory} to {new.memory} MiB", _RECONFIGURE, "none", too_much)
    if old.partition != new.partition:
        what = f"from partition {old.partition} to {new.partition}"
        add(what, _RECONFIGURE, "none", "Jobs that wait for these nodes must change partition.")


def _compare_project(diff: FileDiff) -> None:
    files = diff.open_below(f"{paths.PROJECT}/")
    step = "upload it, and run its script on the scheduler, which restarts slurmctld"
    if not _is_cyclecloud(diff) and _PROJECT_INI in diff.before.files:
        reason = "The scheduler goes on patching until its slurmctld drop-in is deleted."
        diff.add("the CycleCloud project is removed", "none", (), reason, *files)
    elif diff.comes_or_goes(_PROJECT_INI):
        diff.add(f"the CycleCloud project is new; {step}", "restart", diff.nodes, "", *files)
    elif diff.differing(_POOLS):
        hooks = filter(diff.comes_or_goes, files)
        summary = f"the CycleCloud project changes; {step}"
        diff.add(summary, "restart", (), _JOBS_GO_ON, _POOLS, *hooks)
    patcher = diff.before.files.get(_PATCHER, b"").replace(b"\r\n", b"\n")
    if _is_cyclecloud(diff) and hashlib.sha256(patcher).hexdigest() == _RELEASED_PATCHER:
        summary = "the CycleCloud patcher also checks the GPUs of partitions without shares"
        reason = "Where they match the spec, it writes the same files. Upload it when it suits you."
        diff.add(summary, "none", (), reason, _PATCHER)
