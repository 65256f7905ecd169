"""The ConfigMaps that hold the pools' MIG and device-plugin configs."""

from tests.rules.tables import (
    A100,
    MIG,
    MPS,
    SEVEN,
    SLICED,
    Case,
    carried,
    patch,
    policy,
    pool,
    rule_tests,
    second_pool,
)


def plugin_config(text):
    return patch("ConfigMap", f"data: {{p: {text}}}", "device-plugin-config")


def mps_config(replicas, more=""):
    resources = f"resources: [{{name: nvidia.com/gpu, replicas: {replicas}}}]"
    return plugin_config(f"'{{version: v1, sharing: {{mps: {{{resources}, {more}}}}}}}'")


CASES = [
    Case(
        rule="config-name-taken",
        given=[],
        bad=pool("configName: gpufleet-default"),
        good=pool("configName: default"),
        at="pools.p.configName",
        says="is reserved",
    ),
    Case(
        rule="config-name-taken",
        given=[pool("configName: all-disabled")],
        bad=SEVEN,
        good=A100,
        at="pools.p.configName",
        says="all-disabled",
    ),
    Case(
        rule="config-name-taken",
        given=[second_pool("nodes: m1, configName: p")],
        bad=SLICED,
        good={},
        at="pools.q.configName",
        says="p and q differ, but both use p",
    ),
    Case(
        rule="name-too-long",
        given=["driver: {perPool: true}", "pools: {p: null}"],
        bad=pool("nodes: n, gpu: t4, gpusPerNode: 1, driver: {parameters: {A: b}}", "p" * 45),
        good=pool("nodes: n, gpu: t4, gpusPerNode: 1, driver: {parameters: {A: b}}", "p" * 44),
        at="pools." + "p" * 45,
        says="has 64 characters",
    ),
    Case(
        rule="dangling-reference",
        given=[],
        bad=patch("ConfigMap", "remove"),
        good=patch("ConfigMap", "metadata: {name: renamed}"),
        at="patches.x",
        says="needs the ConfigMap gpu-operator/device-plugin-config",
    ),
    Case(
        rule="dangling-reference",
        given=[MIG],
        bad=policy("migManager: {config: {name: nope}}"),
        good=policy("migManager: {env: []}"),
        at="patches.x",
        says="ConfigMap gpu-operator/nope",
    ),
    Case(
        rule="gpu-policy-broken",
        given=[MPS],
        bad=plugin_config("null"),
        good=mps_config(4),
        at="patches.x",
        says="has no config p",
    ),
    Case(
        rule="gpu-policy-broken",
        given=[MPS],
        bad=mps_config(1),
        good=mps_config(4),
        at="patches.x",
        says="at least 2 replicas",
    ),
    Case(
        rule="gpu-policy-broken",
        given=[],
        bad=policy("devicePlugin: {config: {default: nope}}"),
        good=policy("devicePlugin: {config: {default: p}}"),
        at="patches.x",
        says="has no config nope",
    ),
    Case(
        rule="patch-changes-capacity",
        given=[MPS],
        bad=mps_config(8),
        good=mps_config(4, "failRequestsGreaterThanOne: true"),
        at="patches.x",
        says="another config",
    ),
    Case(
        rule="gpu-policy-broken",
        given=[policy("dcgmExporter: {config: {name: own}}")],
        bad=carried("v1", "ConfigMap", "data: {metrics.csv: x}", namespace="gpu-operator"),
        good=carried("v1", "ConfigMap", "data: {dcgm-metrics.csv: ''}", namespace="gpu-operator"),
        at="ConfigMap",
        says="no key dcgm-metrics.csv",
    ),
    Case(
        rule="reference-not-in-tree",
        given=[policy("dcgmExporter: {config: {name: own}}")],
        bad=carried("v1", "ConfigMap", "data: {dcgm-metrics.csv: ''}", namespace="default"),
        good=carried("v1", "ConfigMap", "data: {dcgm-metrics.csv: ''}", namespace="gpu-operator"),
        at="patches.x",
        says="ConfigMap gpu-operator/own",
        fix="has it in default",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
