"""Every rule has a case in the `rules` folder of its feature's or platform's tests."""

import importlib
import re
import sys

from gpufleet.findings import Rule
from gpufleet.platforms.registry import load_rules
from tests.support.repo import ROOT

TABLES = [
    importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    for path in sorted(ROOT.glob("tests/*/**/rules/test_*.py"))
]
CASES = [case for table in TABLES for case in table.CASES]
# These have tests of another form, in their platform's folder.
TESTED_ELSEWHERE = ("airgap-", "slurm-", "workstation-")


def test_every_table_is_run():
    for table in TABLES:
        assert {"test_mistake", "test_near_miss"} <= vars(table).keys(), table.__name__


def test_every_rule_has_a_case():
    load_rules()
    modules = [
        module
        for name, module in sys.modules.items()
        if re.match(r"gpufleet\.(features|platforms).*\.rules\b|gpufleet\.extension\.shared", name)
    ]
    declared = {value.id for m in modules for value in vars(m).values() if isinstance(value, Rule)}
    declared = {rule for rule in declared if not rule.startswith(TESTED_ELSEWHERE)}
    assert len(declared) > 50
    assert declared - {case.rule for case in CASES} == set()
