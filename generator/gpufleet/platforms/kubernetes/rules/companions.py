"""Autoscalers, monitors and Services that users add, against the objects that they are for."""

import re
from collections.abc import Iterator
from typing import Any

from gpufleet.extension.inspection import edited, namespace_of, texts
from gpufleet.extension.object_checks import Flaw, checks_edited
from gpufleet.extension.pods import NAME_LABEL
from gpufleet.extension.rules import Outcome, warning
from gpufleet.findings import listing
from gpufleet.kube.kinds import KINDS
from gpufleet.kube.objects import (
    Object,
    containers,
    describe,
    dig,
    dig_map,
    dig_maps,
    pod_templates,
    text,
)
from gpufleet.kube.selectors import Selector, by_label_selector, by_labels, selects

# Any other kind may have a controller that makes pods and Services of its own.
_PLAIN = {kind.name for kind in KINDS if not {"helm-values", "engine"} & set(kind.traits)}
_PLAIN |= {"HorizontalPodAutoscaler", "NetworkPolicy", "PodMonitor"}
# What controllers add to the pods that they make.
_ADDED_LABEL = re.compile(r"^(apps|batch|statefulset)\.kubernetes\.io/|kubeflow\.org/|job-name$")

FIGHTS = warning(
    "autoscaler-fights-replicas",
    reason="Each sync sets `replicas` back to what Git says, and stops the pods that the "
    "autoscaler started.",
    fix="Leave the number to the autoscaler, with a patch: `merge: {spec: {replicas: null}}`.",
    source="argoproj/argo-cd docs/user-guide/best_practices.md",
)
SELECTS_NOTHING = warning(
    "selector-matches-nothing",
    reason="A monitor or a Service that selects nothing is accepted, and gives no metrics or no "
    "endpoints. A ServiceMonitor matches a Service's own labels, not those of its pods.",
    fix="Correct the selector; `gpufleet show` prints the labels.",
    source="prometheus-operator/prometheus-operator Documentation/platform/troubleshooting.md",
)


@checks_edited(FIGHTS, "HorizontalPodAutoscaler", "ScaledObject")
def autoscalers_own_the_replicas(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    target = dig_map(obj, "spec", "scaleTargetRef")
    excused = (dig(app, "spec", "ignoreDifferences") for app in edited(outcome, "Application"))
    if any("replicas" in str(differences) for differences in excused):
        return
    for scaled in outcome.built.objects(text(target, "kind") or "Deployment"):
        is_target = scaled["metadata"]["name"] == target.get("name")
        replicas = dig(scaled, "spec", "replicas")
        if is_target and namespace_of(scaled) == namespace_of(obj) and replicas is not None:
            yield "scaleTargetRef", f"scales {describe(scaled)}, which has `replicas: {replicas}`"


def _labels(holder: dict[str, Any]) -> dict[str, str]:
    return dig_map(holder, "metadata", "labels")


def _is_all_known(outcome: Outcome, namespaces: list[str]) -> bool:
    """Whether the tree makes these namespaces, and everything that runs in them."""
    ours = {obj["metadata"]["name"] for obj in outcome.built.objects("Namespace")}
    ours -= {operator.namespace for operator in outcome.cluster.operators.values()}
    ours -= {namespace_of(obj) for obj in outcome.edited if obj["kind"] not in _PLAIN}
    return bool(namespaces) and ours.issuperset(namespaces)


def _scope(obj: Object) -> list[str]:
    """The namespaces that it looks into. Empty for all."""
    if dig(obj, "spec", "namespaceSelector", "any") is True:
        return []
    return texts(dig(obj, "spec", "namespaceSelector", "matchNames")) or [namespace_of(obj)]


def _selector(obj: Object) -> Selector:
    read = by_labels if obj["kind"] == "Service" else by_label_selector
    return read(dig(obj, "spec", "selector"))


def _port_names(target: dict[str, Any]) -> set[str]:
    holders = [target.get("spec"), *containers(target)]
    return {text(port, "name") for holder in holders for port in dig_maps(holder, "ports")}


@checks_edited(SELECTS_NOTHING, "ServiceMonitor", "PodMonitor", "Service")
def selectors_find_their_targets(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    selector, scope = _selector(obj), _scope(obj)
    near = [o for o in outcome.built.objects() if not scope or namespace_of(o) in scope]
    pods = [template for each in near for template, _ in pod_templates(each)]
    is_for_services = obj["kind"] == "ServiceMonitor"
    targets = [each for each in near if each["kind"] == "Service"] if is_for_services else pods
    found = [target for target in targets if selects(selector, _labels(target))]
    has_pods = any(selects(selector, _labels(pod)) for pod in pods)
    keys = [test.key for test in selector[0]]
    is_added_later = any(map(_ADDED_LABEL.search, keys))
    is_known = NAME_LABEL in keys or _is_all_known(outcome, scope) or has_pods
    if not keys or not is_known or (is_added_later and not is_for_services):
        return
    where = f" in {listing(scope)}" if scope else ""
    if not found and has_pods:
        fix = "Patch these labels onto the Service, or use a PodMonitor."
        yield "selector", f"selects no Service{where}: only pods have these labels", fix
    elif not found:
        yield "selector", f"selects no {'Service' if is_for_services else 'pod'}{where}"
    else:
        names = set().union(*map(_port_names, found)) - {""}
        endpoints = dig_maps(obj, "spec", "endpoints") + dig_maps(
            obj, "spec", "podMetricsEndpoints"
        )
        for port in {text(endpoint, "port") for endpoint in endpoints} - names - {""}:
            fix = f"Use a port's name: {listing(sorted(names))}." if names else "Name the port."
            yield port, f"scrapes the port {port}, which nothing that it selects has", fix
