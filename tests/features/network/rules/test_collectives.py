"""NCCL's and Gloo's settings against a pod's interfaces and rails."""

from tests.rules.tables import IB, ROCE, ROUTED, Case, app, load, mpi, patch, pod_with, rule_tests

CASES = [
    Case(
        rule="rails-cannot-reach-each-other",
        given=[ROCE, app("fabric: ib, replicas: 2")],
        bad={},
        good=load("env: {NCCL_CROSS_NIC: '0'}"),
        at="workloads.w.fabric",
        says="2 unrouted rails",
    ),
    Case(
        rule="rails-cannot-reach-each-other",
        given=[ROCE, mpi("fabric: ib, env: {NCCL_CROSS_NIC: '1'}")],
        bad={},
        good=ROUTED,
        at="workloads.w.env.NCCL_CROSS_NIC",
        says="without NCCL_CROSS_NIC=0",
    ),
    Case(
        rule="interface-not-in-pod",
        given=[IB, mpi("fabric: ib")],
        bad=load("env: {NCCL_SOCKET_IFNAME: ib0}"),
        good=load("env: {NCCL_SOCKET_IFNAME: net1}"),
        at="workloads.w.env.NCCL_SOCKET_IFNAME",
        says="ib0",
    ),
    Case(
        rule="interface-not-in-pod",
        given=[pod_with("env: [{name: NCCL_SOCKET_IFNAME, value: 'bond0,ens'}]")],
        bad={},
        good=patch("Pod", "spec: {hostNetwork: true}"),
        at="Pod",
        says="bond0,ens",
    ),
    Case(
        rule="interface-not-in-pod",
        given=[app()],
        bad=load("env: {GLOO_SOCKET_IFNAME: '^lo'}"),
        good=load("env: {NCCL_SOCKET_IFNAME: '^docker,lo'}"),
        at="workloads.w.env.GLOO_SOCKET_IFNAME",
        says="only NCCL understands",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
