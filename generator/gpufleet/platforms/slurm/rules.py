"""What Slurm cannot honour, or would read as something else."""

import re
from collections.abc import Iterator

from gpufleet.extension.inheritance import no_effect
from gpufleet.extension.rules import Problem, checks_model, error, warning
from gpufleet.extension.shared_rules import NO_EFFECT
from gpufleet.findings import KeyPath, listing
from gpufleet.kube.quantities import GIB, MIB, amount
from gpufleet.model.cards import ACCOUNT_FORM, is_account
from gpufleet.model.cluster import Cluster, Pool, Workload, version_tuple
from gpufleet.model.gres import shared_mib
from gpufleet.spec.validation import dotted, odd_character, shown

SLURM = ("slurm",)
_MOST_CPUS = 65533
_DEFAULT_ARRAY_SIZE = 1001
_READ_ONLY = ("BASHOPTS", "BASH_VERSINFO", "EUID", "PPID", "SHELLOPTS", "UID")
_READ_CONFIG = "SchedMD/slurm src/common/read_config.c"

VERSION = error(
    "slurm-version-not-supported",
    reason="The files use `all_sharing` and shards, which came with Slurm 22.05.",
    fix='Give the release that `sinfo --version` prints, such as "24.05".',
    source="SchedMD/slurm doc/man/man5/gres.conf.5",
    ignorable=False,
)
RESERVED_NAME = error(
    "slurm-reserved-name",
    reason="Slurm reads DEFAULT as defaults for later lines, and ALL as every node or group.",
    fix="Use another name.",
    source=_READ_CONFIG,
    ignorable=False,
)
GROUP_NAME = error(
    "slurm-group-invalid",
    reason="A tenant's groups become `AllowGroups`, where a space, comma or # would end the name.",
    fix=f"Use a Unix group's name: {ACCOUNT_FORM}.",
    source="SchedMD/slurm src/common/parse_config.c",
    ignorable=False,
)
NO_GROUPS = error(
    "slurm-tenant-without-groups",
    reason="Slurm knows a tenant only by its Unix groups.",
    fix="Add `groups`, or remove the tenant.",
    source="SchedMD/slurm doc/man/man5/slurm.conf.5",
)
CLOSED_PARTITION = warning(
    "slurm-partition-closed",
    reason="Where there are tenants, a partition that none of them may use is left to root.",
    fix="Add the pool to a tenant's `pools`.",
    source="SchedMD/slurm doc/man/man5/slurm.conf.5",
)
AMOUNT = error(
    "slurm-invalid-amount",
    reason="Slurm counts whole CPUs, and memory in MiB.",
    fix="Use a whole number of CPUs, and at least 1Mi of memory for each.",
    source=_READ_CONFIG,
    ignorable=False,
)
NOMINAL_MEMORY = warning(
    "slurm-memory-nominal",
    reason="The firmware and the kernel keep some of the modules' memory. Slurm drains a node that "
    "reports less than its RealMemory.",
    fix="Use at most the RealMemory that `slurmd -C` prints on a node, in Mi.",
    source="SchedMD/slurm src/slurmctld/node_mgr.c",
)
MPS_WITH_SHARDS = error(
    "slurm-mps-with-shards",
    reason="With both in `GresTypes`, one plugin erases the GPU variables of the other's jobs, "
    "even on different nodes.",
    fix="Use the same `sharing.mode` in every pool of this cluster.",
    source="SchedMD/slurm src/interfaces/gres.c",
    ignorable=False,
)
SHARED_MIG = error(
    "slurm-shared-mig",
    reason="A share has no profile, and the MPS hooks run one daemon for a whole GPU.",
    fix="Remove `sharing` or `mig`, or use `time-slicing` with one profile on every GPU.",
    source="SchedMD/slurm src/plugins/gres/common/gres_c_s.c",
    ignorable=False,
)
MIG_IN_CLOUD = error(
    "slurm-mig-on-cyclecloud",
    reason="Slurm finds MIG instances with `AutoDetect`, which cloud nodes cannot use.",
    fix="Divide these GPUs with `sharing` instead.",
    source="SchedMD/slurm doc/man/man5/gres.conf.5",
    ignorable=False,
)
MIG_NAME = warning(
    "slurm-mig-name-may-differ",
    reason="A node is invalid unless each profile is part of Slurm's name for an instance.",
    fix="Compare the profiles with the types that `slurmd -G` prints on a node that is cut.",
    source="SchedMD/slurm src/plugins/gpu/nvml/gpu_nvml.c",
)
SEVERAL_SHARES = error(
    "slurm-several-shares",
    reason="Slurm takes all of a job's shares from one GPU, so it would never get several GPUs.",
    fix="Remove `gpus`. For larger shares lower the pool's `replicas`, or use a pool without "
    "`sharing`.",
    source="SchedMD/slurm doc/html/gres.shtml",
    ignorable=False,
)
SHARE_HEADROOM = error(
    "slurm-share-too-small",
    reason="An MPS job's memory limit is its part of the card, less a sixteenth for headroom.",
    fix="Lower `gpuMemory` or the pool's `replicas`.",
    source="gpufleet's task prolog",
)
SCRIPT = error(
    "slurm-job-not-expressible",
    reason="A job becomes a Bash script for sbatch, and some things cannot stand in one.",
    fix="Correct the value.",
    source="SchedMD/slurm src/sbatch/sbatch.c",
    ignorable=False,
)
LARGE_ARRAY = error(
    "slurm-array-too-large",
    reason=f"sbatch refuses an array above `MaxArraySize`, which is {_DEFAULT_ARRAY_SIZE} unless "
    "slurm.conf raises it.",
    fix="Lower `replicas`, or raise MaxArraySize and ignore this rule.",
    source="SchedMD/slurm src/common/read_config.h",
)

