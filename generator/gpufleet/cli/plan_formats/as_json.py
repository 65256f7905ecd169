"""For scripts. Keys may be added, and none is ever renamed."""

from typing import Any

from msgspec.structs import asdict

from gpufleet.analysis.plan.model import ClusterPlan, Plan
from gpufleet.cli import console


def as_json(plan: Plan) -> str:
    clusters = {name: _cluster(cluster) for name, cluster in plan.clusters.items()}
    top = {"against": plan.against, "impact": plan.impact, "notes": plan.notes}
    return console.as_json({**top, "clusters": clusters})


def _cluster(cluster: ClusterPlan) -> dict[str, Any]:
    return {
        "impact": cluster.impact,
        "changes": [
            {
                "summary": change.summary,
                "impact": change.impact,
                "pace": change.pace,
                "nodes": change.nodes,
                "unnamedNodes": change.unnamed,
                "reason": change.reason,
                "objects": change.objects,
            }
            for change in cluster.changes
        ],
        "capacity": [asdict(row) for row in cluster.capacity],
        "stopsFitting": [
            {
                "workload": each.workload,
                "pods": each.pods,
                "before": each.before,
                "after": each.after,
                "shortOf": each.short_of,
            }
            for each in cluster.stops_fitting
        ],
        "staysBehind": cluster.stays_behind,
        "warnings": cluster.warnings,
        "notes": cluster.notes,
    }
