"""From the results of the tests to a verdict on each node."""

from collections.abc import Iterator
from statistics import median

from gpufleet.extension.rules import Outcome
from gpufleet.extension.verifying import STATUSES, Verdict
from gpufleet.features.burn_in.fields import BurnInFields
from gpufleet.features.burn_in.pairs import nodes_of, run_through
from gpufleet.features.burn_in.results import Result, results
from gpufleet.model.cluster import Workload
from gpufleet.tools.kubectl import Kubectl

# The part of its peers' median below which a test is in doubt, whatever the mark.
_LIKE_ITS_PEERS = 0.8
_AGAIN = "Change `run` to repeat the test."
_FIXES = {
    "tcp": "Check its VFs and its NIC driver with `gpufleet drift`.",
    "no-gpudirect": (
        "Check that it has the open kernel module or `peermem`, and that PCIe ACS is off."
    ),
    "not-synced": "Commit and sync the rendered tree.",
    "waiting": "Free all of the node's GPUs, and check it with `gpufleet drift`.",
    "running": "Wait, and run this again.",
    "no-log": _AGAIN,
    "log-incomplete": _AGAIN,
}
_REPAIR = "Put it in `maintenance`, and have its GPUs, NVLink and slots checked."
_REPAIR_LINK = "Put it in `maintenance`, and have its ports and cables checked."


def verdicts(outcome: Outcome, kubectl: Kubectl) -> Iterator[Verdict]:
    for workload in outcome.cluster.workloads_of(BurnInFields):
        objects = outcome.built.of_workload(workload.name).objects
        tests = [obj for obj in objects if obj["kind"] in ("Job", "MPIJob")]
        yield from judge(workload, results(workload, tests, kubectl))


def _against_peers(found: list[Result]) -> Iterator[Result]:
    for size in (1, 2):
        alike = [each for each in found if len(each.nodes) == size]
        figures = [each.bandwidth for each in alike if each.bandwidth and each.status == "passed"]
        usual = median(figures) if len(figures) > 2 else 0
        for each in alike:
            if each.status == "passed" and (each.bandwidth or 0) < _LIKE_ITS_PEERS * usual:
                detail = f"{each.bandwidth or 0:.0f} GB/s is far below the usual {usual:.0f}"
                each = each._replace(status="in-doubt", cause="slow", detail=detail)
            yield each


def judge(workload: Workload, found: list[Result]) -> Iterator[Verdict]:
    found = list(_against_peers(found))
    by_node: dict[str, list[Result]] = {node: [] for node in nodes_of(workload)}
    for result in found:
        for node in filter(by_node.__contains__, result.nodes):
            by_node[node].append(result)
    in_pairs = {n for r in found if r.status == "passed" and len(r.nodes) > 1 for n in r.nodes}
    broken = {r.nodes[0] for r in found if r.status == "failed" and len(r.nodes) == 1}
    sound = [
        n for n, own in by_node.items() if n in in_pairs and all(r.status == "passed" for r in own)
    ]
    for node, own in by_node.items():
        figures = {"node" if len(r.nodes) == 1 else "pair": r.bandwidth for r in own if r.bandwidth}
        verdict = Verdict(workload.name, node, "passed", "", "", "", figures)
        said = [
            verdict._replace(
                status="not-tested", cause="no-test", detail="the tree has no test of it"
            )
        ] * (not own)
        for result in (each for each in own if each.status != "passed"):
            told = verdict._replace(status=result.status, cause=result.cause, detail=result.detail)
            if len(result.nodes) == 1:
                said.append(told._replace(fix=_FIXES.get(result.cause, _REPAIR)))
            elif blamed := _in_a_pair(told, result, in_pairs, broken, sound):
                said.append(blamed)
        yield min(said, key=lambda each: STATUSES.index(each.status), default=verdict)


def _in_a_pair(
    told: Verdict, result: Result, cleared: set[str], broken: set[str], sound: list[str]
) -> Verdict | None:
    """What a pair that did not pass says of one of its nodes. `cleared` passed in another pair."""
    node = told.node
    (partner,) = set(result.nodes) - {node}
    told = told._replace(detail=f"with {partner}, {result.detail}")
    if node in result.culprits:
        return told._replace(detail=result.detail, fix=_FIXES[result.cause])
    if node in cleared:
        return None
    if result.status != "failed" and result.cause != "slow":
        return told._replace(fix=_FIXES[result.cause])
    if partner in result.culprits or partner in broken:
        detail = f"its partner {partner} is at fault, so its own rails are not proven"
        return told._replace(status="in-doubt", cause="partner", detail=detail, fix=_AGAIN)
    if partner in cleared:
        detail = f"{told.detail}, and {partner} passed with another node"
        return told._replace(detail=detail, fix=_FIXES.get(result.cause, _REPAIR_LINK))
    return told._replace(status="in-doubt", fix=_run_that_tells(result.nodes, sound))


def _run_that_tells(pair: tuple[str, ...], sound: list[str]) -> str:
    if not sound:
        return "No pair passed, so suspect what they share: a switch, a setting or the mark."
    nodes = [*pair, sound[0]]
    keys = f'`nodes: [{", ".join(nodes)}]` and `run: "{run_through(nodes, sound[0])}"`'
    return f"Set {keys}, which pairs each of the two with a node that passed."
