"""`--base` and `--shard` say what a full run says, of fewer clusters."""

import json
import random
import re
from contextlib import suppress

import pytest

from gpufleet.output import records
from tests.scope.fleet import EDITS, NAMES, copy_of, fleet
from tests.support.history import History, git
from tests.support.programs import program, upstream_crds
from tests.support.repo import KUBERNETES

BASE = ("--base", "base")
COMMANDS = [("check", "--format=json"), ("render", "--check")]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    history = fleet(History(tmp_path_factory.mktemp("fleet")))
    git(history.root, "tag", "base")
    assert history.findings() == []
    return history


@pytest.fixture
def repo(original, tmp_path):
    return copy_of(original, tmp_path / "repo")


def said(repo, *arguments):
    done = repo.run(*arguments, status=None)
    return done.exit_code, done.stdout


def skipped(repo, command="check"):
    return int(re.search(r"Skipped (\d+)", repo.run(command, *BASE, status=None).stderr)[1])


def assert_same_as_a_full_run(repo, *commands):
    """The base has no finding, so each one is added."""
    for command in commands:
        assert said(repo, *command, *BASE) == said(repo, *command), command
    planned = said(repo, "plan", *BASE, "--format=json")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gpufleet.scope.parse_records", lambda data: [])
        assert planned == said(repo, "plan", *BASE, "--format=json")


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_checked_where_it_reaches(repo, name):
    program("kustomize"), program("kubeconform"), upstream_crds()
    edit, reached = EDITS[name]
    edit(repo)
    assert skipped(repo) == (0 if reached is None else len(NAMES - reached))
    is_in_the_tree = git(repo.root, "status", "--short", "overlays") or "unwatched" in name
    assert_same_as_a_full_run(repo, *COMMANDS, *[("validate",)] * bool(is_in_the_tree))


@pytest.mark.parametrize("seed", range(20))
def test_random_edits_that_may_be_rendered_and_committed(repo, seed):
    rng = random.Random(seed)
    for name in rng.sample(sorted(EDITS), 3):
        # An earlier edit may have taken its file away.
        with suppress(FileNotFoundError, AssertionError):
            EDITS[name][0](repo)
        if rng.random() < 0.4:
            repo.run("render", status=None)
        if rng.random() < 0.5:
            repo.commit(render=False)
    assert_same_as_a_full_run(repo, *COMMANDS)


@pytest.mark.parametrize(
    "name", ["a spec", "a parent", "a carried file", "an overlay", "a shared base"]
)
def test_a_base_that_was_never_rendered_hides_nothing(repo, name):
    EDITS[name][0](repo)
    git(repo.commit(render=False).root, "tag", "--force", "base")
    assert skipped(repo) == len(NAMES - EDITS[name][1])
    assert "could not be skipped" in repo.run("render", "--check", *BASE, status=1).stderr
    assert_same_as_a_full_run(repo, *COMMANDS)


def test_another_gpufleet_checks_everything_and_rewrites_nothing(repo, monkeypatch):
    before = repo.files()
    monkeypatch.setattr(records, "code_digest", lambda: "newer")
    assert skipped(repo) == 0
    assert "9 unchanged clusters could not be skipped" in repo.run("check", *BASE).stderr
    assert "up to date" in repo.run("render").stderr and repo.files() == before

    EDITS["a spec"][0](repo)
    git(repo.commit().root, "tag", "--force", "base")
    assert skipped(repo) == len(NAMES)


def test_any_edit_of_the_code_or_its_data_is_another_gpufleet(tmp_path, monkeypatch):
    package = tmp_path / "gpufleet"
    (package / "data").mkdir(parents=True)
    monkeypatch.setattr(records, "__file__", str(package / "output/records.py"))
    digests = []
    for file, content in (
        ("a.py", b"1\n"),
        ("a.py", b"1\r\n"),
        ("a.py", b"2\n"),
        ("data/b.json", b"{}"),
    ):
        (package / file).write_bytes(content)
        digests.append(records.code_digest.__wrapped__())
    assert digests[0] == digests[1] and len(set(digests)) == 3


def test_a_tree_of_the_first_release_has_no_records(repo):
    (repo.root / records.RECORDS).unlink()
    git(repo.commit().root, "tag", "--force", "base")
    assert not (repo.root / records.RECORDS).exists() and skipped(repo) == 0


def test_a_plan_keeps_the_skipped_clusters(repo):
    EDITS["a spec"][0](repo)
    plans = repo.plans(*BASE)
    assert plans.keys() == NAMES and skipped(repo, "plan") == len(NAMES) - 1


def test_edits_of_two_clusters_merge(repo):
    git(repo.root, "switch", "--quiet", "--create", "topic")
    repo.edit("clusters/ocp.yaml", "l40s", "l4").commit()
    git(repo.root, "switch", "--quiet", "main")
    repo.edit("clusters/plain.yaml", "l40s", "l4").commit()
    git(repo.root, "merge", "--quiet", "--no-edit", "topic")
    git(repo.root, "tag", "--force", "base")
    assert skipped(repo) == len(NAMES)


def test_in_a_subfolder(tmp_path):
    repo = (
        History(tmp_path / "infra [gpu]", top=tmp_path)
        .cluster(KUBERNETES)
        .cluster(KUBERNETES, name="d")
    )
    git(repo.commit().root, "tag", "base")
    repo.edit("overlays/d/README.md", "Pools", "Ponds")
    assert skipped(repo) == 1
    assert_same_as_a_full_run(repo, *COMMANDS)


def test_another_crd_validates_everything(repo):
    program("kustomize"), program("kubeconform")
    crd = repo.write("crds/one.yaml", upstream_crds()[0].read_bytes()).root / "crds"
    assert "Skipped 0" in repo.run("validate", *BASE, "--crd", crd, status=None).stderr


@pytest.mark.parametrize(
    "name", ["a parent", "a removed spec", "a colliding name", "a hub's cluster", "a shared base"]
)
def test_the_shards_together_say_all(repo, name):
    EDITS[name][0](repo)
    shards = [("--shard", f"{n}/3") for n in (1, 2, 3)]

    def lines(*arguments):
        return set(repo.run(*arguments, status=None).stdout.splitlines())

    for command in (("check",), ("render", "--check")):
        for base in ((), BASE):
            parts = set().union(*(lines(*command, *base, *shard) for shard in shards))
            whole = lines(*command)
            # An error keeps a whole run from comparing the tree.
            assert parts == whole or (parts > whole and any("error" in line for line in whole))
    if name == "a parent":
        plans = [
            json.loads(repo.run("plan", *BASE, *s, "--format=json").stdout)["clusters"]
            for s in shards
        ]
        assert max(map(len, plans)) < sum(map(len, plans)) == len(NAMES)
        assert plans[0] | plans[1] | plans[2] == repo.plans(*BASE)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (("check", "--shard", "0/2"), "from 1"),
        (("check", "--shard", "3/2"), "from 1"),
        (("check", "plain", "--shard", "1/2"), "Name no cluster"),
        (("check", "--base", "nowhere"), "no commit"),
        (("validate", "--base", ""), "cannot be a Git ref"),
        (("render", *BASE), "are for --check"),
    ],
)
def test_wrong_use(original, arguments, says):
    assert says in original.run(*arguments, status=2).stderr
