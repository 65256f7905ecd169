"""Settings, zones and pods that keep a job from EFA."""

from tests.rules.tables import EFA, Case, app, load, mpi, policy, pool, rule_tests, values

JOB = mpi("gpus: 8, fabric: efa")
GROWING = pool("nodes: null, autoscale: {max: 3, nodeClass: gpu, zone: us-east-1a}")


def asks_for(devices):
    limits = f"limits: {{vpc.amazonaws.com/efa: {devices}}}"
    return app(f"gpus: 8, pod: {{containers: [{{name: main, resources: {{{limits}}}}}]}}")


CASES = [
    Case(
        rule="setting-breaks-efa",
        given=[EFA, JOB],
        bad=load("env: {NCCL_NET: 'IB'}"),
        good=load("env: {NCCL_NET: 'Libfabric'}"),
        at="workloads.w.env.NCCL_NET",
        says="sets NCCL_NET=IB",
    ),
    Case(
        rule="setting-breaks-efa",
        given=[EFA, JOB],
        bad=load("env: {NCCL_NET_PLUGIN: 'none'}"),
        good=load("env: {NCCL_NET_PLUGIN: 'ofi'}"),
        at="workloads.w.env.NCCL_NET_PLUGIN",
        says="sets NCCL_NET_PLUGIN=none",
    ),
    Case(
        rule="setting-breaks-efa",
        given=[EFA, JOB],
        bad=load("env: {FI_EFA_USE_DEVICE_RDMA: '1'}"),
        good=load("env: {FI_EFA_USE_DEVICE_RDMA: '0'}"),
        at="workloads.w.env.FI_EFA_USE_DEVICE_RDMA",
        says="sets FI_EFA_USE_DEVICE_RDMA=1",
    ),
    Case(
        rule="setting-breaks-efa",
        given=[EFA, JOB],
        bad=load("env: {FI_EFA_USE_HUGE_PAGE: '1'}"),
        good=load("env: {FI_EFA_USE_HUGE_PAGE: '0'}"),
        at="workloads.w.env.FI_EFA_USE_HUGE_PAGE",
        says="sets FI_EFA_USE_HUGE_PAGE=1",
    ),
    Case(
        rule="setting-breaks-efa",
        given=[EFA],
        bad=policy("gds: {enabled: true}"),
        good=[],
        at="patches.x",
        says="GPUDirect Storage",
    ),
    Case(
        rule="efa-across-zones",
        given=[EFA, GROWING],
        bad=pool("autoscale: {zone: null}"),
        good=[],
        at="pools.p.autoscale",
        says="names no zone",
    ),
    Case(
        rule="efa-may-be-missing",
        given=[EFA, GROWING, JOB],
        bad=app("", "other"),
        good=app("fabric: efa", "other"),
        at="workloads.other",
        says="has no EFA for later pods",
    ),
    Case(
        rule="efa-may-be-missing",
        given=[EFA, "nodeOS: bottlerocket"],
        bad=app("fabric: efa, gpus: 4"),
        good=app("fabric: efa, gpus: 8"),
        at="workloads.w.gpus",
        says="a part of a node",
    ),
    Case(
        rule="helm-value-breaks-stack",
        given=[EFA, pool("tolerate: ['a:NoSchedule']")],
        bad=values("efa", "tolerations: []"),
        good=[],
        at="operators.efa.values.tolerations",
        says="from tainted pool p",
    ),
    Case(
        rule="pod-larger-than-node",
        given=[EFA],
        bad=asks_for(33),
        good=asks_for(32),
        at="workloads.w.gpus",
        says="vpc.amazonaws.com/efa",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
