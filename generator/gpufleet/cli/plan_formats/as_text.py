"""For a terminal. Each line starts with a word of ours, so that no CI takes it for a command."""

from collections.abc import Iterator

from gpufleet.analysis.plan.model import ClusterPlan, Plan
from gpufleet.cli.console import paint
from gpufleet.cli.plan_formats import words
from gpufleet.cli.plan_formats.words import one_line
from gpufleet.extension.planning.changes import reaches

_INDENT = " " * 11


def as_text(plan: Plan) -> str:
    lines = [one_line(f"Plan against {plan.against}")]
    lines += [f"note: {one_line(note)}" for note in plan.notes]
    for name, cluster in plan.clusters.items():
        if not cluster.is_empty:
            lines += ["", f"cluster {one_line(name)}", *_cluster(cluster)]
    return "\n".join([*lines, "", words.verdict(plan)])


def _cluster(cluster: ClusterPlan) -> Iterator[str]:
    for change in cluster.changes:
        colour = "yellow" if change.impact != "none" else "green"
        impact = paint(f"{change.impact:8}", "red" if reaches(change.impact, "drain") else colour)
        yield f"  {impact} {one_line(change.summary)}"
        details = {"nodes": words.nodes(change), "pace": words.pace(change), "why": change.reason}
        for label, text in details.items():
            if text:
                yield f"{_INDENT}{label}: {one_line(text)}"
    sections = {
        "warning": cluster.warnings,
        "capacity": words.capacity(cluster.capacity),
        "stops fitting": [words.misfit(each) for each in cluster.stops_fitting],
        "stays behind": cluster.stays_behind,
        "note": cluster.notes,
    }
    for label, entries in sections.items():
        yield from (f"  {label}: {one_line(entry)}" for entry in entries)
