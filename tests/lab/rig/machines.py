"""The lab's hardware, and stand-ins for the pods that report it: nfd-worker, GFD, device plugins.

The real device plugin and GFD are judged apart, in `tests/lab/device_plugin/`.
"""

from typing import NamedTuple

import yaml

from gpufleet.model.pools import POOL_LABEL
from tests.lab.rig.api import labels_of, name_of
from tests.lab.rig.kubelet import NODES
from tests.support.control_plane import NODE_RESOURCES, node
from tests.support.nodes import gfd_labels, parse_taint

CONTROL = "control"
FEATURES = "nfd.k8s-sigs.io/v1alpha1/nodefeatures"
_SYSTEM = {
    "kernel-version.full": "6.8.0-85-generic",
    "system-os_release.ID": "ubuntu",
    "system-os_release.VERSION_ID": "24.04",
}


class Machine(NamedTuple):
    name: str
    # The pool whose hardware it has. It need not stay in that pool.
    like: object = None

    @property
    def ports(self):
        return self.like.ports if self.like else ()

    @property
    def devices(self):
        if not self.like:
            return []
        gpu = {"class": "0302", "vendor": "10de", "device": self.like.gpu.pci_device_ids[0]}
        classes = {"0207" if port.name.startswith("ib") else "0200" for port in self.ports}
        return [gpu, *({"class": each, "vendor": "15b3", "device": "101b"} for each in classes)]

    def node(self):
        """It has only a kubelet's labels, and what the missing Network Operator would set."""
        role = "worker" if self.like else "control-plane"
        labels = {f"node-role.kubernetes.io/{role}": "", "beta.kubernetes.io/os": "linux"}
        if self.ports:
            labels["network.nvidia.com/operator.mofed.wait"] = "false"
        # The second keeps the operators' own pods out of the way of a drain.
        taints = [*self.like.spec.tolerate, "gpus:PreferNoSchedule"] if self.like else []
        made = node(self.name, labels, map(parse_taint, taints))
        # nfd-master's patch fails on a node without annotations.
        made["metadata"]["annotations"] = {"lab": "true"}
        made["status"]["nodeInfo"] = {"containerRuntimeVersion": "containerd://2.1.4"}
        return made


def machines_of(cluster, names=None):
    """`names` has more nodes by pool: those of a pattern, or spares with the same hardware."""
    return [Machine(CONTROL)] + [
        Machine(name, pool)
        for pool in cluster.pools.values()
        for name in [*pool.nodes, *(names or {}).get(pool.name, ())]
    ]


class NodeAgents:
    def __init__(self, api, kubelet, machines):
        self.api, self.kubelet = api, kubelet
        self.machines = {machine.name: machine for machine in machines}
        # The pools of the last commit, which tell what the plugins advertise.
        self.pools = {}
        self._reported = {}

    def tick(self):
        nodes = {name_of(each): each for each in self.api.watched(NODES)}
        for run in self.kubelet.running():
            # These pods look again when they start, and when their node gets another config.
            pool = labels_of(nodes[run.node]).get(POOL_LABEL)
            cause = pool, labels_of(nodes[run.node]).get("nvidia.com/mig.config")
            uid = run.pod["metadata"]["uid"]
            if self._reported.get(uid) == cause:
                continue
            self._reported[uid], machine = cause, self.machines[run.node]
            if run.family.endswith("node-feature-discovery-worker"):
                self._publish(run, "worker", self._features(run, machine))
            elif run.family == "gpu-feature-discovery":
                self._publish(run, "gfd", {"labels": self._gpu_labels(machine, pool)})
            elif run.family == "nvidia-device-plugin-daemonset":
                self._advertise(nodes[run.node], machine, self.pools.get(pool))

    def _features(self, run, machine):
        (source,) = [v["configMap"] for v in run.pod["spec"]["volumes"] if "configMap" in v]
        data = self.api.get("v1/configmaps", source["name"], run.pod["metadata"]["namespace"])
        pci = yaml.safe_load(data["data"]["nfd-worker.conf"])["sources"]["pci"]
        labels = _SYSTEM | {
            f"pci-{'_'.join(device[field] for field in pci['deviceLabelFields'])}.present": "true"
            for device in machine.devices
            if device["class"].startswith(tuple(pci["deviceClassWhitelist"]))
        }
        devices = [{"attributes": device} for device in machine.devices]
        return {
            "labels": {f"feature.node.kubernetes.io/{key}": v for key, v in labels.items()},
            "features": {
                "attributes": {"system.name": {"elements": {"nodename": machine.name}}},
                "instances": {"pci.device": {"elements": devices}},
            },
        }

    def _gpu_labels(self, machine, pool):
        """Only those that operands and workloads select on."""
        labels = gfd_labels(self.pools.get(pool, machine.like))
        mps = labels["nvidia.com/mps.capable"] if pool in self.pools else "false"
        return {
            "nvidia.com/mig.capable": labels["nvidia.com/mig.capable"],
            "nvidia.com/mps.capable": mps,
            "nvidia.com/mig.config.state": "success",
        }

    def _publish(self, run, source, spec):
        metadata = {
            "name": f"{run.node}-{source}",
            "namespace": run.pod["metadata"]["namespace"],
            "labels": {"nfd.node.kubernetes.io/node-name": run.node},
        }
        kind = {"apiVersion": FEATURES.rpartition("/")[0], "kind": "NodeFeature"}
        feature = {**kind, "metadata": metadata, "spec": spec}
        if not self.api.create(FEATURES, feature):
            self.api.patch(FEATURES, feature, {"spec": spec})

    def _advertise(self, node, machine, pool):
        offered = pool.advertised if pool else {"nvidia.com/gpu": machine.like.spec.gpus_per_node}
        gone = {key: None for key in node["status"]["capacity"] if key not in NODE_RESOURCES}
        resources = gone | {key: str(number) for key, number in offered.items()}
        status = {"capacity": resources, "allocatable": resources}
        self.api.patch(NODES, node, {"status": status}, "/status")
