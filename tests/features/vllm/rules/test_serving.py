"""A server's model files, its pod, and who can reach it."""

from tests.rules.tables import Case, app, driver, load, main, ops, patch, rule_tests, vllm, volume
from tests.support.repo import OPENSHIFT

EXPOSED = load("expose: {host: a.example.com}")
KEY = load("apiKey: {secret: s, key: k}")
CASES = [
    Case(
        rule="model-cannot-be-fetched",
        given=[vllm("model: meta-llama/Llama-3.1-8B-Instruct")],
        bad={},
        good=load("token: {secret: s, key: k}"),
        at="workloads.w.model",
        says="is gated",
    ),
    Case(
        rule="model-cannot-be-fetched",
        given=[vllm("model: /data/Qwen3-8B")],
        bad={},
        good=volume(""),
        at="workloads.w.model",
        says="no volume holds",
    ),
    Case(
        rule="model-cannot-be-fetched",
        given=[vllm(), OPENSHIFT, "airgap: {registry: mirror.example.com}"],
        bad={},
        good=[load("model: /data/Qwen3-8B"), volume("")],
        at="workloads.w.model",
        says="air-gapped",
    ),
    Case(
        rule="model-does-not-fit",
        given=[vllm()],
        bad=load("storage: {size: 10Gi}"),
        good=load("storage: {size: 20Gi}"),
        at="workloads.w.storage.size",
        says="the model has 15Gi",
    ),
    Case(
        rule="claim-on-several-nodes",
        given=[vllm("replicas: 5")],
        bad=load("storage: {size: 20Gi}"),
        good=load("storage: {accessMode: ReadWriteMany}"),
        at="workloads.w.storage",
        says="ReadWriteOnce",
    ),
    Case(
        rule="server-open-to-all",
        given=[vllm(), EXPOSED],
        bad={},
        good=KEY,
        at="workloads.w.expose",
        says="has no `apiKey`",
    ),
    Case(
        rule="server-open-to-all",
        given=[vllm(), EXPOSED, KEY],
        bad=ops("Ingress", "/spec/rules/0/http/paths/0/path", "/"),
        good={},
        at="patches.x",
        says="exposes more of w than /v1",
    ),
    Case(
        rule="server-cannot-start",
        given=[vllm()],
        bad=load("args: [--port, '80']"),
        good=load("args: [--port, '8000']"),
        at="workloads.w.args.0",
        says="listens on port 80",
    ),
    Case(
        rule="server-cannot-start",
        given=[vllm()],
        bad=load("env: {HOME: /root}"),
        good=load("env: {HOME: /tmp}"),
        at="workloads.w.env.HOME",
        says="cannot write to its home",
    ),
    Case(
        rule="server-cannot-start",
        given=[vllm()],
        bad=main("startupProbe: null"),
        good={},
        at="workloads.w.pod",
        says="killed while it loads",
    ),
    Case(
        rule="server-cannot-start",
        given=[vllm(), driver("version: 570.195.03")],
        bad={},
        good=load("env: {VLLM_ENABLE_CUDA_COMPATIBILITY: '1'}"),
        at="workloads.w",
        says="needs driver 580",
    ),
    Case(
        rule="rollout-needs-spare-gpu",
        given=[vllm("gpus: 4"), patch("Deployment", "spec: {strategy: null}")],
        bad=load("replicas: 2"),
        good={},
        at="patches.x",
        says="has a spare GPU",
    ),
    Case(
        rule="key-has-no-effect",
        given=[vllm("args: [--max-model-len, 4K]")],
        bad=load("context: 4096"),
        good={},
        at="workloads.w.context",
        says="beside --max-model-len",
    ),
    Case(
        rule="version-not-tested",
        given=[vllm()],
        bad=load("image: vllm/vllm-openai:v0.6.1"),
        good=load("image: vllm/vllm-openai:v0.33.0"),
        at="workloads.w.image",
        says="may not know the options",
    ),
    Case(
        rule="keys-conflict",
        given=[app("port: 80"), EXPOSED],
        bad=load("expose: {gateway: edge/public, tls: t}"),
        good=load("expose: {gateway: edge/public}"),
        at="workloads.w.expose.tls",
        says="both `gateway` and `tls`",
    ),
    Case(
        rule="missing-key",
        given=[app("port: 80")],
        bad=load("probe: {startup: 5m}"),
        good=load("probe: {path: /ready}"),
        at="workloads.w.probe",
        says="`probe` needs `path`",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
