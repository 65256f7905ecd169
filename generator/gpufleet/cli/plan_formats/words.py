"""The wording that the text and Markdown formats share."""

from collections import Counter
from functools import lru_cache

from gpufleet.analysis.plan.model import CapacityChange, Misfit, Plan
from gpufleet.cli.console import printable_line
from gpufleet.extension.planning.changes import IMPACTS, Change
from gpufleet.extension.planning.edits import folded
from gpufleet.findings import count, listing
from gpufleet.spec.ranges import fold_by_amount


def one_line(text: str) -> str:
    """Names from a commit can hold anything, bytes that are not UTF-8 included."""
    return printable_line(text.encode(errors="backslashreplace").decode())


def verdict(plan: Plan) -> str:
    changed = [cluster for cluster in plan.clusters.values() if cluster.changes]
    total = count(len(plan.clusters), "cluster")
    if not changed:
        return f"No changes in {total}."
    worst = Counter(cluster.impact for cluster in changed)
    parts = ", ".join(f"{impact} in {worst[impact]}" for impact in IMPACTS[::-1] if worst[impact])
    return f"Changes in {len(changed)} of {total}. Worst impact: {parts}."


# The changes of a pool's workloads all have the same nodes.
_folded = lru_cache(maxsize=256)(folded)


def nodes(change: Change) -> str:
    named = f"{_folded(change.nodes)} ({count(len(change.nodes), 'node')})"
    return listing([named, *change.unnamed] if change.nodes else change.unnamed)


def pace(change: Change) -> str:
    """That of an `unknown` change is only assumed."""
    return "" if change.impact == "unknown" else change.pace or ""


def capacity(rows: tuple[CapacityChange, ...]) -> list[str]:
    """With the rails of a fabric on one line."""
    amounts = ((r.resource, (r.pool, "?" if r.before is None else r.before, r.after)) for r in rows)
    return [f"pool {p}: {old} to {new} of {t}" for (p, old, new), t in fold_by_amount(amounts)]


def misfit(each: Misfit) -> str:
    before = "" if each.before is None else f" ({each.before} before)"
    why = {"quota": "its quota is used up", "no-node": "no node matches it"}
    why |= {"queue": "its queue has no room", "rack": "no one rack has room"}
    cause = why.get(each.short_of, f"{each.short_of} runs out")
    return f"{each.workload}: {each.after} of {count(each.pods, each.noun)} run{before}; {cause}"
