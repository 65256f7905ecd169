"""A workload's command, claims, host name and labels."""

from tests.rules.tables import SD, Case, app, load, mpi, pool, rule_tests, volume

CASES = [
    Case(
        rule="claim-cannot-be-shared",
        given=[mpi()],
        bad=volume(""),
        good=volume("accessMode: ReadWriteMany"),
        at="workloads.w.volumes.v",
        says="several nodes",
    ),
    Case(
        rule="claim-cannot-be-shared",
        given=[app(), volume("accessMode: ReadWriteOncePod")],
        bad=load("replicas: 2"),
        good={},
        at="workloads.w.volumes.v.accessMode",
        says="2 pods would share",
    ),
    Case(
        rule="claim-on-several-nodes",
        given=[SD, load("replicas: 2")],
        bad={},
        good=pool("nodes: n1"),
        at="workloads.w",
        says="2 pods of w on 2 nodes",
    ),
    Case(
        rule="host-exposed-twice",
        given=[app("port: 80, expose: {host: a.example.com}", "a"), SD],
        bad=load("expose: {host: a.example.com}"),
        good=load("expose: {host: b.example.com}"),
        at="workloads.w.expose.host",
        says="leads to a already",
    ),
    Case(
        rule="workload-label-reserved",
        given=[],
        bad=app("labels: {gpufleet.io/workload: x}"),
        good=app("labels: {app.kubernetes.io/name: x}"),
        at="workloads.w.labels.gpufleet.io/workload",
        says="gpufleet sets",
    ),
    Case(
        rule="command-is-one-word",
        given=[app()],
        bad=load("command: [python train.py]"),
        good=load("command: ['/opt/my app/run']"),
        at="workloads.w.command",
        says="is taken for one word",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
