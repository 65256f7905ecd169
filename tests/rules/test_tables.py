"""Each rule reports its mistake once, at its place, and lets a near miss pass in silence."""

import pytest

from gpufleet import rules
from gpufleet.findings import Rule
from gpufleet.rules.engine import load_rules
from tests.rules import fabric_cases, gpu_cases, object_cases, stack_cases, workload_cases

CASES = [
    case
    for table in (gpu_cases, stack_cases, fabric_cases, workload_cases, object_cases)
    for case in table.CASES
]
# These are tested with the features that they belong to.
TESTED_ELSEWHERE = ("airgap", "engine", "slurm", "workstation")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_mistake(repo, case):
    case.check_mistake(repo)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_near_miss(repo, case):
    case.check_near_miss(repo)


def test_every_rule_has_a_case():
    load_rules()
    modules = [
        m for name, m in vars(rules).items() if name[0] != "_" and name not in TESTED_ELSEWHERE
    ]
    declared = {value.id for m in modules for value in vars(m).values() if isinstance(value, Rule)}
    assert len(declared) > 50
    assert declared - {case.rule for case in CASES} == set()
