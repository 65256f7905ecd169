"""Pods that no autoscaler would launch a node for, and broken objects of Karpenter."""

from tests.rules.tables import (
    JOB,
    KARPENTER,
    SLICED,
    Case,
    app,
    carried,
    load,
    main,
    patch,
    pool,
    rule_tests,
)

RENAMED = pool("sharing: {rename: true}")


def node_pool(keys):
    return patch("NodePool", f"spec: {{{keys}}}")


def template(keys):
    return node_pool(f"template: {{spec: {{{keys}}}}}")


def overlay(keys):
    return patch("NodeOverlay", f"spec: {{{keys}}}")


def own_overlay(keys):
    ours = "requirements: [{key: karpenter.sh/nodepool, operator: In, values: [p]}]"
    body = f"spec: {{{ours}, capacity: {{nvidia.com/gpu: '16'}}, {keys}}}"
    return carried("karpenter.sh/v1alpha1", "NodeOverlay", body, namespace=None)


def node_class(release):
    body = f"spec: {{amiSelectorTerms: [{{alias: al2023@{release}}}]}}"
    return carried("karpenter.k8s.aws/v1", "EC2NodeClass", body, namespace=None)


CASES = [
    Case(
        rule="autoscaler-launches-nothing",
        given=[KARPENTER, app()],
        bad=load("pod: {nodeSelector: {example.com/a: b}}"),
        good=[load("pod: {nodeSelector: {example.com/a: b}}"), pool("labels: {example.com/a: b}")],
        at="workloads.w.pod",
        says="selects the label example.com/a",
    ),
    Case(
        rule="autoscaler-launches-nothing",
        given=[KARPENTER, app("memory: 1Gi")],
        bad=main("resources: {limits: {hugepages-2Mi: 1Gi}}"),
        good=[],
        at="workloads.w.pod",
        says="asks for hugepages-2Mi",
    ),
    Case(
        rule="autoscaler-launches-nothing",
        given=[KARPENTER, app(), SLICED, RENAMED],
        bad=patch("NodeOverlay", "remove"),
        good=[],
        at="workloads.w",
        says="asks for nvidia.com/gpu.shared",
    ),
    Case(
        rule="autoscaler-misjudges-nodes",
        given=[KARPENTER, SLICED, RENAMED],
        bad=pool("autoscale: {nodeClass: null}"),
        good=[],
        at="pools.p.sharing",
        says="seem unready",
    ),
    Case(
        rule="node-pool-broken",
        given=[KARPENTER],
        bad=pool("machine: null, gpu: l4, gpusPerNode: 1"),
        good=[],
        at="pools.p.autoscale.nodeClass",
        says="needs a `machine` of AWS",
    ),
    Case(
        rule="node-pool-broken",
        given=[KARPENTER],
        bad=pool("labels: {karpenter.sh/nodepool: q}"),
        good=pool("labels: {karpenter.sh/capacity-type: spot}"),
        at="pools.p.labels.karpenter.sh/nodepool",
        says="another karpenter.sh/nodepool",
    ),
    Case(
        rule="node-pool-broken",
        given=[KARPENTER],
        bad=node_pool("limits: null"),
        good=node_pool("limits: {cpu: '96'}"),
        at="patches.x",
        says="has no limit",
    ),
    Case(
        rule="node-pool-broken",
        given=[KARPENTER],
        bad=template("startupTaints: [{key: a, effect: NoSchedule}]"),
        good=[],
        at="patches.x",
        says="start-up taints",
    ),
    Case(
        rule="node-overlay-broken",
        given=[KARPENTER, SLICED],
        bad=overlay("requirements: []"),
        good=[],
        at="patches.x",
        says="changes every NodePool",
    ),
    Case(
        rule="node-overlay-broken",
        given=[KARPENTER, SLICED],
        bad=overlay("capacity: {vpc.amazonaws.com/efa: '1'}"),
        good=overlay("capacity: {hugepages-2Mi: 1Gi}"),
        at="patches.x",
        says="which voids it",
    ),
    Case(
        rule="node-overlay-broken",
        given=[KARPENTER, SLICED],
        bad=overlay("capacity: {nvidia.com/gpu: '4'}"),
        good=overlay("capacity: {nvidia.com/gpu: '16'}"),
        at="patches.x",
        says="does not give 16",
    ),
    Case(
        rule="node-overlay-broken",
        given=[KARPENTER, SLICED],
        bad=own_overlay(""),
        good=own_overlay("weight: 2"),
        at="NodeOverlay",
        says="with the weight of NodeOverlay",
    ),
    Case(
        rule="node-overlay-broken",
        given=[KARPENTER, SLICED],
        bad=template("requirements: []"),
        good=[],
        at="patches.x",
        says="allows other types",
    ),
    Case(
        rule="node-image-not-pinned",
        given=[KARPENTER],
        bad=node_class("latest"),
        good=node_class("v20260724"),
        at="EC2NodeClass",
        says="follows al2023@latest",
    ),
    Case(
        rule="autoscaler-evicts-jobs",
        given=[KARPENTER, app(), template("expireAfter: 720h")],
        bad=JOB,
        good=[],
        at="patches.x",
        says="lets nodes expire",
    ),
    Case(
        rule="autoscaler-evicts-jobs",
        given=[KARPENTER, app(), JOB],
        bad=node_pool("disruption: {consolidationPolicy: WhenEmptyOrUnderutilized}"),
        good=[],
        at="patches.x",
        says="consolidates nodes",
    ),
    Case(
        rule="eks-auto-mode",
        given=[KARPENTER, pool("autoscale: {nodeClass: null}")],
        bad=pool("selector: {eks.amazonaws.com/compute-type: auto}"),
        good=pool("selector: {eks.amazonaws.com/nodegroup: a}"),
        at="pools.p.selector.eks.amazonaws.com/compute-type",
        says="EKS Auto Mode",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
