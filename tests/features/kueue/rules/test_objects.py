"""Kueue's own objects and settings, after patches."""

from tests.rules.tables import OPENSHIFT, QUEUED, RACKS, Case, ops, patch, pool, rule_tests, values


def tolerating(number):
    return pool(f"tolerate: {[f'k{index}:NoSchedule' for index in range(number)]}")


CASES = [
    Case(
        rule="queue-broken",
        given=[QUEUED],
        bad=patch("ResourceFlavor", "remove", "any-node"),
        good=patch("WorkloadPriorityClass", "remove"),
        at="patches",
        says="names the flavor any-node",
    ),
    Case(
        rule="queue-broken",
        given=[QUEUED],
        bad=patch("ClusterQueue", "spec: {namespaceSelector: null}"),
        good=patch("ClusterQueue", "spec: {queueingStrategy: StrictFIFO}"),
        at="patches",
        says="does not select",
    ),
    Case(
        rule="queue-broken",
        given=[QUEUED],
        bad=ops("ClusterQueue", "/spec/resourceGroups/1/flavors/0/resources/0/lendingLimit", "5"),
        good=ops("ClusterQueue", "/spec/resourceGroups/1/flavors/0/resources/0/lendingLimit", "4"),
        at="patches.x",
        says="lends more than its nominal quota",
    ),
    Case(
        rule="queue-broken",
        given=[QUEUED],
        bad=ops(
            "ClusterQueue", "/spec/resourceGroups/1/flavors/0/resources/0/borrowingLimit", "-1"
        ),
        good=ops(
            "ClusterQueue", "/spec/resourceGroups/1/flavors/0/resources/0/borrowingLimit", "1"
        ),
        at="patches.x",
        says="a negative borrowingLimit",
    ),
    Case(
        rule="queue-broken",
        given=[QUEUED],
        bad=ops("ClusterQueue", "/spec/resourceGroups/0/coveredResources/-", "example.com/a"),
        good={},
        at="patches.x",
        says="does not list the covered resources",
    ),
    Case(
        rule="queue-broken",
        given=[QUEUED],
        bad=patch("LocalQueue", "spec: {clusterQueue: u}"),
        good={},
        at="patches.x",
        says="names the ClusterQueue u",
    ),
    Case(
        rule="queue-broken",
        given=[QUEUED],
        bad=tolerating(9),
        good=tolerating(8),
        at="tenants",
        says="more than 8 tolerations",
    ),
    Case(
        rule="queue-broken",
        given=[QUEUED, RACKS],
        bad=ops("Topology", "/spec/levels/-", "{nodeLabel: a}"),
        good=ops("Topology", "/spec/levels/0", "{nodeLabel: a}"),
        at="patches.x",
        says="the host name only last",
    ),
    Case(
        rule="queue-broken",
        given=[OPENSHIFT, QUEUED],
        bad=patch("Kueue", "spec: {config: {integrations: {frameworks: [BatchJob]}}}"),
        good=patch("Kueue", "spec: {logLevel: Debug}"),
        at="patches.x",
        says="leaves out the framework MPIJob",
    ),
    Case(
        rule="queue-cannot-reclaim",
        given=[QUEUED],
        bad=patch("ClusterQueue", "spec: {preemption: {reclaimWithinCohort: Never}}"),
        good=patch("ClusterQueue", "spec: {preemption: {withinClusterQueue: Never}}"),
        at="patches.x",
        says="cannot take back",
    ),
    Case(
        rule="helm-value-breaks-stack",
        given=[QUEUED],
        bad=values("kueue", "managerConfig: {controllerManagerConfigYaml: 'kind: Configuration'}"),
        good=values("kueue", "controllerManager: {replicas: 2}"),
        at="operators.kueue.values.managerConfig.controllerManagerConfigYaml",
        says="no pod starts while Kueue is down",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
