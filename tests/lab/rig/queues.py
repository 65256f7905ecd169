"""The real Kueue, MPI operator and scheduler, on nodes that have what gpufleet predicts."""

import json
import threading
import time
from collections import Counter
from contextlib import contextmanager

import yaml

from gpufleet.extension.pods import NAME_LABEL
from gpufleet.kube.objects import make
from gpufleet.kube.quantities import pod_requests
from gpufleet.model.pools import is_gpu_resource
from tests.cluster.syncing import namespace, volume_for, wait_for_namespaces
from tests.lab.programs import module_folder
from tests.lab.rig.api import Api, condition, labels_of
from tests.lab.rig.containers import Containers
from tests.lab.rig.kubelet import PODS, Kubelet
from tests.lab.rig.sources import helm, kueue_chart
from tests.support.channels import channel_objects
from tests.support.control_plane import node, running_control_plane, wait_until
from tests.support.nodes import predicted_nodes
from tests.support.repo import kustomize

WORKLOADS = "kueue.x-k8s.io/v1beta2/workloads"
# Kinds of a workload whose controllers do not run here.
_NOT_INSTALLED = ("ComputeDomain", "PrometheusRule", "ScaledObject", "ServiceMonitor")


@contextmanager
def running_queues(folder, outcome):
    """Installs both operators, Kueue with the values that this outcome has for it."""
    with running_control_plane(folder, crds=False) as plane:
        queues, stopping = Queues(Api(plane)), threading.Event()

        def tick():
            while not stopping.wait(0.1):
                queues.kubelet.tick()

        thread = threading.Thread(target=tick)
        thread.start()
        try:
            queues.install(outcome)
            yield queues
        finally:
            stopping.set()
            thread.join()
            queues.api.closed.set()


class Queues:
    def __init__(self, api):
        self.api, self.plane = api, api.plane
        self.kubelet = Kubelet(api, Containers(api))

    def install(self, outcome):
        folder = self.plane.folder
        (chart,) = [c.source for c in outcome.built.components if c.name == "kueue-operator"]
        (folder / "values.yaml").write_text(yaml.safe_dump(chart.values))
        options = ["--namespace", chart.namespace, "--values", folder / "values.yaml"]
        self.plane.create_nodes([node("control")])
        mpi = module_folder("github.com/kubeflow/mpi-operator") / "manifests/overlays/standalone"
        self.plane.apply([namespace(chart.namespace), *kustomize(mpi, quiet=False)])
        self.plane.apply(helm("template", chart.name, kueue_chart(folder / "chart"), *options))

    def apply_when_ready(self, objects):
        """The webhooks refuse everything until Kueue has started."""

        def is_applied():
            self.plane.servers.assert_running()
            refusal = self.plane.apply(objects, check=False).stderr
            assert "Invalid value" not in refusal and "denied" not in refusal, refusal
            return not refusal

        wait_until(is_applied, "Kueue's webhooks", timeout=120)

    def set_up(self, compiled):
        """The nodes, namespaces and queues of a spec. Gives its workloads' objects, by name."""
        cluster, built = compiled.outcome.cluster, compiled.outcome.built
        components = {each.name: each.objects for each in built.components}
        self.plane.create_nodes(predicted_nodes(compiled))
        self.plane.apply(components["namespaces"])
        wait_for_namespaces(self.plane, components["namespaces"])
        self.plane.apply([*channel_objects(cluster, built.objects()), *_claims(cluster)])
        if claims := list(built.objects("PersistentVolumeClaim")):
            self.plane.apply(list(map(volume_for, claims)))
        self.apply_when_ready(components["queues"])
        for name in (obj["metadata"]["name"] for obj in built.objects("ClusterQueue")):
            self.plane.kubectl("wait", "--for=condition=Active", f"clusterqueue/{name}")
        own = {name: components[f"workload-{name}"] for name in cluster.workloads}
        return {n: [o for o in own[n] if o["kind"] not in _NOT_INSTALLED] for n in own}

    def gpu_pods(self):
        pods = (p for p in self.api.list(PODS) if "deletionTimestamp" not in p["metadata"])
        return [pod for pod in pods if any(map(is_gpu_resource, pod_requests(pod)))]

    def running(self):
        """How many GPU pods of each workload run."""
        pods = (pod for pod in self.gpu_pods() if pod["status"]["phase"] == "Running")
        return Counter(labels_of(pod).get(NAME_LABEL) for pod in pods)

    def settle(self, quiet_seconds=2):
        """Waits until Kueue has answered every Workload, and nothing has changed for a while."""
        seen, since = None, time.monotonic()

        def is_calm():
            nonlocal seen, since
            self.plane.servers.assert_running()
            answers = [condition(each, "QuotaReserved") for each in self.api.list(WORKLOADS)]
            now = json.dumps([answers, [pod["status"] for pod in self.gpu_pods()]])
            if now != seen or not all(answers):
                seen, since = now, time.monotonic()
            return time.monotonic() > since + quiet_seconds

        wait_until(is_calm, "the queues", timeout=180)
        return self.running()


def _claims(cluster):
    """Those that the spec says exist, each with a volume."""
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = [
        make("v1", "PersistentVolumeClaim", volume.claim, workload.namespace, spec=spec)
        for workload in cluster.workloads.values()
        for volume in workload.spec.volumes.values()
        if volume.claim
    ]
    return [*map(volume_for, claims), *claims]
