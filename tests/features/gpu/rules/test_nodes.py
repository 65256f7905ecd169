"""The GPU policy against what the spec tells of the nodes."""

from tests.rules.tables import SEVEN, Case, driver, policy, pool, rule_tests

CASES = [
    Case(
        rule="mig-needs-reboot",
        given=[SEVEN, "distribution: gke"],
        bad={},
        good=policy("migManager: {env: [{name: WITH_REBOOT, value: 'true'}]}"),
        at="pools.p.mig",
        says="only by a reboot",
    ),
    Case(
        rule="mig-needs-reboot",
        given=[SEVEN, "version: v1.33.4-eks-e386d34"],
        bad={},
        good=pool("migReboot: true"),
        at="pools.p.mig",
        says="virtual machines",
    ),
    Case(
        rule="mig-needs-reboot",
        given=[
            SEVEN,
            pool("selector: {kubernetes.azure.com/agentpool: a}"),
        ],
        bad={},
        good=pool("gpu: h100-nvl, mig: [{profiles: {1g.12gb: 7}}]"),
        at="pools.p.mig",
        says="virtual machines",
    ),
    Case(
        rule="containerd-template-overwritten",
        given=["toolkit: {isolation: false}"],
        bad=policy(
            "toolkit: {env: [{name: CONTAINERD_CONFIG, "
            "value: /var/lib/rancher/rke2/agent/etc/containerd/config.toml.tmpl}]}"
        ),
        good=policy(
            "toolkit: {env: [{name: CONTAINERD_CONFIG, value: /etc/containerd/config.toml}]}"
        ),
        at="patches.x",
        says="config.toml.tmpl",
    ),
    Case(
        rule="only-node-drained",
        given=[driver("upgrade: {drain: true}")],
        bad=pool("nodes: n1"),
        good={},
        at="driver.upgrade",
        says="drains n1",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
