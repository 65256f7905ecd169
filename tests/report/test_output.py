"""The file: where it may go, and that the same specs give the same bytes."""

import os
import subprocess
import sys

import pytest

from tests.report.browser import EXAMPLES, write_report
from tests.support.repo import KUBERNETES, Repo


def test_the_same_specs_give_the_same_bytes(tmp_path):
    pages = set()
    for run in ("1", "2"):
        repo = Repo(tmp_path / run).examples(*EXAMPLES)
        command = [sys.executable, "-m", "gpufleet", "-C", repo.root, "report", "-o", "-"]
        env = os.environ | {"PYTHONHASHSEED": run, "GPUFLEET_JOBS": run}
        pages.add(subprocess.run(command, env=env, capture_output=True, check=True).stdout)
    assert pages == {write_report(repo).read_bytes()}


def test_an_earlier_report_or_an_empty_file_is_replaced(repo):
    repo.cluster(KUBERNETES).write("fleet.html", "")
    (repo.root / "fleet.html").chmod(0o640)
    assert 'id="cluster-c"' in write_report(repo).read_text()
    path = write_report(repo.cluster(KUBERNETES, name="d"))
    assert 'id="cluster-d"' in path.read_text() and path.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(repo.root)) == ["clusters", "fleet.html"]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("clusters/c.yaml", "the place of a spec"),
        ("clusters/new.YML", "the place of a spec"),
        ("link.html", "the place of a spec"),
        ("index.html", "is not a gpufleet report"),
        ("clusters", "is a folder"),
        ("pipe", "`-o -`"),
        ("index.html/fleet.html", "a file is in the way"),
    ],
)
def test_nothing_else_is_replaced(repo, target, expected):
    repo.cluster(KUBERNETES).write("index.html", "<!doctype html>\n<p>See the gpufleet report.")
    (repo.root / "link.html").symlink_to("clusters/c.yaml")
    os.mkfifo(repo.root / "pipe")
    before = repo.files(".")
    assert expected in repo.run("report", "-o", repo.root / target, status=2).stderr
    assert repo.files(".") == before


def test_named_clusters_in_a_new_folder(repo):
    repo.cluster(KUBERNETES).write("clusters/torn.yaml", "pools: [")
    repo.run("report", "c", "-o", repo.root / "site" / "gpus" / "index.html")
    assert "torn" not in (repo.root / "site" / "gpus" / "index.html").read_text()


def test_a_repository_without_clusters(repo):
    assert "There is no spec" in write_report(repo).read_text()


def test_two_specs_of_one_name_and_a_name_that_is_not_utf8(repo):
    repo.cluster(KUBERNETES).cluster(KUBERNETES, {"name": "c"}, name="again")
    repo.cluster(KUBERNETES, name=os.fsdecode(b"caf\xe9"))
    page = write_report(repo, status=1).read_text()
    assert "clusters/again.yaml is also cluster c" in page and "caf\\udce9" in page


def test_findings_between_the_clusters_of_a_hub(repo):
    for name in ("a", "b"):
        hub = {"engine": "argocd", "hub": True, "repo": f"https://git.example.com/{name}.git"}
        repo.cluster(KUBERNETES, {"gitops": hub}, name=name)
    (rule,) = repo.rules()
    assert f"<li>{rule}</li>" in write_report(repo, status=1).read_text()
