"""Reads a rendered Slurm tree back: its settings, partitions and nodes."""

from typing import NamedTuple

import yaml

from gpufleet.extension.planning.changes import Snapshot
from gpufleet.platforms.host_files import Unreadable, lines
from gpufleet.platforms.slurm import paths
from gpufleet.spec.ranges import RangeError, expand

_NODE_KEYS = {"NodeName", "CPUs", "RealMemory", "Gres"}
_PARTITION_KEYS = {"PartitionName", "Nodes", "DefMemPerCPU", "AllowGroups"}


class Node(NamedTuple):
    partition: str
    cpus: str
    memory: str
    gres: str
    # Its lines of gres.conf and of mps-nodes, without its name.
    devices: tuple[str, ...]
    mps_limit: str
    # Its mig-parted config, and the GPUs that this puts in MIG mode.
    mig: str
    mig_mode: str


class Config(NamedTuple):
    settings: dict[str, str]
    partitions: dict[str, dict[str, str]]
    nodes: dict[str, Node]
    drained: list[str]


def _records(snapshot: Snapshot, path: str) -> list[dict[str, str]]:
    rows = [[word.split("=", 1) for word in line.split()] for line in lines(snapshot, path)]
    if any(len(pair) != 2 for row in rows for pair in row):
        raise Unreadable(path)
    return [dict(row) for row in rows]


def _names(record: dict[str, str], key: str, path: str) -> list[str]:
    try:
        return expand(record[key])
    except (KeyError, RangeError):
        raise Unreadable(path) from None


def _mig(snapshot: Snapshot) -> dict[str, tuple[str, str]]:
    """For each pool, its config and the GPUs in MIG mode, both as text to compare."""
    if paths.MIG_CONFIG not in snapshot.files:
        return {}
    found = {}
    try:
        configs = yaml.safe_load(snapshot.files[paths.MIG_CONFIG])["mig-configs"]
        for pool, entries in configs.items():
            cut = [entry["devices"] for entry in entries if entry["mig-enabled"]]
            is_all = len(cut) == len(entries) > 0
            mode = "all" if is_all else ",".join(map(str, sorted(i for d in cut for i in d)))
            found[pool] = (str(entries), mode)
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, RecursionError):
        raise Unreadable(paths.MIG_CONFIG) from None
    return found


def read_config(snapshot: Snapshot) -> Config:
    settings: dict[str, str] = {}
    partitions: dict[str, dict[str, str]] = {}
    defined: dict[str, dict[str, str]] = {}
    drained: list[str] = []
    for record in _records(snapshot, paths.SETTINGS) + _records(snapshot, paths.CGROUP):
        settings |= record
    for record in _records(snapshot, paths.NODES):
        if "PartitionName" in record and record.keys() <= _PARTITION_KEYS:
            partitions[record["PartitionName"]] = record
        elif record.keys() == _NODE_KEYS:
            defined |= dict.fromkeys(_names(record, "NodeName", paths.NODES), record)
        elif record.keys() == {"DownNodes", "State", "Reason"} and record["State"] == "DRAIN":
            drained += _names(record, "DownNodes", paths.NODES)
        elif record.keys() == {"GresTypes"}:
            settings |= record
        else:
            raise Unreadable(paths.NODES)
    pools = {n: name for name, p in partitions.items() for n in _names(p, "Nodes", paths.NODES)}
    devices: dict[str, list[str]] = {}
    for record in _records(snapshot, paths.GRES):
        line = " ".join(f"{key}={value}" for key, value in record.items() if key != "NodeName")
        for name in _names(record, "NodeName", paths.GRES):
            devices.setdefault(name, []).append(line)
    limits = dict(line.partition(" ")[::2] for line in lines(snapshot, paths.MPS_NODES))
    for path, names in ((paths.GRES, devices), (paths.MPS_NODES, limits)):
        if not names.keys() <= defined.keys():
            raise Unreadable(path)
    mig = _mig(snapshot)
    nodes = {}
    for name, record in defined.items():
        pool, sizes = pools.get(name, ""), (record["CPUs"], record["RealMemory"], record["Gres"])
        own = tuple(devices.get(name, ())), limits.get(name, "")
        nodes[name] = Node(pool, *sizes, *own, *mig.get(pool, ("", "")))
    return Config(settings, partitions, nodes, drained)
