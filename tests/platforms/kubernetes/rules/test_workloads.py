"""A workload's command, claims, host name and labels."""

from tests.rules.tables import SD, Case, app, carried, load, mpi, patch, pool, rule_tests, volume


def ingress(path, annotations=""):
    backend = "backend: {service: {name: x, port: {number: 80}}}"
    rule = f"host: a.example.com, http: {{paths: [{{path: {path}, pathType: Prefix, {backend}}}]}}"
    keys = f"metadata: {{annotations: {{{annotations}}}}}, spec: {{rules: [{{{rule}}}]}}"
    return carried("networking.k8s.io/v1", "Ingress", keys)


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
        says="2 pods of Deployment w/w may lie on several nodes",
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
    Case(
        rule="host-exposed-twice",
        given=[app("port: 80, expose: {host: a.example.com}")],
        bad=ingress("/"),
        good=ingress("/api"),
        at="Ingress",
        says="leads to w already",
    ),
    Case(
        rule="claim-on-several-nodes",
        given=[app(), volume("")],
        bad=patch("Deployment", "spec: {replicas: 3}"),
        good=patch("Deployment", "spec: {replicas: 1}"),
        at="patches.x",
        says="3 pods",
    ),
    Case(
        rule="claim-cannot-be-shared",
        given=[app("replicas: 2"), volume("accessMode: ReadWriteMany")],
        bad=patch("PersistentVolumeClaim", "spec: {accessModes: [ReadWriteOncePod]}"),
        good={},
        at="patches.x",
        says="2 pods would share",
    ),
    Case(
        rule="host-exposed-twice",
        given=[app("port: 80, expose: {host: a.example.com}")],
        bad=ingress("/"),
        good=ingress("/", "kubernetes.io/ingress.class: internal"),
        at="Ingress",
        says="a.example.com leads to w",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
