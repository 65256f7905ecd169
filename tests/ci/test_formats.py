"""`check --format github` and `--format sarif`."""

import json
import re
from urllib.parse import unquote

import jsonschema_rs
import pytest

from gpufleet.catalog.upstream import upstream_files
from tests.support.programs import mirror_file
from tests.support.repo import KUBERNETES, Repo

COMMAND = re.compile(r"::(error|warning) file=([^,:]+),line=(\d+),col=(\d+),title=([-a-z]+)::(.*)")
ODD_FILE = "clusters/_a, b: 100% é.yaml"
ODD_TEXT = "%0A {0} [x](https://example.com)"


@pytest.fixture
def broken(repo):
    """Two clusters inherit one mistake from a file with an awkward name."""
    repo.write(ODD_FILE, KUBERNETES + json.dumps(f"{ODD_TEXT}\r\n::error::x") + ": 1\n")
    for name in "ab":
        repo.cluster({"extends": ODD_FILE.removeprefix("clusters/")}, name=name)
    return repo


def sarif_run(repo, status):
    log = json.loads(repo.run("check", "--format", "sarif", status=status).stdout)
    (path,) = (file.path for file in upstream_files() if "sarif-schema" in file.path)
    schema = json.loads(mirror_file(path).read_text())
    jsonschema_rs.validate(schema, log, validate_formats=True)
    (run,) = log["runs"]
    return run


def test_github_gets_one_command_on_the_line(broken):
    expected = broken.findings()[0]
    (line,) = broken.run("check", "--format", "github", status=1).stdout.splitlines()
    severity, file, number, column, rule, message = COMMAND.fullmatch(line).groups()
    assert (severity, unquote(file), number, column) == ("error", ODD_FILE, "7", "1")
    assert rule == expected["rule"]
    assert ODD_TEXT in expected["message"]
    assert unquote(message) == f"{expected['message']} (in a, b)\nFix: {expected['fix']}"


def test_sarif_is_valid_and_keeps_text_as_text(broken):
    run = sarif_run(broken, status=1)
    (result,) = run["results"]
    location = result["locations"][0]["physicalLocation"]
    assert location == {
        "artifactLocation": {"uri": "clusters/_a%2C%20b%3A%20100%25%20%C3%A9.yaml"},
        "region": {"startLine": 7, "startColumn": 1},
    }
    assert r"%0A {{0}} \[x\](https://example.com)" in result["message"]["text"]
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert rule["id"] == result["ruleId"] == broken.rules()[0]
    assert result["level"] == "error"


def test_a_clean_repository_gives_an_empty_run(repo):
    assert sarif_run(repo.cluster(KUBERNETES), status=0)["results"] == []
    assert repo.run("check", "--format", "github").stdout == ""


def test_paths_start_at_the_top_of_the_checkout(tmp_path):
    (tmp_path / ".git").mkdir()
    repo = Repo(tmp_path / "infra/gpu").cluster(KUBERNETES, {"pools": {"p": {"gpu": "l41"}}})
    output = repo.run("check", "--format", "github", status=1).stdout
    assert output.startswith("::error file=infra/gpu/clusters/c.yaml,line=8,")
    location = sarif_run(repo, status=1)["results"][0]["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == "infra/gpu/clusters/c.yaml"


def test_a_warning_fails_only_with_strict(repo):
    too_many = {"type": "deployment", "image": "example.com/a:1", "replicas": 9}
    repo.cluster(KUBERNETES, {"workloads": {"w": too_many}})
    assert repo.run("check", "--format", "github").stdout.startswith("::warning file=")
    assert [result["level"] for result in sarif_run(repo, status=0)["results"]] == ["warning"]
    repo.run("check", "--format", "github", "--strict", status=1)
