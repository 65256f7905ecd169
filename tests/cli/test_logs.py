"""No CI runner takes a line that repeats users' text for a command."""

import json
import re

import pytest

from tests.rules.tables import carried, own_pod, write_cluster
from tests.support.repo import KUBERNETES

TEXT = "##[error]a##vso[b]"
COMMAND = re.compile(r"##\w*\[|^\s*::", re.MULTILINE)


@pytest.mark.parametrize("form", ["text", "json", "github", "sarif"])
def test_findings(repo, form):
    repo.cluster(KUBERNETES, {TEXT: 1}).cluster(KUBERNETES, name="::stop-commands::")
    output = repo.run("check", "--format", form, status=1).output
    assert "error]a" in output
    assert not COMMAND.search(re.sub(r"(?m)^::error file=", "", output))
    if form == "json":
        assert any(TEXT in finding["message"] for finding in repo.findings())


def test_the_names_of_carried_objects(repo):
    pod = own_pod()
    pod[0] |= {"apiVersion": "example.com/v1", "metadata": {"name": TEXT, "namespace": "default"}}
    write_cluster(repo, [pod, carried("v1", "Namespace", name="x", namespace=None)])
    repo.write("live.json", json.dumps({**pod[0], "spec": {}}))
    plan = ["plan", "c", "--live", repo.root / "live.json", "--format"]
    for command in (
        ["capacity"],
        ["capacity", "--format", "json"],
        *([*plan, form] for form in ("text", "json", "markdown")),
    ):
        output = repo.run(*command).output
        assert "error]a" in output and not COMMAND.search(output), command
