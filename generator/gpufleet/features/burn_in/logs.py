"""What the log of an all-reduce says (NVIDIA/nccl-tests src/util.cu; NVIDIA/nccl src/)."""

import re
from statistics import mean
from typing import NamedTuple

from gpufleet.features.burn_in.build import WORKER_LINE

_NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,9})?(?:e[-+][0-9]{1,2})?"
# The time, the algorithm's and the bus's bandwidth, and the wrong values.
_HALF = rf" +{_NUMBER} +{_NUMBER} +({_NUMBER}) +({_NUMBER})"
_ROW = re.compile(
    rf"^ *([0-9]{{1,15}}) +([0-9]{{1,15}}) +\w+ +\w+ +-?[0-9]+{_HALF}{_HALF} *$", re.M
)
_RANK = re.compile(r"^# +Rank +([0-9]{1,6}) ", re.M)
_WRONG = re.compile(r"^# Out of bounds values : ([0-9]{1,15}) (?:OK|FAILED) *$", re.M)
_AVERAGE = re.compile(rf"^# Avg bus bandwidth +: ({_NUMBER}) *(?:OK|FAILED)? *$", re.M)
_WORKER = re.compile(rf"^{WORKER_LINE} ([-\w]+)\S* is on (\S+)$", re.M)
_INFO = re.compile(r"^([-\w]+)[-\w.]*:[0-9]+:[0-9]+ \[[0-9]+\] NCCL INFO (.*)", re.M)
_TCP = re.compile(r"Using network Socket|via NET/Socket/|NET/IB : No device found")
_FAILURE = re.compile(r"^(?:([-\w]+)[-\w.]*: )?(Test (?:NCCL|CUDA) failure.*)", re.M)


class Log(NamedTuple):
    # At the largest size. None unless the log is whole.
    bandwidth: float | None
    wrong_values: int
    # The first error of CUDA's or NCCL's.
    failure: str | None
    # The nodes without RDMA, and those without GPUDirect. An empty name is one that is not known.
    over_tcp: set[str]
    through_host: set[str]
    # Whether any line tells how the data travelled between nodes.
    names_transport: bool


def _bandwidth(log: str, ranks: int) -> float | None:
    """Only if the ranks, the rows and the footer are all there once, and agree."""
    rows, averages = _ROW.findall(log), _AVERAGE.findall(log)
    has_ranks = sorted(map(int, _RANK.findall(log))) == list(range(ranks))
    if not (has_ranks and rows and len(averages) == len(_WRONG.findall(log)) == 1):
        return None
    average = mean(float(row[index]) for row in rows for index in (2, 4))
    # A row is of floats, so a size that another line has torn does not match its count.
    is_whole = len({row[0] for row in rows if int(row[0]) == 4 * int(row[1])}) == len(rows)
    if not is_whole or abs(average - float(averages[0])) > 0.01 + average / 1000:
        return None
    largest = max(rows, key=lambda row: int(row[0]))
    return (float(largest[2]) + float(largest[4])) / 2


def read_log(log: str, ranks: int) -> Log:
    nodes, tcp, direct, over_net = dict(_WORKER.findall(log)), set(), set(), set()
    lines = _INFO.findall(log)
    # A plugin's own transport may follow NCCL's search for InfiniBand.
    other = {host for host, line in lines if re.search("Using network (?!Socket)", line)}
    for host, line in lines:
        if _TCP.search(line) and host not in other:
            tcp.add(host)
        elif " via NET/" in line:
            over_net.add(host)
            direct |= {host} if "/GDRDMA" in line else set()
    wrong = [*(row[index] for row in _ROW.findall(log) for index in (3, 5)), *_WRONG.findall(log)]
    failure = _FAILURE.search(log)
    return Log(
        bandwidth=_bandwidth(log, ranks),
        wrong_values=int(max(map(float, wrong), default=0)),
        failure=failure[2][:200] if failure else None,
        over_tcp={nodes.get(host, "") for host in tcp},
        through_host={nodes.get(host, "") for host in over_net - direct},
        names_transport=bool(tcp or over_net),
    )
