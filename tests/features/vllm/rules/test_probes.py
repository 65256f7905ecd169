"""The time that a server has to start."""

from tests.rules.tables import Case, carried, load, main, rule_tests, vllm


def own_pod(probes, image="vllm/vllm-openai:v0.35.0"):
    container = f"name: c, image: '{image}', resources: {{limits: {{nvidia.com/gpu: 1}}}}"
    return carried("v1", "Pod", f"spec: {{containers: [{{{container}, {probes}}}]}}")


HEALTH = "httpGet: {path: /health, port: 8000}"
LIVENESS = f"livenessProbe: {{{HEALTH}, initialDelaySeconds: 60}}"
CASES = [
    Case(
        rule="server-has-little-time",
        given=[vllm()],
        bad=load("probe: {startup: 110s}"),
        good=load("probe: {startup: 2m}"),
        at="workloads.w.probe.startup",
        says="over 110 seconds",
    ),
    Case(
        rule="server-has-little-time",
        given=[vllm()],
        bad=main("startupProbe: null, livenessProbe: {initialDelaySeconds: 15}"),
        good=main("startupProbe: null, livenessProbe: {initialDelaySeconds: 600}"),
        at="workloads.w.pod",
        says="over 75 seconds",
    ),
    Case(
        rule="server-has-little-time",
        given=[],
        bad=own_pod(LIVENESS),
        good=own_pod(f"{LIVENESS}, startupProbe: {{{HEALTH}, failureThreshold: 180}}"),
        at="Pod",
        says="over 90 seconds",
    ),
    Case(
        rule="server-has-little-time",
        given=[],
        bad=own_pod(f"startupProbe: {{{HEALTH}, periodSeconds: 0}}"),
        good=own_pod(f"startupProbe: {{{HEALTH}}}", "registry.example.com/web:1"),
        at="Pod",
        says="over 30 seconds",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