ONE_CPU = warning(
    "slurm-job-has-one-cpu",
    reason="A `job` without `cpus` gets one CPU and that CPU's part of the memory, however many "
    "GPUs it takes. They then wait for their data.",
    fix="Set `cpus`.",
    source="SchedMD/slurm doc/man/man1/sbatch.1",
)


@checks_model(VERSION, SLURM)
def _version(cluster: Cluster) -> Iterator[Problem]:
    version = cluster.spec.version
    release = version_tuple(version)
    if release < (22, 5):
        yield Problem(("version",), f"gpufleet needs Slurm 22.05 or newer, not {version}")
    elif release[1] not in (5, 11) and release != (23, 2):
        yield Problem(("version",), f"Slurm has no release {version}")


def _groups(cluster: Cluster) -> Iterator[tuple[KeyPath, str]]:
    for tenant in cluster.tenants.values():
        for index, group in enumerate(tenant.spec.groups):
            yield (*tenant.path, "groups", index), group


@checks_model(RESERVED_NAME, SLURM)
def _reserved_names(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        if pool.name == "default":
            yield Problem(pool.path, "a Slurm partition cannot be called default")
        for node in pool.nodes:
            if node.lower() in ("default", "all"):
                yield Problem((*pool.path, "nodes"), f"a Slurm node cannot be called {node}")
    for path, group in _groups(cluster):
        if group.lower() == "all":
            fix = "Name a Unix group. To let everyone in, leave `tenants` out."
            yield Problem(path, f"Slurm takes the group {group} for every user", fix)


@checks_model(GROUP_NAME, SLURM)
def _group_names(cluster: Cluster) -> Iterator[Problem]:
    for path, group in _groups(cluster):
        if not is_account(group):
            yield Problem(path, f"{shown(group)} is not a group's name{odd_character(group)}")


@checks_model(NO_GROUPS, SLURM)
def _tenants_have_groups(cluster: Cluster) -> Iterator[Problem]:
    for tenant in cluster.tenants.values():
        if not tenant.spec.groups:
            yield Problem(tenant.path, f"tenant {tenant.name} has no groups, so it lets nobody in")


@checks_model(CLOSED_PARTITION, SLURM)
def _closed_partitions(cluster: Cluster) -> Iterator[Problem]:
    used = {name for tenant in cluster.tenants.values() for name in tenant.pools}
    for pool in cluster.pools.values():
        if cluster.complete and cluster.tenants and pool.name not in used:
            yield Problem(pool.path, f"no tenant may use pool {pool.name}, so only root can")


@checks_model(AMOUNT, SLURM)
def _amounts(cluster: Cluster) -> Iterator[Problem]:
    parts: list[Pool | Workload] = [*cluster.pools.values(), *cluster.workloads.values()]
    for part in parts:
        path, cpus = (*part.path, "cpus"), amount(part.spec.cpus) or 1
        if (amount(part.spec.cpus, 1000) or 0) % 1000:
            message = f"Slurm cannot count {part.spec.cpus} CPUs"
            yield Problem(path, message, f"Use a whole number, such as {cpus}.")
        elif cpus > _MOST_CPUS:
            yield Problem(path, f"Slurm counts at most {_MOST_CPUS} CPUs on a node, not {cpus}")
        elif isinstance(part, Pool) and (amount(part.spec.memory) or 0) < cpus * MIB:
            message = f"{part.spec.memory} is less than 1Mi for each of {cpus} CPUs"
            fix = "Use the RealMemory of `slurmd -C`, in Mi."
            yield Problem((*part.path, "memory"), message, fix)


@checks_model(NOMINAL_MEMORY, SLURM)
def _memory_is_what_the_os_reports(cluster: Cluster) -> Iterator[Problem]:
    # On CycleCloud the nodes' lines come from `azslurm scale`.
    for pool in () if cluster.spec.cyclecloud else cluster.pools.values():
        size = amount(pool.spec.memory) or 0
        # Like modules hold a power of two in all, or three or nine times one.
        is_written = cluster.source.has(*pool.path, "memory")
        if is_written and size >= 8 * GIB and size // (size & -size) in (1, 3, 9):
            message = (
                f"{pool.spec.memory} looks like the size of the modules, and a node reports less"
            )
            yield Problem((*pool.path, "memory"), message)


@checks_model(MPS_WITH_SHARDS, SLURM)
def _one_kind_of_sharing(cluster: Cluster) -> Iterator[Problem]:
    modes = {name: p.sharing.mode for name, p in cluster.spec.pools.items() if p.sharing}
    first, first_mode = next(iter(modes.items()), ("", ""))
    for pool, mode in modes.items():
        if mode != first_mode:
            message = f"pool {pool} uses {mode} and pool {first} {first_mode}; Slurm cannot do both"
            yield Problem(("pools", pool, "sharing", "mode"), message)


@checks_model(SHARED_MIG, SLURM)
def _shared_mig(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        path = (*pool.path, "sharing")
        if pool.has_mig and pool.uses_mps:
            yield Problem(path, f"pool {pool.name} cannot share MIG instances with MPS")
        elif pool.spec.sharing and len(pool.offers) > 1:
            kinds = listing(offer.key for offer in pool.offers)
            yield Problem(path, f"a job on pool {pool.name} could get a shard of any of {kinds}")


@checks_model(MIG_IN_CLOUD, SLURM)
def _mig_in_cloud(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        if pool.has_mig and cluster.spec.cyclecloud:
            yield Problem((*pool.path, "mig"), f"pool {pool.name} cannot have MIG on CycleCloud")


@checks_model(MIG_NAME, SLURM)
def _mig_names(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        path = (*pool.path, "mig")
        variants = [offer.key for offer in pool.offers if re.search("[+-]", offer.key)]
        if pool.has_mig and version_tuple(cluster.spec.version) == (22, 5):
            message = "Slurm 22.05 rounds an instance's memory, and so can call 3g.40gb 3g.39gb"
            yield Problem(path, message, "Use Slurm 23.02.7 or newer.")
        elif variants:
            yield Problem(path, f"the driver may name {listing(variants)} without the suffix")


@checks_model(SEVERAL_SHARES, SLURM)
def _several_shares(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        if workload.offer.sharing and workload.spec.gpus > 1:
            message = (
                f"workload {workload.name} asks for {workload.spec.gpus} shares of pool "
                f"{workload.pool.name}, which are not {workload.spec.gpus} GPUs"
            )
            yield Problem((*workload.path, "gpus"), message)


@checks_model(SHARE_HEADROOM, SLURM)
def _share_headroom(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        offer, needed = workload.offer, amount(workload.spec.gpu_memory) or 0
        limit = shared_mib(offer) // offer.replicas
        # Above the nominal share, the rule of every platform reports it.
        if offer.sharing == "mps" and limit * MIB < needed <= offer.memory // offer.replicas:
            message = (
                f"workload {workload.name} needs {workload.spec.gpu_memory}, but an MPS share "
                f"of pool {workload.pool.name} is limited to {limit}Mi"
            )
            yield Problem((*workload.path, "gpuMemory"), message)


@checks_model(SCRIPT, SLURM)
def _scripts(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        if not workload.spec.command or not workload.spec.command[0]:
            fix = "Give the program and its arguments, such as [python, train.py]."
            message = f"workload {workload.name} names no program"
            yield Problem((*workload.path, "command"), message, fix)
        if not workload.pods:
            fix = "Use 1 or more. A job runs only when someone submits it."
            yield Problem((*workload.path, "replicas"), "a Slurm array cannot have 0 jobs", fix)
        yield from _words(workload)
        yield from _setup(workload)


def _words(workload: Workload) -> Iterator[Problem]:
    spec = workload.spec
    words: dict[KeyPath, object] = {("env", name): value for name, value in spec.env.items()}
    for key, texts in (("command", spec.command), ("args", spec.args)):
        words |= {(key, index): text for index, text in enumerate(texts)}
    for tail, word in words.items():
        path = (*workload.path, *tail)
        if isinstance(word, str) and "\0" in word:
            yield Problem(path, f"{dotted(path)} holds a NUL character", "Remove it.")
        elif tail[0] == "env" and tail[1] in _READ_ONLY:
            yield Problem(path, f"Bash does not let a script set {tail[1]}", "Use another name.")


def _setup(workload: Workload) -> Iterator[Problem]:
    for index, lines in enumerate(workload.spec.setup):
        path = (*workload.path, "setup", index)
        if control := re.search(r"[\x00-\x08\x0b-\x1f\x7f]", lines):
            message = f"{dotted(path)} is not text{odd_character(control[0])}"
            yield Problem(path, message, "Remove it.")
        elif re.search(r"^\s*#SBATCH", lines, re.MULTILINE):
            fix = "Pass the option when you submit the job: sbatch --account=... <script>."
            yield Problem(path, "sbatch ignores an #SBATCH line in `setup`", fix)


@checks_model(LARGE_ARRAY, SLURM)
def _array_size(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        if (jobs := workload.pods) > _DEFAULT_ARRAY_SIZE and not workload.type.is_distributed:
            message = f"an array of {jobs} jobs is above Slurm's default of {_DEFAULT_ARRAY_SIZE}"
            yield Problem((*workload.path, "replicas"), message)


@checks_model(NO_EFFECT, SLURM)
def _maintenance_has_a_file(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values() if cluster.spec.cyclecloud else ():
        why = "on CycleCloud, which writes the nodes' lines and replaces a sick node"
        yield from no_effect(cluster, (*pool.path, "maintenance"), why, ("cyclecloud",))


@checks_model(ONE_CPU, SLURM)
def _gpus_come_with_cpus(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        spec, pool = workload.spec, workload.pool
        is_sized = spec.cpus or workload.type.is_distributed or workload.offer.sharing
        if 1 < spec.gpus <= workload.offer.devices and not is_sized:
            units = sum(offer.devices for offer in pool.offers)
            part = max((amount(pool.spec.cpus) or 0) * spec.gpus // units, 1)
            fix = f"Set `cpus: {part}`, which is those GPUs' part of a node."
            message = f"{workload.name} takes {spec.gpus} GPUs, and only one CPU"
            yield Problem((*workload.path, "gpus"), message, fix)
