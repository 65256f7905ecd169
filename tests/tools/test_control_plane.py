import json

from tests.support.control_plane import node, wait_until
from tests.tools.schema_cases import CRD, INVALID, VALID


def test_the_control_plane_admits_strictly_and_schedules(fresh_control_plane):
    plane = fresh_control_plane
    pool = {
        "apiVersion": "nv-ipam.nvidia.com/v1alpha1",
        "kind": "IPPool",
        "metadata": {"name": "rail"},
        "spec": {"subnet": "192.168.0.0/24", "perNodeBlockSize": 8},
    }
    plane.apply([pool])
    pool["spec"]["gatewy"] = "192.168.0.1"
    assert "gatewy" in plane.apply([pool], check=False).stderr

    taint = {"key": "reserved", "effect": "NoSchedule"}
    plane.create_nodes(
        [
            node("open", {"pool": "t4"}, allocatable={"nvidia.com/gpu": 2}),
            node("tainted", {"pool": "t4"}, [taint], {"nvidia.com/gpu": 2}),
        ]
    )
    container = {"name": "main", "image": "load", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    template = {
        "metadata": {"labels": {"app": "load"}},
        "spec": {"nodeSelector": {"pool": "t4"}, "containers": [container]},
    }
    spec = {"replicas": 3, "selector": {"matchLabels": {"app": "load"}}, "template": template}
    plane.apply(
        [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": spec}]
    )

    def decided():
        pods = [pod for pod in plane.get("pods") if pod["status"].get("conditions")]
        return pods if len(pods) == 3 else None

    nodes = sorted(pod["spec"].get("nodeName", "") for pod in wait_until(decided))
    assert nodes == ["", "open", "open"]


def test_the_api_server_agrees_with_the_strict_schemas(fresh_control_plane):
    plane = fresh_control_plane
    plane.apply([CRD])
    wait_until(lambda: plane.apply(VALID[:1], "--dry-run=server", check=False).returncode == 0)
    plane.apply(VALID, "--dry-run=server")
    for invalid, fault in INVALID:
        done = plane.apply([invalid], "--dry-run=server", "--output=json", check=False)
        # In a few places the server drops an unknown field in silence, even when strict.
        if done.returncode == 0:
            path, _, message = fault.partition(": ")
            assert message.startswith("unknown field"), fault
            *parents, name = path.split(".")
            stored = json.loads(done.stdout)
            for parent in parents:
                stored = stored[parent]
            assert name not in stored, fault
