"""Quotes and dashes from a web page."""

from tests.rules.tables import JOB, SLURM, Case, app, load, pod_with, rule_tests

QUOTED = "\u201cbig\u201d"


CASES = [
    Case(
        rule="curly-quotes",
        given=[app()],
        bad=load(f"env: {{MODEL: {QUOTED}}}"),
        good=load(f"env: {{PROMPT: a {QUOTED} cat}}"),
        at="workloads.w.env.MODEL",
        says="U+201C",
    ),
    Case(
        rule="curly-quotes",
        given=[app()],
        bad=load(f"args: [--model={QUOTED}]"),
        good=load("args: [it\u2019s fine \u2013 really]"),
        at="workloads.w.args.0",
        says="U+201C",
    ),
    Case(
        rule="curly-quotes",
        given=[SLURM, JOB],
        bad=load("args: [\u2013epochs, '3']"),
        good=load("args: [--epochs, '3']"),
        at="workloads.w.args.0",
        says="en dash",
    ),
    Case(
        rule="curly-quotes",
        given=[],
        bad=pod_with(f"args: [{QUOTED}]"),
        good=pod_with("args: [big]"),
        at="Pod",
        says="U+201C",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
