"""Annotations that steer kustomize, and sizes that the API server refuses."""

from tests.rules.tables import Case, app, carried, load, rule_tests


def note(key, value="x"):
    return carried("v1", "ConfigMap", f"metadata: {{annotations: {{{key}: '{value}'}}}}")


def holding(kind, **fields):
    objects = carried("example.com/v1" if kind == "Thing" else "v1", kind)
    objects[0] |= fields
    return objects


CASES = [
    Case(
        rule="annotation-steers-kustomize",
        given=[],
        bad=note("config.kubernetes.io/local-config", "true"),
        good=note("config.kubernetes.io/local-config", "false"),
        at="ConfigMap",
        says="leaves it out",
    ),
    Case(
        rule="annotation-steers-kustomize",
        given=[],
        bad=note("internal.config.kubernetes.io/needsHashSuffix", "enabled"),
        good=note("config.kubernetes.io/depends-on"),
        at="ConfigMap",
        says="kustomize's own",
    ),
    Case(
        rule="annotation-steers-kustomize",
        given=[app()],
        bad=load("annotations: {config.kubernetes.io/local-config: 'true'}"),
        good={},
        at="workloads.w.annotations.config.kubernetes.io/local-config",
        says="leaves it out",
    ),
    Case(
        rule="duplicate-object",
        given=[carried("example.com/v1", "Thing")],
        bad=carried("example.com/v1", "Thing", namespace=None),
        good=carried("example.com/v1", "Thing", namespace="other"),
        at="Thing",
        says="defined twice",
    ),
    Case(
        rule="object-too-large",
        given=[],
        bad=holding("ConfigMap", data={"a": "\xe9" * (1 << 19) + "x"}),
        good=holding("ConfigMap", data={"a": "\xe9" * (1 << 19)}),
        at="ConfigMap",
        says="holds 1,048,577 bytes",
    ),
    Case(
        rule="object-too-large",
        given=[],
        bad=holding("Thing", spec={"a": "x" * 1_600_000}),
        good=holding("Thing", spec={"a": "x" * 1_500_000}),
        at="Thing",
        says="may have 1,572,864",
    ),
    Case(
        rule="object-too-large",
        given=[app()],
        bad={"workloads": {"w": {"annotations": {"a": "x" * (256 << 10)}}}},
        good={"workloads": {"w": {"annotations": {"a": "x" * (255 << 10)}}}},
        at="workloads.w.annotations.a",
        says="bytes of annotations",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
