"""Names that gpufleet derives from users' names. Nothing is ever cut short."""

from tests.rules.tables import ARGOCD, FLUX, Case, app, load, mpi, rule_tests, tenant
from tests.support.repo import OPENSHIFT

CASES = [
    Case(
        rule="name-too-long",
        given=[ARGOCD],
        bad=app(name="a" * 53),
        good=app(name="a" * 52),
        at="workloads." + "a" * 53,
        says="the Application c-workload-",
    ),
    Case(
        rule="name-too-long",
        given=[FLUX, mpi()],
        bad={"name": "c" * 42},
        good={"name": "c" * 41},
        at="name",
        says="mpi-operator-upstream",
    ),
    Case(
        rule="name-too-long",
        given=[OPENSHIFT, app("port: 80, expose: {}", "a" * 32)],
        bad={},
        good=load("expose: {host: a.example.com}", "a" * 32),
        at="workloads." + "a" * 32,
        says="the host name",
    ),
    Case(
        rule="name-not-a-host-name",
        given=[app(name="3d")],
        bad=load("port: 80", "3d"),
        good={},
        at="workloads.3d",
        says="cannot start with a digit",
    ),
    Case(
        rule="namespace-taken",
        given=[],
        bad=tenant(name="gpu-operator"),
        good=tenant(name="gpu-operators"),
        at="tenants.gpu-operator",
        says="the gpu operator",
    ),
    Case(
        rule="namespace-taken",
        given=[app(name="default")],
        bad={},
        good=load("namespace: default", "default"),
        at="workloads.default",
        says="the platform",
    ),
    Case(
        rule="namespace-taken",
        given=[app(name="argocd")],
        bad=ARGOCD,
        good=FLUX,
        at="workloads.argocd",
        says="the sync engine",
    ),
    Case(
        rule="namespace-taken",
        given=[tenant(name="w")],
        bad=mpi(),
        good=app("tenant: w"),
        at="workloads.w",
        says="belongs to tenant w",
        fix="tenant: w",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
