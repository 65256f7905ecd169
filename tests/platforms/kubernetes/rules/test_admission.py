"""Pod Security, OpenShift's SCCs and quotas, in the namespaces that the tree itself defines."""

from tests.rules.tables import IB, SD, Case, app, carried, load, main, patch, rule_tests, tenant
from tests.support.repo import OPENSHIFT

CASES = [
    Case(
        rule="pod-not-admitted",
        given=[app("tenant: t, pod: {hostIPC: true}")],
        bad=tenant(),
        good=tenant("privileged: true"),
        at="workloads.w.pod",
        says="Pod Security level baseline in t refuses the pods of Deployment t/w for hostIPC",
    ),
    Case(
        rule="pod-not-admitted",
        given=[app()],
        bad=main("securityContext: {privileged: true}"),
        good=main("securityContext: {capabilities: {add: [KILL]}}"),
        at="workloads.w.pod",
        says="for privileged",
    ),
    Case(
        rule="pod-not-admitted",
        given=[IB, app(name="a"), app("fabric: ib")],
        bad=load("namespace: a"),
        good=load("namespace: b"),
        at="workloads.w",
        says="for IPC_LOCK",
    ),
    Case(
        rule="pod-not-admitted",
        given=[
            patch(
                "Namespace",
                "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}",
                "w",
            )
        ],
        bad=app(),
        good=SD,
        at="workloads.w",
        says="level restricted",
    ),
    Case(
        rule="pod-not-admitted",
        given=[OPENSHIFT, app("pod: {securityContext: {runAsUser: 1000}}")],
        bad={},
        good=carried(
            "rbac.authorization.k8s.io/v1",
            "RoleBinding",
            "subjects: [{kind: ServiceAccount, name: default}], roleRef: "
            "{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, "
            "name: 'system:openshift:scc:anyuid'}",
            namespace="w",
        ),
        at="workloads.w.pod",
        says="the restricted SCC refuses",
    ),
    Case(
        rule="quota-needs-requests",
        given=[
            app(),
            carried("v1", "ResourceQuota", "spec: {hard: {requests.cpu: '8'}}", namespace="w"),
        ],
        bad={},
        good=load("cpus: 1"),
        at="workloads.w",
        says="counts requests.cpu",
    ),
    Case(
        rule="pod-not-admitted",
        given=[],
        bad=patch(
            "Namespace",
            "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}",
            "gpu-operator",
        ),
        good=patch(
            "Namespace",
            "metadata: {labels: {pod-security.kubernetes.io/warn: restricted}}",
            "gpu-operator",
        ),
        at="patches.x",
        says="refuses its operator's DaemonSets",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
