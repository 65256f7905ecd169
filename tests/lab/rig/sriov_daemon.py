"""A stand-in for the SR-IOV config daemon. The real operator decides which nodes change, and when.

The daemon only reports the ports, and asks for a drain whenever the wanted ports are other ones.
"""

from tests.lab.rig.api import name_of
from tests.lab.rig.kubelet import NODES

STATES = "sriovnetwork.openshift.io/v1/sriovnetworknodestates"
_WANTED, _CURRENT = (f"sriovnetwork.openshift.io/{key}-state" for key in ("desired", "current"))


def _wanted_ports(state):
    ports = state.get("spec", {}).get("interfaces") or ()
    return {port["name"]: (port["numVfs"], port.get("mtu"), port["linkType"]) for port in ports}


class SriovDaemons:
    def __init__(self, api, kubelet, machines):
        self.api, self.kubelet = api, kubelet
        self.machines = {machine.name: machine for machine in machines}
        # What each node's ports are set to.
        self.applied = {}
        self._asked = set()

    def tick(self):
        nodes = {run.node for run in self.kubelet.running("sriov-network-config-daemon")}
        for state in self.api.watched(STATES) if nodes else ():
            name, wanted = name_of(state), _wanted_ports(state)
            current = state["metadata"].get("annotations", {}).get(_CURRENT)
            if name not in nodes:
                continue
            if name not in self.applied:
                self.applied[name] = {}
                self._report(state)
            elif name in self._asked and current == "DrainComplete":
                self.applied[name] = wanted
                self._asked.remove(name)
                self._ask(state, "Idle")
            elif name not in self._asked and current == "Idle" and wanted != self.applied[name]:
                self._asked.add(name)
                self._ask(state, "Drain_Required")

    def unsettled(self):
        for state in self.api.list(STATES):
            is_idle = state["metadata"].get("annotations", {}).get(_CURRENT) == "Idle"
            if not is_idle or _wanted_ports(state) != self.applied.get(name_of(state)):
                yield f"the ports of {name_of(state)} are not set up"

    def _ask(self, state, what):
        self.api.annotate(STATES, state, {_WANTED: what})
        node = {"metadata": {"name": name_of(state)}}
        self.api.annotate(NODES, node, {"sriovnetwork.openshift.io/state": what})

    def _report(self, state):
        interfaces = [
            {
                "name": port.name,
                "pciAddress": f"0000:{index + 16:02x}:00.0",
                "vendor": "15b3",
                "deviceID": "101b",
                "driver": "mlx5_core",
                "linkType": "IB" if port.name.startswith("ib") else "ETH",
                "mtu": 1500,
                "totalvfs": 128,
            }
            for index, port in enumerate(self.machines[name_of(state)].ports)
        ]
        status = {"interfaces": interfaces, "syncStatus": "Succeeded"}
        self.api.patch(STATES, state, {"status": status}, "/status")
