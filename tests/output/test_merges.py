"""After a conflict in overlays/, taking either side and rendering again gives the right tree."""

import shutil

import pytest

from tests.rules.tables import ARGOCD, app
from tests.support import history
from tests.support.repo import KUBERNETES, Repo


def git(repo, *arguments, status=0):
    return history.git(repo.root, *arguments, status=status)


def commit(repo, *layers):
    repo.cluster(KUBERNETES, ARGOCD, *layers).run("render")
    git(repo, "add", "-A")
    git(repo, "commit", "-m", "edit")


@pytest.mark.parametrize("side", ["--ours", "--theirs"])
@pytest.mark.parametrize("how", ["merge", "rebase", "merge --squash"])
@pytest.mark.parametrize("kept", [["a"], ["a", "b"]], ids=["one", "both"])
@pytest.mark.parametrize("commits_first", [False, True], ids=["open", "committed"])
def test_either_side_will_do(repo, tmp_path, how, side, kept, commits_first):
    git(repo, "init", "-b", "main")
    commit(repo)
    git(repo, "switch", "-c", "other")
    commit(repo, app(name="b"))
    git(repo, "switch", "main")
    commit(repo, app(name="a"))
    git(repo, *how.split(), "other", status=1)
    conflicts = git(repo, "diff", "--name-only", "--diff-filter=U").split()
    assert "overlays/c/.gpufleet.json" in conflicts
    git(repo, "checkout", side, "--", *conflicts)
    if commits_first:
        git(repo, "commit", "--allow-empty", "-am", "merge")
    repo.cluster(KUBERNETES, ARGOCD, *(app("replicas: 2", name) for name in kept))
    repo.run("render")
    fresh = Repo(tmp_path / "fresh")
    shutil.copy(repo.root / "clusters/c.yaml", fresh.root / "clusters")
    fresh.run("render")
    assert repo.files() == fresh.files()


def test_a_file_of_the_users_at_a_path_that_was_ours_stays(repo):
    git(repo, "init", "-b", "main")
    commit(repo, app())
    path = "overlays/c/workload-w/deployment.yaml"
    ours = repo.files()[path]
    commit(repo)
    repo.write(path, ours + b"# mine\n")
    commit(repo)
    assert repo.files()[path] == ours + b"# mine\n"
