"""What is still under way on the cluster. Each function gives reasons, and none once it is calm."""

import re
import urllib.request

from tests.lab.rig.api import condition, labels_of, name_of
from tests.lab.rig.kubelet import DRIVER, NODES, PODS, family_of
from tests.lab.rig.machines import CONTROL

DAEMON_SETS = "apps/v1/daemonsets"
POLICIES = "nvidia.com/v1/clusterpolicies"
UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"
SKIP_UPGRADE = "nvidia.com/gpu-driver-upgrade.skip"
_OWNERS = {
    "DaemonSet": DAEMON_SETS,
    "Deployment": "apps/v1/deployments",
    "ReplicaSet": "apps/v1/replicasets",
    "Job": "batch/v1/jobs",
    "MPIJob": "kubeflow.org/v2beta1/mpijobs",
}
_BUSY = re.compile(
    r'^(?:workqueue_depth|controller_runtime_active_workers)\{controller="([^"]*)".*\} [1-9]', re.M
)


def pods(api):
    """A pod that fits no node is at rest."""
    found = {kind: api.list(resource) for kind, resource in _OWNERS.items()}
    owners = [obj for objects in found.values() for obj in objects]
    uids, every_pod = {obj["metadata"]["uid"] for obj in owners}, api.list(PODS)
    for obj in owners + every_pod:
        references = obj["metadata"].get("ownerReferences", ())
        is_orphan = any(each["kind"] in _OWNERS and each["uid"] not in uids for each in references)
        if is_orphan or "deletionTimestamp" in obj["metadata"]:
            yield f"{name_of(obj)} is going"
    for pod in every_pod:
        is_waiting = condition(pod, "PodScheduled").get("reason") in (
            "Unschedulable",
            "SchedulingGated",
        )
        if pod["status"]["phase"] == "Pending" and not is_waiting:
            yield f"{name_of(pod)} is starting"
    for obj in found["DaemonSet"] + found["Deployment"] + found["ReplicaSet"]:
        if obj["status"].get("observedGeneration") != obj["metadata"]["generation"]:
            yield f"{name_of(obj)} has changed"
    for obj in found["DaemonSet"]:
        status, rolls = obj["status"], obj["spec"]["updateStrategy"]["type"] == "RollingUpdate"
        done = status.get("updatedNumberScheduled" if rolls else "currentNumberScheduled", 0)
        if done < status["desiredNumberScheduled"] or status["numberMisscheduled"]:
            yield f"{name_of(obj)} is rolling"


def busy_controllers(containers):
    """By the operators' own metrics. The upgrade controller is judged by its labels instead."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for program in {"gpu-operator", "sriov-operator"} & containers.pods.keys():
        try:
            with direct.open(f"http://127.0.0.1:{containers.ports[program]}/metrics") as answer:
                metrics = answer.read().decode()
        except OSError:
            metrics = ""
        if "controller_runtime_active_workers" not in metrics:
            yield f"{program} is starting"
        yield from (f"{name} is busy" for name in _BUSY.findall(metrics) if "upgrade" not in name)


def drivers(api):
    if not any(policy["spec"]["driver"]["enabled"] for policy in api.list(POLICIES)):
        return
    nodes = [node for node in api.list(NODES) if name_of(node) != CONTROL]
    running = {
        pod["spec"]["nodeName"]: pod
        for pod in api.list(PODS)
        if family_of(pod) == DRIVER and pod["status"]["phase"] == "Running"
    }
    generations = {
        each["metadata"]["uid"]: each["metadata"]["annotations"][
            "deprecated.daemonset.template.generation"
        ]
        for each in api.list(DAEMON_SETS)
    }
    for node in nodes:
        name, labels = name_of(node), labels_of(node)
        is_automatic = "nvidia.com/gpu-driver-upgrade-enabled" in node["metadata"]["annotations"]
        if name not in running:
            yield f"{name} has no driver"
        elif is_automatic and SKIP_UPGRADE not in labels:
            (owner,) = running[name]["metadata"].get("ownerReferences") or [{"uid": None}]
            made_from = labels_of(running[name])["pod-template-generation"]
            if generations.get(owner["uid"]) != made_from:
                yield f"{name} has an old driver pod"
            elif labels.get(UPGRADE_STATE) != "upgrade-done":
                yield f"{name} is in {labels.get(UPGRADE_STATE)}"


def unready_policies(api):
    """Not part of settling: a driver that waits for a person keeps its policy from being ready."""
    states = [policy.get("status", {}).get("state") for policy in api.list(POLICIES)]
    return [] if states == ["ready"] else [f"the ClusterPolicies are {states}"]


def wake_operator(api):
    """Its controllers look again when these labels change on some node.

    The upgrade controller sleeps for two minutes. The one that labels nodes has no timer, and may
    have looked before the ClusterPolicy's pods lost their DaemonSet.
    """
    toggled = {SKIP_UPGRADE: "true"}
    if _has_unnoticed_orphan(api):
        toggled["nvidia.com/gpu.deploy.operands"] = "false"
    node = api.get(NODES, CONTROL)
    labels = {key: None if key in labels_of(node) else value for key, value in toggled.items()}
    api.patch(NODES, node, {"metadata": {"labels": labels}})


def _has_unnoticed_orphan(api):
    at_rest = {
        name_of(node)
        for node in api.watched(NODES)
        if labels_of(node).get(UPGRADE_STATE, "upgrade-done") == "upgrade-done"
        and SKIP_UPGRADE not in labels_of(node)
    }
    return any(
        family_of(pod) == DRIVER
        and not pod["metadata"].get("ownerReferences")
        and pod["spec"].get("nodeName") in at_rest
        for pod in api.watched(PODS)
    )
