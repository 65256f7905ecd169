"""A config repository in real Git, and its plans."""

import json
import os
import subprocess

import pytest

from tests.support.programs import program
from tests.support.repo import Repo

_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "test"), ("EMAIL", "test@example.com"))
}


def git(folder, *arguments, stdin=None, status=0):
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= _IDENTITY | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = [program("git"), "-C", folder, *arguments]
    done = subprocess.run(command, env=env, input=stdin, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout


class ClusterPlan(dict):
    """One cluster of `plan --format json`."""

    def of(self, impact):
        return [change for change in self["changes"] if change["impact"] == impact]

    def summaries(self, impact):
        return [change["summary"] for change in self.of(impact)]

    def nodes(self, impact):
        """Names, and the words for nodes without names."""
        return sorted({n for c in self.of(impact) for n in c["nodes"] + c["unnamedNodes"]})

    def reach(self):
        """The nodes of each impact above `none`."""
        impacts = {change["impact"] for change in self["changes"]} - {"none"}
        return {impact: self.nodes(impact) for impact in impacts}


class History(Repo):
    def __init__(self, root, top=None):
        super().__init__(root)
        self.top = top or self.root
        git(self.top, "init", "--quiet", "--template=", "--initial-branch=main")

    def commit(self, render=True):
        if render:
            self.run("render", "--prune")
        git(self.top, "add", "--all")
        git(self.top, "commit", "--quiet", "--allow-empty", "--message", "Change")
        return self

    def plans(self, *arguments):
        result = self.run("plan", *(arguments or ("--base", "HEAD")), "--format", "json")
        return {k: ClusterPlan(v) for k, v in json.loads(result.stdout)["clusters"].items()}

    def plan(self, name="c"):
        return self.plans()[name]


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "repo")


@pytest.fixture
def edited(history):
    """Commits the layers of `before`, lays `after` over them, and gives the plan."""

    def plan(before, *after):
        history.cluster(*before).commit()
        return history.cluster(*before, *after).plan()

    return plan
