"""For one comment on a pull request: like changes are grouped, and the worst come first.

Whatever a user can have written stands in a code span, where it is neither markup nor a mention.
"""

from collections.abc import Callable, Iterable

from gpufleet.analysis.plan.model import ClusterPlan, Plan
from gpufleet.cli.plan_formats import words
from gpufleet.extension.planning.changes import IMPACTS, Change, Impact
from gpufleet.extension.planning.edits import folded
from gpufleet.findings import count
from gpufleet.markdown import code, escape

# GitHub refuses a comment of more than 65,536 characters. The rest is for a pipeline's own lines.
LIMIT = 60_000
_LONGEST_TEXT = 400
_CLUSTERS_WITH_NODES = 5
_FOR_HEADINGS = 3_000
# A change's impact, summary, reason and pace.
_Kind = tuple[Impact, str, str, str]


def as_markdown(plan: Plan) -> str:
    title = f"## gpufleet plan: {plan.impact}" if plan.impact != "none" else "## gpufleet plan"
    parts = [title, f"Against {_text(plan.against)}. {words.verdict(plan)}"]
    parts += [f"> {escape(note)}" for note in plan.notes]
    changes = _changes(plan)
    sections = {
        **{f"Impact: {impact}": changes[impact] for impact in IMPACTS[:0:-1]},
        "Two owners": _grouped(plan, lambda cluster: cluster.warnings),
        "Stops fitting": _grouped(plan, lambda cluster: map(words.misfit, cluster.stops_fitting)),
        "Capacity": _grouped(plan, lambda cluster: words.capacity(cluster.capacity)),
        "Stays behind": _grouped(plan, lambda cluster: cluster.stays_behind),
        "Impact: none": changes["none"],
        "Notes": _grouped(plan, lambda cluster: cluster.notes),
    }
    parts += _fitted({heading: entries for heading, entries in sections.items() if entries})
    return "\n\n".join(parts)


def _text(text: str) -> str:
    flat = words.one_line(text)
    return code(flat if len(flat) <= _LONGEST_TEXT else f"{flat[:_LONGEST_TEXT]}...")


def _clusters(names: list[str]) -> str:
    shown = _text(folded(names))
    return shown if len(names) == 1 else f"{len(names)} clusters: {shown}"


def _changes(plan: Plan) -> dict[Impact, list[str]]:
    alike: dict[_Kind, dict[str, Change]] = {}
    for name, cluster in plan.clusters.items():
        for change in cluster.changes:
            kind = (change.impact, change.summary, change.reason, words.pace(change))
            alike.setdefault(kind, {})[name] = change
    entries: dict[Impact, list[str]] = {impact: [] for impact in IMPACTS}
    last_reason: dict[Impact, str] = {}
    for impact, summary, reason, pace in _most_telling_first(alike):
        clusters = alike[impact, summary, reason, pace]
        lines = [f"- {_text(summary)} in {_clusters(list(clusters))}", *_nodes(clusters)]
        if pace:
            lines.append(f"  - Pace: {f'**{pace}**' if pace == 'at-once' else pace}")
        if reason and last_reason.get(impact) != reason:
            is_plain = not any(mark in reason for mark in "@#/`")
            lines.append(f"  - {escape(reason[:_LONGEST_TEXT]) if is_plain else _text(reason)}")
        last_reason[impact] = reason
        entries[impact].append("\n".join(lines))
    return entries


def _most_telling_first(alike: dict[_Kind, dict[str, Change]]) -> list[_Kind]:
    """The widest change of each cause, then the rest, so that a cut hides no cause."""

    def width(kind: _Kind) -> tuple[int, int, str]:
        nodes = sum(len(each.nodes) + len(each.unnamed) for each in alike[kind].values())
        return -len(alike[kind]), -nodes, kind[2]

    widest_first = sorted(alike, key=width)
    leaders = {(kind[0], *kind[2:]): kind for kind in reversed(widest_first)}
    return sorted(widest_first, key=lambda kind: leaders[kind[0], *kind[2:]] != kind)


def _nodes(clusters: dict[str, Change]) -> list[str]:
    reached = {name: change for name, change in clusters.items() if change.nodes or change.unnamed}
    if len(clusters) == 1:
        return [f"  - Nodes: {_text(words.nodes(change))}" for change in reached.values()]
    if len(reached) <= _CLUSTERS_WITH_NODES:
        return [f"  - {_text(name)}: {_text(words.nodes(each))}" for name, each in reached.items()]
    named = sum(len(change.nodes) for change in reached.values())
    unnamed = sum(len(change.unnamed) for change in reached.values())
    amounts = [count(named, "node")] if named else []
    amounts += [f"{count(unnamed, 'pool')} whose nodes have no names"] if unnamed else []
    return [f"  - In all: {' and '.join(amounts)}"]


def _grouped(plan: Plan, read: Callable[[ClusterPlan], Iterable[str]]) -> list[str]:
    alike: dict[str, list[str]] = {}
    for name, cluster in plan.clusters.items():
        for text in read(cluster):
            alike.setdefault(text, []).append(name)
    return [f"- {_text(text)} in {_clusters(names)}" for text, names in alike.items()]


def _fitted(sections: dict[str, list[str]]) -> list[str]:
    """The earlier sections get the room, but each keeps some, and says what it leaves out."""
    room, parts = LIMIT - _FOR_HEADINGS, []
    reserved = [min(sum(map(_size, s)), room // (2 * len(sections))) for s in sections.values()]
    for index, (title, entries) in enumerate(sections.items()):
        shown = []
        for entry in entries:
            if room - _size(entry) < sum(reserved[index + 1 :]):
                break
            room -= _size(entry)
            shown.append(entry)
        if rest := len(entries) - len(shown):
            shown.append(f"- **And {rest} more.** Run `gpufleet plan` to see them.")
        parts += [f"### {title}", "\n".join(shown)]
    return parts


def _size(entry: str) -> int:
    return len(entry.encode()) + 1
