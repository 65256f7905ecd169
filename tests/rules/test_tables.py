"""Each rule reports its mistake once, at its place, and lets a near miss pass in silence."""

import re
import sys

import pytest

from gpufleet.findings import Rule
from gpufleet.platforms.registry import load_rules
from tests.rules import fabric_cases, gpu_cases, object_cases, stack_cases, workload_cases

CASES = [
    case
    for table in (gpu_cases, stack_cases, fabric_cases, workload_cases, object_cases)
    for case in table.CASES
]
# These are tested with the features that they belong to.
TESTED_ELSEWHERE = ("airgap", "slurm", "workstation")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_mistake(repo, case):
    case.check_mistake(repo)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_near_miss(repo, case):
    case.check_near_miss(repo)


def test_every_rule_has_a_case():
    load_rules()
    modules = [
        module
        for name, module in sys.modules.items()
        if re.fullmatch(
            r"gpufleet\.((features|platforms).*\.rules\b.*|extension.shared_rules)", name
        )
        and set(name.split(".")).isdisjoint(TESTED_ELSEWHERE)
    ]
    declared = {value.id for m in modules for value in vars(m).values() if isinstance(value, Rule)}
    assert len(declared) > 50
    assert declared - {case.rule for case in CASES} == {"airgap-needs-package-mirror"}
