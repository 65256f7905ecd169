"""Findings in the forms that a code host shows on the line that caused them."""

import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from gpufleet.cli.console import printable
from gpufleet.cli.findings import grouped
from gpufleet.findings import Finding, listing
from gpufleet.platforms.registry import all_rules


def _described(findings: list[Finding]) -> Iterator[tuple[Finding, str]]:
    """Each finding once, however many clusters inherit it."""
    for finding, clusters in grouped(findings).items():
        whose = f" (in {listing(clusters, 3)})" if clusters else ""
        yield finding, f"{finding.message}{whose}\nFix: {finding.fix}"


def workflow_commands(findings: list[Finding], prefix: str) -> Iterator[str]:
    """GitHub Actions' annotations. `prefix` leads from the top of the Git repository."""
    for finding, text in _described(findings):
        file = _escaped(prefix + finding.file, "%\r\n:,")
        place = f"file={file},line={finding.line},col={finding.column}"
        message = _escaped(text, "%\r\n")
        yield "::" + printable(f"{finding.severity} {place},title={finding.rule}::{message}")


def _escaped(text: str, characters: str) -> str:
    """As actions/toolkit packages/core/src/command.ts does."""
    return text.translate({ord(each): f"%{ord(each):02X}" for each in characters})


def sarif(findings: list[Finding], prefix: str) -> dict[str, Any]:
    """A SARIF 2.1.0 log."""
    known = all_rules()
    ids = sorted({finding.rule for finding in findings})
    rules = [
        {
            "id": rule.id,
            "shortDescription": _message(rule.id.replace("-", " ").capitalize()),
            "fullDescription": _message(rule.reason),
            "help": _message(f"{rule.fix}\nSource: {rule.source}"),
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in (known[rule_id] for rule_id in ids)
    ]
    results = [_result(finding, text, ids, prefix) for finding, text in _described(findings)]
    run = {
        "tool": {"driver": {"name": "gpufleet", "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas"
    return {"$schema": f"{schema}/sarif-schema-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _result(finding: Finding, text: str, rule_ids: list[str], prefix: str) -> dict[str, Any]:
    location = {
        "artifactLocation": {"uri": quote(os.fsencode(prefix + finding.file))},
        "region": {"startLine": finding.line, "startColumn": finding.column},
    }
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_ids.index(finding.rule),
        "level": finding.severity,
        "message": _message(text),
        "locations": [{"physicalLocation": location}],
    }


def _message(text: str) -> dict[str, str]:
    """Even SARIF's plain text has placeholders, `{0}`, and links, `[text](target)` (3.11.5-6)."""
    if "](" in text:
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}
