"""The name of a `job`."""

from tests.rules.tables import Case, app, rule_tests

CASES = [
    Case(
        rule="name-too-long",
        given=[],
        bad=app("type: job", "a" * 55),
        good=app("type: job", "a" * 54),
        at="workloads." + "a" * 55,
        says="Job's name",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
