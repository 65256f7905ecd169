"""Stand-ins for the DRA driver: the slices that its plugin publishes, and a domain's template."""

from gpufleet.features.nvlink.build import CHANNEL_CLASS, TEMPLATE_NAME
from gpufleet.kube.objects import dig, make

_API, _DRIVER = "resource.k8s.io/v1", "compute-domain.nvidia.com"


def _device(kind):
    return {"name": f"{kind}-0", "attributes": {"type": {"string": kind}, "id": {"int": 0}}}


def channel_objects(cluster, objects):
    """For the nodes of the cluster's racks, and the ComputeDomains among `objects`."""
    own = f"device.attributes['{_DRIVER}']"
    test = f"device.driver == '{_DRIVER}' && {own}.type == 'channel' && {own}.id == 0"
    found = [
        make(
            _API, "DeviceClass", CHANNEL_CLASS, spec={"selectors": [{"cel": {"expression": test}}]}
        )
    ]
    for node in (
        n for pool in cluster.pools.values() if pool.spec.nvlink_nodes for n in pool.nodes
    ):
        spec = {
            "driver": _DRIVER,
            "nodeName": node,
            "devices": [_device("channel"), _device("daemon")],
        }
        spec["pool"] = {"name": node, "generation": 1, "resourceSliceCount": 1}
        found.append(make(_API, "ResourceSlice", node, spec=spec))
    for domain in (obj for obj in objects if obj["kind"] == "ComputeDomain"):
        parameters = {"apiVersion": domain["apiVersion"], "kind": "ComputeDomainChannelConfig"}
        devices = {
            "requests": [{"name": "channel", "exactly": {"deviceClassName": CHANNEL_CLASS}}],
            "config": [
                {"requests": ["channel"], "opaque": {"driver": _DRIVER, "parameters": parameters}}
            ],
        }
        name, namespace = dig(domain, *TEMPLATE_NAME), domain["metadata"]["namespace"]
        found.append(
            make(
                _API, "ResourceClaimTemplate", name, namespace, spec={"spec": {"devices": devices}}
            )
        )
    return found
