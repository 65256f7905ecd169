"""The real Karpenter on its own simulated cloud, KWOK, and a stand-in for each node's start.

KWOK takes the place of AWS, so a NodePool's class is changed to one of KWOK's.
"""

import json
from contextlib import contextmanager
from copy import deepcopy

from gpufleet.features.autoscaling.build import CAPACITY_TYPE, NODE_POOL_LABEL
from gpufleet.kube.selectors import ZONE
from gpufleet.model.cluster import EFA_RESOURCE
from tests.lab.programs import lab_program, module_folder
from tests.lab.rig.api import Api, condition, labels_of
from tests.lab.rig.kubelet import NODES
from tests.support.control_plane import free_ports, install_crds, running_control_plane

CLAIMS = "karpenter.sh/v1/nodeclaims"
ZONES = ("us-east-1a", "us-east-1b")
_CLASS = {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"}


@contextmanager
def simulated_cloud(folder, pools):
    with running_control_plane(folder, crds=False) as plane:
        source = module_folder("sigs.k8s.io/karpenter")
        install_crds(plane, [source / "pkg/apis/crds", source / "kwok/apis/crds"])
        cloud = Cloud(Api(plane), pools)
        try:
            yield cloud
        finally:
            cloud.api.closed.set()


def _size(machine):
    return {"cpu": str(machine.vcpus), "memory": f"{machine.memory_gib}Gi", "pods": "110"}


def _instance_type(pool):
    """As AWS describes it: with whole GPUs, and cheaper as a spot instance or in another zone."""
    offerings = [
        {
            "Price": price / (index + 1),
            "Requirements": [
                {"key": key, "operator": "In", "values": [value]}
                for key, value in ((CAPACITY_TYPE, kind), (ZONE, zone))
            ],
        }
        for kind, price in (("on-demand", 10), ("spot", 3))
        for index, zone in enumerate(ZONES)
    ]
    devices = {"nvidia.com/gpu": pool.machine.gpus, EFA_RESOURCE: pool.machine.efa_devices}
    return {
        "name": pool.machine_id,
        "offerings": offerings,
        "architecture": pool.machine.arch,
        "operatingSystems": ["linux"],
        "resources": _size(pool.machine) | {key: str(n) for key, n in devices.items()},
    }


class Cloud:
    def __init__(self, api, pools):
        self.api, self.plane, self.pools = api, api.plane, pools
        node_class = {"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": _CLASS["kind"]}
        self.plane.apply([node_class | {"metadata": {"name": _CLASS["name"]}}])

    def apply(self, objects):
        objects = deepcopy(objects)
        for obj in objects:
            if obj["kind"] == "NodePool":
                obj["spec"]["template"]["spec"]["nodeClassRef"] = _CLASS
        self.plane.apply(objects)

    def start_karpenter(self):
        types = {pool.machine_id: _instance_type(pool) for pool in self.pools.values()}
        listing = self.plane.folder / "instance-types.json"
        listing.write_text(json.dumps(list(types.values())))
        metrics, health = map(str, free_ports(2))
        env = {
            "KUBECONFIG": str(self.plane.kubeconfig),
            "INSTANCE_TYPES_FILE_PATH": str(listing),
            "FEATURE_GATES": "NodeOverlay=true",
            "DISABLE_LEADER_ELECTION": "true",
            "METRICS_PORT": metrics,
            "HEALTH_PROBE_PORT": health,
        }
        self.plane.servers.start("karpenter", path=lab_program("karpenter"), env=env)

    def boot_new_nodes(self):
        """Each becomes Ready, and offers what its pool's device plugins would."""
        self.plane.servers.assert_running()
        for node in self.api.list(NODES):
            if not condition(node, "Ready"):
                pool = self.pools[labels_of(node)[NODE_POOL_LABEL]]
                offered = {key: str(number) for key, number in pool.advertised.items()}
                resources = {"nvidia.com/gpu": "0"} | _size(pool.machine) | offered
                status = {"capacity": resources, "allocatable": resources}
                status["conditions"] = [{"type": "Ready", "status": "True"}]
                self.api.patch(NODES, node, {"status": status}, "/status")

    def claims(self, pool):
        return [c for c in self.api.list(CLAIMS) if labels_of(c)[NODE_POOL_LABEL] == pool]

    def first_launched(self, pool):
        """How many nodes Karpenter first decided on for a pool.

        KWOK gives a node that is starting no NodeOverlay (kwok/cloudprovider, toNode), so a
        later round that comes before `boot_new_nodes` may add one.
        """
        lines = (self.plane.folder / "karpenter.log").read_text().splitlines()
        created = (json.loads(line) for line in lines if '"created nodeclaim"' in line)
        rounds = [each["reconcileID"] for each in created if each["NodePool"]["name"] == pool]
        return rounds.count(rounds[0]) if rounds else 0
