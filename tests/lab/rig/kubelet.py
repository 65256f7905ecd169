"""A stand-in for every node's kubelet: a bound pod becomes Ready, and a deleted one goes."""

import time
from dataclasses import dataclass

from tests.lab.rig.api import condition, labels_of, name_of, path_of

PODS, NODES = "v1/pods", "v1/nodes"
DRIVER = "nvidia-driver"
# Long enough for "at once" and "in turn" to differ.
START_SECONDS, DRIVER_START_SECONDS = 0.3, 1


def family_of(pod):
    """What a pod and the pod that replaces it have in common."""
    labels = labels_of(pod)
    if labels.get("app.kubernetes.io/component") == DRIVER:
        return DRIVER
    (owner,) = pod["metadata"].get("ownerReferences") or [pod["metadata"]]
    return owner["name"].removesuffix(f"-{labels.get('pod-template-hash')}")


@dataclass
class Run:
    """One pod's time on its node."""

    pod: dict
    node: str
    family: str
    bound_at: float
    ready_at: float | None = None
    stopped_at: float | None = None
    was_evicted: bool = False
    was_cordoned: bool = False

    @property
    def owner_kind(self):
        owners = self.pod["metadata"].get("ownerReferences")
        return owners[0]["kind"] if owners else None

    @property
    def is_running(self):
        return bool(self.ready_at and not self.stopped_at)


class Kubelet:
    def __init__(self, api, containers):
        self.api, self.containers = api, containers
        self.runs = {}
        # Each set of nodes that was seen cordoned together.
        self.cordons = set()

    def running(self, family=None):
        runs = list(self.runs.values())
        return [run for run in runs if run.is_running and family in (None, run.family)]

    def driver_images(self):
        """The tag of each node's driver."""
        runs = sorted(self.running(DRIVER), key=lambda run: run.node)
        return {r.node: r.pod["spec"]["containers"][0]["image"].rpartition(":")[2] for r in runs}

    def tick(self):
        self.containers.tick()
        nodes = self.api.watched(NODES)
        self.cordons.add(frozenset(name_of(n) for n in nodes if "unschedulable" in n["spec"]))
        pods = {p["metadata"]["uid"]: p for p in self.api.watched(PODS) if "nodeName" in p["spec"]}
        for uid, run in list(self.runs.items()):
            if uid not in pods and not run.stopped_at:
                self._stop(run, run.pod)
        for uid, pod in pods.items():
            if uid not in self.runs:
                self.runs[uid] = Run(pod, pod["spec"]["nodeName"], family_of(pod), time.monotonic())
            run = self.runs[uid]
            if "deletionTimestamp" in pod["metadata"]:
                if not run.stopped_at:
                    self._stop(run, pod)
                    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}
                    self.api.call("DELETE", path_of(PODS, pod), options)
            elif not run.ready_at and self._is_due(run) and self._has_volumes(pod):
                self._start(run)

    def _is_due(self, run):
        seconds = DRIVER_START_SECONDS if run.family == DRIVER else START_SECONDS
        return time.monotonic() > run.bound_at + seconds

    def _has_volumes(self, pod):
        """As on a real node, a pod waits for a ConfigMap that it mounts."""
        volumes = pod["spec"].get("volumes", ())
        sources = [each["configMap"] for each in volumes if "configMap" in each]
        namespace = pod["metadata"]["namespace"]
        return all(
            source.get("optional") or self.api.get("v1/configmaps", source["name"], namespace)
            for source in sources
        )

    def _start(self, run):
        self.containers.start(run.pod, run.family)
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        state = {"ready": True, "restartCount": 0, "state": {"running": {"startedAt": now}}}
        status = {
            "phase": "Running",
            "conditions": [
                {"type": kind, "status": "True", "lastTransitionTime": now}
                for kind in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
            ],
            "containerStatuses": [
                {"name": each["name"], "image": each["image"], "imageID": "", **state}
                for each in run.pod["spec"]["containers"]
            ],
        }
        run.ready_at = time.monotonic()
        self.api.patch(PODS, run.pod, {"status": status}, "/status")

    def _stop(self, run, pod):
        (node,) = [each for each in self.api.watched(NODES) if name_of(each) == run.node]
        run.was_cordoned = bool(node["spec"].get("unschedulable"))
        run.was_evicted = condition(pod, "DisruptionTarget").get("status") == "True"
        run.stopped_at = time.monotonic()
        self.containers.stop(pod)
