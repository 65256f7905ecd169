"""One Grafana dashboard, by pool and tenant."""

import json
from typing import Any

from gpufleet.features.monitoring.series import ACTIVE, EXPECTED, HELD, ONE_POOL, POOL

LABEL = "grafana_dashboard"
_SOURCE = {"type": "prometheus", "uid": "$datasource"}
_GPUS = 'resource=~"nvidia_com_(gpu|mig).*"'
_SERVERS = '{namespace=~"$tenant"}'
_REQUESTED = (
    f'kube_pod_container_resource_requests{{{_GPUS},namespace=~"$tenant"}}'
    ' and on (namespace, pod) kube_pod_status_phase{phase="Running"} == 1'
)
_HELD = f'{HELD}{{tenant=~"$tenant"}}'


def _by(how: str, labels: str, expression: str) -> str:
    """Aggregated over the nodes of the chosen pools."""
    pools = ONE_POOL.replace(POOL, f'{POOL}{{pool=~"$pool"}}')
    return f"{how} by ({labels}) (({expression}) * on (node) group_left (pool) {pools})"


def _per_card(metric: str) -> str:
    """Each MIG instance repeats its card's value."""
    return f"max by (node, UUID) ({metric})"


def _per_instance(metric: str) -> str:
    return f"max by (node, UUID, GPU_I_ID) ({metric})"


# The title, the unit, and each query by its legend.
_PANELS: list[tuple[str, str, dict[str, str]]] = [
    (
        "GPUs, instances and shares on offer",
        "short",
        {
            "{{pool}} {{resource}}": _by(
                "sum", "pool, resource", f"kube_node_status_allocatable{{{_GPUS}}}"
            ),
            "{{pool}} {{resource}}, by the spec": (
                f'sum by (pool, resource) ({EXPECTED}{{{_GPUS},pool=~"$pool"}})'
            ),
        },
    ),
    (
        "Held, by tenant",
        "short",
        {
            "{{namespace}} {{pool}} {{resource}}": _by(
                "sum", "namespace, pool, resource", _REQUESTED
            )
        },
    ),
    ("Busy, by pool", "percentunit", {"{{pool}}": _by("avg", "pool", _per_instance(ACTIVE))}),
    (
        "Busy, by tenant (without shared GPUs)",
        "percentunit",
        {"{{tenant}}": _by("avg", "tenant", _HELD)},
    ),
    (
        "Held but idle (without shared GPUs)",
        "short",
        {"{{tenant}}/{{exported_pod}}": _by("count", "tenant, exported_pod", f"{_HELD} < 0.02")},
    ),
    (
        "Memory in use",
        "mbytes",
        {"{{pool}}": _by("sum", "pool", _per_instance("DCGM_FI_DEV_FB_USED"))},
    ),
    ("Power", "watt", {"{{pool}}": _by("sum", "pool", _per_card("DCGM_FI_DEV_POWER_USAGE"))}),
    ("Hottest GPU", "celsius", {"{{pool}}": _by("max", "pool", _per_card("DCGM_FI_DEV_GPU_TEMP"))}),
    (
        "Xid errors",
        "short",
        {"{{node}} Xid {{xid}}": _by("max", "node, xid", "DCGM_EXP_XID_ERRORS_COUNT > 0")},
    ),
    (
        "Requests to served models",
        "short",
        {
            f"{{{{namespace}}}}/{{{{service}}}} {state}": (
                f"sum by (namespace, service) (vllm:num_requests_{state}{_SERVERS})"
            )
            for state in ("running", "waiting")
        },
    ),
    (
        "Caches of served models",
        "percentunit",
        {
            "{{namespace}}/{{service}}": (
                f"max by (namespace, service) (vllm:kv_cache_usage_perc{_SERVERS})"
            )
        },
    ),
]


def _variable(name: str, query: str) -> dict[str, Any]:
    choice = {"multi": True, "includeAll": True, "allValue": ".*", "current": {"value": "$__all"}}
    return {
        "name": name,
        "type": "query",
        "datasource": _SOURCE,
        "query": query,
        "refresh": 2,
        **choice,
    }


def dashboard() -> str:
    panels = [
        {
            "id": index + 1,
            "type": "timeseries",
            "title": title,
            "datasource": _SOURCE,
            "gridPos": {"x": index % 2 * 12, "y": index // 2 * 8, "w": 12, "h": 8},
            "fieldConfig": {"defaults": {"unit": unit, "min": 0}},
            "targets": [
                {"refId": letter, "expr": query, "legendFormat": legend}
                for letter, (legend, query) in zip("AB", queries.items(), strict=False)
            ],
        }
        for index, (title, unit, queries) in enumerate(_PANELS)
    ]
    variables = [
        {"name": "datasource", "type": "datasource", "query": "prometheus"},
        _variable("pool", f"label_values({POOL}, pool)"),
        _variable(
            "tenant", f"label_values(kube_pod_container_resource_requests{{{_GPUS}}}, namespace)"
        ),
    ]
    about = {"uid": "gpufleet", "title": "GPU fleet", "schemaVersion": 39, "refresh": "1m"}
    body = {"time": {"from": "now-6h", "to": "now"}, "templating": {"list": variables}}
    return json.dumps({**about, **body, "panels": panels}, indent=1) + "\n"
