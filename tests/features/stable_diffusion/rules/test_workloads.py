"""A Stable Diffusion workload's image and model."""

from tests.rules.tables import MPS, SD, Case, load, pool, rule_tests

SUM = "0" * 63 + "f"


CASES = [
    Case(
        rule="gpu-memory-at-risk",
        given=[SD, MPS],
        bad=pool("sharing: {replicas: 24}"),
        good=pool("sharing: {replicas: 20}"),
        at="workloads.w",
        says="needs about 2.3 GB",
    ),
    Case(
        rule="image-not-for-arm",
        given=[pool("gpu: gh200-96gb"), SD],
        bad={},
        good=load("image: registry.example.com/sd:arm"),
        at="workloads.w",
        says="arm64",
    ),
    Case(
        rule="model-checksum-missing",
        given=[SD],
        bad=load("model: {url: 'https://example.com/xl.safetensors'}"),
        good=load("model: {url: 'https://example.com/v1-5-pruned-emaonly.safetensors'}"),
        at="workloads.w.model.url",
        says="needs `sha256`",
    ),
    Case(
        rule="missing-key",
        given=[SD, load(f"model: {{sha256: {SUM}}}")],
        bad={},
        good=load("model: {url: 'https://example.com/x'}"),
        at="workloads.w.model.sha256",
        says="needs `url`",
    ),
    Case(
        rule="claim-cannot-be-shared",
        given=[SD],
        bad=load("storage: {accessMode: ReadOnlyMany}"),
        good=load("storage: {accessMode: ReadWriteMany}"),
        at="workloads.w.storage.accessMode",
        says="cannot be downloaded",
    ),
    Case(
        rule="model-does-not-fit",
        given=[SD],
        bad=load("storage: {size: 4G}"),
        good=load("storage: {size: 5Gi}"),
        at="workloads.w.storage.size",
        says="4.3 GB",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
