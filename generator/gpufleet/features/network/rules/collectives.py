"""NCCL's and Gloo's settings against the interfaces and rails that a pod has."""

from collections.abc import Iterator

from gpufleet.extension.inspection import at_key, blame, is_on
from gpufleet.extension.object_checks import Flaw, checks_containers
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, warning
from gpufleet.kube.containers import Container
from gpufleet.kube.objects import describe, dig, dig_map, pod_templates
from gpufleet.kube.quantities import pod_requests

_NCCL = "NVIDIA/nccl docs/userguide/source/env.rst"
# The primary network's, those that Multus adds, and the loopback.
_POD_INTERFACES = ("eth", "net", "lo")

UNROUTED = warning(
    "rails-cannot-reach-each-other",
    reason="RoCE rails without routes cannot reach each other, and by default NCCL may pair "
    "different rails, which times out. Before stack 26.7-2, only `type: mpi` gets the remedy.",
    fix='Add `NCCL_CROSS_NIC: "0"` to `env`, choose one rail in `rails`, or route the fabric.',
    source=_NCCL,
)
NO_SUCH_INTERFACE = warning(
    "interface-not-in-pod",
    reason="A pod has eth0, and net1, net2 and so on for its rails, whatever the host calls its "
    "ports. NCCL also takes a prefix, or ^ to exclude one. Gloo takes only whole names.",
    fix="Use eth0. The ranks meet over it, and NCCL still moves their data over RDMA.",
    source=f"{_NCCL}; pytorch/pytorch torch/csrc/distributed/c10d/ProcessGroupGloo.cpp",
)


@checks_outcome(UNROUTED)
def ranks_keep_to_their_rails(outcome: Outcome) -> Iterator[Problem]:
    fabrics = [each for each in outcome.cluster.fabrics.values() if each.has_isolated_rails]
    if not fabrics:
        return
    name = "NCCL_CROSS_NIC"
    # A launcher sets the variables of its workers' ranks.
    settings = {id(c.obj): c.variables[name] for c in outcome.containers if name in c.variables}
    for obj in outcome.built.objects():
        is_safe = settings.get(id(obj), "") in ("0", None)
        for template, pods in () if is_safe else pod_templates(obj):
            requests = pod_requests(template)
            for fabric in () if pods in (0, 1) else fabrics:
                if (rails := sum(each.resource in requests for each in fabric.networks)) > 1:
                    uses = f"uses {rails} unrouted rails of fabric {fabric.name}"
                    problem = blame(outcome, obj, name, f"{describe(obj)} {uses} without {name}=0")
                    yield at_key(outcome, problem, "fabric")


def _may_have(container: Container, prefix: str) -> bool:
    if any(own.startswith(prefix) or prefix.startswith(own) for own in _POD_INTERFACES):
        return True
    return any(
        is_on(pod, "spec", "hostNetwork")
        or dig(pod, "spec", "resourceClaims")
        # An annotation can give an attachment any name.
        or any(f"{mark}{prefix}" in str(dig_map(pod, "metadata", "annotations")) for mark in '@"')
        for pod, _ in pod_templates(container.obj)
    )


@checks_containers(NO_SUCH_INTERFACE)
def interfaces_exist(outcome: Outcome, container: Container) -> Iterator[Flaw]:
    for name in ("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME"):
        value = container.variables.get(name)
        if not value or "$" in value:
            continue
        names = value.lstrip("=").split(",")
        if name.startswith("GLOO") and value[0] in "^=":
            yield name, f"starts {name} with {value[0]}, which only NCCL understands"
        elif value[0] != "^" and not any(_may_have(container, each) for each in names):
            yield name, f"sets {name} to {value[:80]}, which no interface of its pod is called"
