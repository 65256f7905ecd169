"""What a tenant may use: pools, quota and privilege."""

from tests.rules.tables import IB, MIG, Case, app, mpi, pool, rule_tests, second_pool, tenant
from tests.support.repo import OPENSHIFT

CASES = [
    Case(
        rule="tenant-pool-not-allowed",
        given=[second_pool(), tenant("pools: [q]")],
        bad=app("tenant: t, pool: p"),
        good=app("tenant: t, pool: q"),
        at="workloads.w.pool",
        says="tenant t may use q",
    ),
    Case(
        rule="tenant-pool-not-allowed",
        given=[second_pool(), tenant("pools: [q]")],
        bad=app("namespace: t, pool: p"),
        good=app("namespace: u, pool: p"),
        at="workloads.w.pool",
        says="w runs on pool p",
    ),
    Case(
        rule="tenant-not-privileged",
        given=[IB, app("tenant: t, fabric: ib")],
        bad=tenant(),
        good=tenant("privileged: true"),
        at="workloads.w.tenant",
        says="w uses RDMA",
    ),
    Case(
        rule="tenant-not-privileged",
        given=[OPENSHIFT, mpi("tenant: t")],
        bad=tenant(),
        good=tenant("privileged: true"),
        at="workloads.w.tenant",
        says="w uses MPI",
    ),
    Case(
        rule="quota-key-not-offered",
        given=[MIG, app("tenant: t")],
        bad=tenant("quota: {1g.5gb: 1}"),
        good=tenant("quota: {1g.6gb: 1}"),
        at="tenants.t.quota.1g.5gb",
        says="offers 1g.5gb",
        fix="Use one of: 1g.6gb.",
    ),
    Case(
        rule="quota-keys-collide",
        given=[MIG, second_pool(), tenant("quota: {gpu: 1, 1g.6gb: 2}")],
        bad=pool("migStrategy: single"),
        good={},
        at="tenants.t.quota.1g.6gb",
        says="both mean nvidia.com/gpu",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
