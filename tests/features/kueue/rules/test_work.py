"""Final jobs and pods in a queued namespace."""

from tests.rules.tables import (
    QUEUED,
    RACKS,
    Case,
    app,
    load,
    main,
    mpi,
    ops,
    own_pod,
    patch,
    rule_tests,
    torch,
)

ANYWHERE = "annotations: {kueue.x-k8s.io/podset-unconstrained-topology: 'true'}"
REQUIRED = "kueue.x-k8s.io/podset-required-topology"
LAUNCHER = "/spec/mpiReplicaSpecs/Launcher/template/spec/containers/0/command"


CASES = [
    Case(
        rule="queue-cannot-admit",
        given=[QUEUED, app("type: job, tenant: t")],
        bad=load("labels: {kueue.x-k8s.io/queue-name: fast}"),
        good=load("labels: {kueue.x-k8s.io/queue-name: default}"),
        at="workloads.w.labels.kueue.x-k8s.io/queue-name",
        says="names the LocalQueue t/fast",
    ),
    Case(
        rule="queue-cannot-admit",
        given=[QUEUED, app("type: job, tenant: t")],
        bad=patch("WorkloadPriorityClass", "remove", "gpufleet-job-normal"),
        good=patch("WorkloadPriorityClass", "remove", "gpufleet-job-low"),
        at="workloads.w",
        says="names the priority class gpufleet-job-normal",
    ),
    Case(
        rule="queue-cannot-admit",
        given=[QUEUED],
        bad=own_pod("example.com/fpga: 1", namespace="t"),
        good=[app("tenant: t"), main("resources: {limits: {example.com/fpga: 1}}")],
        at="Pod",
        says="asks for example.com/fpga",
    ),
    Case(
        rule="queue-cannot-admit",
        given=[QUEUED],
        bad=own_pod(keys="resourceClaims: [{name: c, resourceClaimName: c}]", namespace="t"),
        good=own_pod(namespace="t"),
        at="Pod",
        says="shares a ResourceClaim",
    ),
    Case(
        rule="queue-cannot-admit",
        given=[QUEUED, RACKS],
        bad=own_pod(namespace="t"),
        good=own_pod(metadata=ANYWHERE, namespace="t"),
        at="Pod",
        says="asks for no topology",
    ),
    Case(
        rule="queue-cannot-admit",
        given=[QUEUED, RACKS, torch("tenant: t")],
        bad=load(f"annotations: {{{REQUIRED}: zone}}"),
        good=load(f"annotations: {{{REQUIRED}: nvidia.com/gpu.clique}}"),
        at="workloads.w.annotations.kueue.x-k8s.io/podset-required-topology",
        says="a topology that its pool lacks",
    ),
    Case(
        rule="queue-fights-git",
        given=[QUEUED, app("type: job, tenant: t")],
        bad=patch("Job", "spec: {suspend: true}"),
        good=patch("Job", "spec: {backoffLimit: 0}"),
        at="patches.x",
        says="sets `suspend`",
    ),
    Case(
        rule="queue-fights-git",
        given=[QUEUED, app("type: job, tenant: t")],
        bad=ops("Job", "/spec/template/spec/nodeSelector", "{a: b}"),
        good=ops("Job", "/spec/template/spec/nodeSelector/a", "b"),
        at="patches.x",
        says="would add its pool's labels",
    ),
    Case(
        rule="queued-launcher-does-not-wait",
        given=[QUEUED, mpi("tenant: t")],
        bad=ops("MPIJob", LAUNCHER, "[mpirun]"),
        good={},
        at="patches.x",
        says="does not wait for its workers",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
