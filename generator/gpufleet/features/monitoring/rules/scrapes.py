"""The final exporter and monitors, and the keys under `monitoring`."""

import csv
import re
from collections.abc import Iterator

from gpufleet.extension import shared_rules
from gpufleet.extension.inspection import blame, edited, is_on, namespace_of
from gpufleet.extension.object_checks import Flaw, checks_edited
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error
from gpufleet.features.monitoring import exporter
from gpufleet.features.monitoring.alerts import EVERY_ALERT
from gpufleet.features.monitoring.build import settings
from gpufleet.findings import listing, suggest
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps, text
from gpufleet.model.cluster import Cluster

_OPERATOR = "NVIDIA/gpu-operator controllers/object_controls.go"
# The exporter of stack 26.3 does not know them.
_NEWER = ("DCGM_EXP_XID_ERRORS_TOTAL", "DCGM_EXP_CLOCK_EVENTS_TOTAL")
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}

UNKNOWN_ALERT = error(
    "unknown-alert",
    reason="With a misspelt name, the alert would stay on.",
    fix="Use a name that `gpufleet explain alerts` lists.",
    source="gpufleet's spec format",
)
BLIND = error(
    "monitoring-gets-no-metrics",
    reason="The alerts read the GPU Operator's exporter, with the label `node`, and with the "
    "holder of a GPU in `exported_pod`. The Prometheus operator drops a monitor whose timeout "
    "exceeds its interval.",
    fix="Leave the exporter and its monitor as `monitoring` sets them.",
    source=f"{_OPERATOR}; prometheus-operator/prometheus-operator pkg/prometheus/promcfg.go",
)
BAD_LIST = error(
    "metric-list-invalid",
    reason="The exporter stops on a line that is not a known field, a known type and a help text "
    "without a comma.",
    fix="Write each line as `FIELD, gauge, Help text`.",
    source="NVIDIA/dcgm-exporter internal/pkg/counters/counter_config.go",
)


@checks_model(UNKNOWN_ALERT)
def alerts_exist(cluster: Cluster) -> Iterator[Problem]:
    names = [alert.name for alert in EVERY_ALERT]
    for name in cluster.spec.monitoring.alerts if cluster.spec.monitoring else ():
        if name not in names:
            fix = suggest(name, names, UNKNOWN_ALERT.fix)
            yield Problem(("monitoring", "alerts", name), f'there is no alert "{name}"', fix)


@checks_model(BLIND)
def the_exporter_is_ours(cluster: Cluster) -> Iterator[Problem]:
    if cluster.spec.monitoring and not settings(cluster):
        message = (
            "`monitoring` needs the GPU Operator's exporter, which gpufleet does not set up here"
        )
        yield Problem(
            ("monitoring",),
            message,
            "Write `monitoring: null`, or let gpufleet configure the GPU Operator.",
        )


@checks_model(shared_rules.NO_MONITOR_LABELS, on=("kubernetes",))
def prometheus_is_told(cluster: Cluster) -> Iterator[Problem]:
    if (wanted := settings(cluster)) and not wanted.labels:
        yield Problem(("monitoring",), "the monitors and alerts have no labels")


@checks_edited(
    shared_rules.NO_MONITOR_LABELS,
    "ServiceMonitor",
    "PodMonitor",
    "PrometheusRule",
    "ClusterPolicy",
)
def all_have_the_same_labels(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    wanted, labels = settings(outcome.cluster), dig_map(obj, "metadata", "labels")
    if obj["kind"] == "ClusterPolicy":
        labels = dig_map(obj, "spec", "dcgmExporter", "serviceMonitor", "additionalLabels")
    for key, value in wanted.labels.items() if wanted and not outcome.cluster.is_openshift else ():
        if labels.get(key) != value:
            yield (
                key,
                f"lacks the label {key}: {value}, by which Prometheus selects",
                "Add that label.",
            )


def _seconds(duration: str) -> float:
    return sum(int(n) * _UNITS[unit] for n, unit in re.findall("([0-9]{1,9})(ms|s|m|h)", duration))


@checks_edited(BLIND, "ClusterPolicy")
def the_exporter_is_scraped(outcome: Outcome, policy: Object) -> Iterator[Flaw]:
    section = dig_map(policy, "spec", "dcgmExporter")
    monitor = dig_map(section, "serviceMonitor")
    if not settings(outcome.cluster):
        return
    if not (is_on(section, "enabled", default=True) and is_on(monitor, "enabled")):
        yield "enabled", "turns off the exporter or its monitor"
    elif is_on(monitor, "honorLabels"):
        yield "honorLabels", "sets honorLabels, so no GPU's holder is known"
    elif all(each.get("targetLabel") != "node" for each in dig_maps(monitor, "relabelings")):
        yield "relabelings", "no longer gives the exporter's series the label `node`"
    elif _seconds(text(monitor, "scrapeTimeout")) > (_seconds(text(monitor, "interval")) or 15):
        yield "scrapeTimeout", "has a scrapeTimeout above the interval"


def metric_list(outcome: Outcome, policy: Object) -> tuple[Object, list[list[str]]] | None:
    """The map that the policy names, if the tree has it, and the fields of each of its lines."""
    name = dig(policy, "spec", "dcgmExporter", "config", "name")
    home = outcome.cluster.operators["gpu"].namespace
    for obj in outcome.built.objects("ConfigMap") if name else ():
        if (namespace_of(obj), obj["metadata"]["name"]) == (home, name):
            lines = text(obj, "data", exporter.KEY).splitlines()
            rows = csv.reader(line[:4096] for line in lines if line.strip() and line[0] != "#")
            return obj, [[field.strip() for field in row] for row in rows]
    return None


def _line_flaw(cluster: Cluster, row: list[str]) -> str | None:
    if len(row) != 3:
        return f"has {len(row)} fields instead of 3"
    if row[1] not in ("gauge", "counter", "histogram", "summary", "label", "untyped"):
        return f"has the unknown type {row[1][:40]}"
    is_too_new = row[0] in _NEWER and not cluster.stack.has_newer_monitoring
    if is_too_new or not re.fullmatch(r"(DCGM_(FI|EXP)|dcgm)_\w+", row[0]):
        return "names a field that this exporter does not know"
    return None


@checks_outcome(BAD_LIST)
def metric_lists_can_be_read(outcome: Outcome) -> Iterator[Problem]:
    for policy in outcome.built.objects("ClusterPolicy") if edited(outcome, "ConfigMap") else ():
        obj, rows = metric_list(outcome, policy) or (policy, [])
        flaws = [
            f"{row[0][:80]} {flaw}" for row in rows if (flaw := _line_flaw(outcome.cluster, row))
        ]
        if flaws:
            yield blame(outcome, obj, exporter.KEY, f"in {describe(obj)}, {listing(flaws, 2)}")
