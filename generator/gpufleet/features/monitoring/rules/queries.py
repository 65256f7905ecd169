"""The queries of every final PrometheusRule, against the series that will exist."""

import re
from collections.abc import Container, Iterator

from gpufleet.extension.inspection import blame, edited, is_changed, is_on, namespace_of
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, warning
from gpufleet.features.monitoring.exporter import DEFAULT_METRICS, KEY
from gpufleet.features.monitoring.rules.scrapes import metric_list
from gpufleet.features.monitoring.series import sanitised
from gpufleet.findings import listing
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps, text
from gpufleet.model.cluster import WHOLE

NEVER_FIRES = warning(
    "alert-cannot-fire",
    reason="Prometheus accepts a query on a series or a label that does not exist, and the alert "
    "stays silent for ever.",
    fix="Correct the query. `gpufleet explain alerts` lists ours.",
    source="NVIDIA/dcgm-exporter etc/dcp-metrics-included.csv; internal/pkg/rendermetrics/",
)


def _queries(obj: Object) -> str:
    rules = (rule for group in dig_maps(obj, "spec", "groups") for rule in dig_maps(group, "rules"))
    return "\n".join(text(rule, "expr") for rule in rules)


def _unlisted(queries: str, listed: Container[str] | None) -> list[str]:
    names = dict.fromkeys(re.findall(r'(?<![\w:"])DCGM_(?:FI|EXP)_\w+(?![\w:])', queries))
    return [name for name in names if listed is not None and name not in listed]


def _flaws(outcome: Outcome, policy: Object, obj: Object) -> Iterator[tuple[str, str]]:
    cluster, queries = outcome.cluster, _queries(obj)
    if re.search(r"(rate|increase)\(\s*DCGM_FI_DEV_XID_ERRORS\b", queries):
        yield "XID", "takes a rate of DCGM_FI_DEV_XID_ERRORS, which is the last code and no count"
    for name in dict.fromkeys(re.findall(r'resource="([^"]+[./][^"]+)"', queries)):
        yield name, f"names the resource {name}, which its series call {sanitised(name)}"
    if "DCGM_" not in queries:
        return
    home = cluster.operators["gpu"].namespace
    is_the_platforms = namespace_of(obj).startswith("openshift-")
    if cluster.is_openshift and namespace_of(obj) != home and not is_the_platforms:
        yield "namespace", f"sees no GPU's series from outside the namespace {home}"
    offers = [offer for pool in cluster.pools.values() for offer in pool.offers]
    if re.search(r"DCGM_\w+_UTIL\b", queries) and all(offer.key != WHOLE for offer in offers):
        yield "_UTIL", "reads a *_UTIL series, which MIG instances do not have"
    lacks, has = ("Hostname", "hostname")[:: 1 if cluster.stack.has_newer_monitoring else -1]
    if re.search(rf"[(,{{ ]{lacks}\b", queries) and not re.search(rf"\b{has}\b", queries):
        yield lacks, f"uses the label {lacks}, which this exporter calls {has}"
    honors = is_on(dig_map(policy, "spec", "dcgmExporter", "serviceMonitor"), "honorLabels")
    if honors and "exported_" in queries and is_changed(outcome, obj):
        yield "exported_", "uses exported_* labels, which honorLabels takes away"


@checks_outcome(NEVER_FIRES)
def queries_find_their_series(outcome: Outcome) -> Iterator[Problem]:
    is_edited = edited(outcome, "PrometheusRule", "ClusterPolicy", "ConfigMap")
    for policy in list(outcome.built.objects("ClusterPolicy"))[:1] if is_edited else ():
        holder, rows = metric_list(outcome, policy) or (policy, [])
        listed: Container[str] | None = {row[0] for row in rows} or None
        section = dig_map(policy, "spec", "dcgmExporter")
        if not (dig(section, "config", "name") or section.get("env") or section.get("args")):
            listed = DEFAULT_METRICS
        for obj in outcome.built.objects("PrometheusRule"):
            is_theirs = is_changed(outcome, obj)
            if missing := _unlisted(_queries(obj), listed):
                message = (
                    f"{describe(obj)} reads {listing(missing, 3)}, which the exporter does not "
                    "publish"
                )
                culprit = obj if is_theirs else holder if is_changed(outcome, holder) else policy
                fix = f"Add it to the exporter's {KEY}."
                yield blame(outcome, culprit, missing[0], message, fix)
            for word, flaw in _flaws(outcome, policy, obj) if is_theirs else ():
                yield blame(outcome, obj, word, f"{describe(obj)} {flaw}")
