"""The networks that pods attach, and the resources and address pools behind them."""

from tests.rules.tables import (
    IB,
    Case,
    app,
    carried,
    fabric,
    load,
    main,
    mpi,
    own_pod,
    patch,
    rule_tests,
)
from tests.support.repo import OPENSHIFT


def attaching(networks, limits="nvidia.com/gpu: 1, nvidia.com/ib_0: 1", namespace="default"):
    annotations = f"annotations: {{k8s.v1.cni.cncf.io/networks: '{networks}'}}"
    return own_pod(limits, metadata=annotations, namespace=namespace)


CASES = [
    Case(
        rule="network-not-visible",
        given=[OPENSHIFT, IB, mpi("fabric: ib")],
        bad=fabric("namespace: nets"),
        good=fabric("namespace: w"),
        at="workloads.w.fabric",
        says="its networks are in nets",
    ),
    Case(
        rule="fabric-on-host-network",
        given=[IB, mpi("fabric: ib")],
        bad=load("pod: {hostNetwork: true}"),
        good=load("pod: {hostNetwork: false}"),
        at="workloads.w.pod.hostNetwork",
        says="uses the host's network",
    ),
    Case(
        rule="dangling-reference",
        given=[IB, mpi("fabric: ib, rails: [0]")],
        bad=patch("SriovIBNetwork", "remove", "ib-0"),
        good=patch("SriovIBNetwork", "remove", "ib-1"),
        at="patches.x",
        says="the network default/ib-0",
    ),
    Case(
        rule="dangling-reference",
        given=[IB],
        bad=patch("IPPool", "remove", "ib-0"),
        good=patch("IPPool", "metadata: {labels: {a: b}}"),
        at="patches.x",
        says="IPPool",
    ),
    Case(
        rule="dangling-reference",
        given=[IB],
        bad=patch("SriovIBNetwork", "spec: {resourceName: ib_9}", "ib-0"),
        good=patch("SriovIBNetwork", "spec: {resourceName: ib_1}", "ib-0"),
        at="patches.x",
        says="SR-IOV resource ib_9",
    ),
    Case(
        rule="dangling-reference",
        given=[IB],
        bad=attaching("ib-8"),
        good=attaching('[{"name": "ib-0"}]'),
        at="Pod",
        says="network default/ib-8",
        fix="default/ib-",
    ),
    Case(
        rule="dangling-reference",
        given=[IB, app()],
        bad=attaching("ib-0", namespace="w"),
        good=attaching("default/ib-0@net1", namespace="w"),
        at="Pod",
        says="network w/ib-0",
        fix='"default/ib-0"',
    ),
    Case(
        rule="network-not-visible",
        given=[OPENSHIFT, IB, "fabrics: {ib: {namespace: nets}}"],
        bad=attaching("nets/ib-0", "nvidia.com/gpu: 1"),
        good=attaching("nets/ib-0", "nvidia.com/gpu: 1", "nets"),
        at="Pod",
        says="cannot attach the network nets/ib-0",
    ),
    Case(
        rule="network-without-vf",
        given=[IB],
        bad=attaching("ib-0,ib-1"),
        good=attaching("ib-0"),
        at="Pod",
        says="too few nvidia.com/ib_1",
    ),
    Case(
        rule="addresses-repeat-across-nodes",
        given=[],
        bad=carried(
            "k8s.cni.cncf.io/v1",
            "NetworkAttachmentDefinition",
            """spec: {config: '{"type": "macvlan", "ipam": {"type": "host-local"}}'}""",
        ),
        good=carried(
            "k8s.cni.cncf.io/v1",
            "NetworkAttachmentDefinition",
            """spec: {config: '{"type": "bridge", "ipam": {"type": "host-local"}}'}""",
        ),
        at="NetworkAttachmentDefinition",
        says="the same addresses",
    ),
    Case(
        rule="network-without-vf",
        given=[IB, app("annotations: {k8s.v1.cni.cncf.io/networks: default/ib-1}")],
        bad=load("fabric: ib, rails: [0]"),
        good=main("resources: {limits: {nvidia.com/ib_1: 1}}"),
        at="workloads.w.annotations.k8s.v1.cni.cncf.io/networks",
        says="too few nvidia.com/ib_1",
    ),
    Case(
        rule="fabric-on-host-network",
        given=[IB, app("fabric: ib")],
        bad=patch("Deployment", "spec: {template: {spec: {hostNetwork: true}}}"),
        good={},
        at="patches.x",
        says="host's network",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
