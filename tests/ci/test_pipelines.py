"""Runs the scripts of the pipelines that `init` writes, in a repository that it made."""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest
import yaml

from gpufleet.output.starter import PIPELINES, Starter
from scripts.generate_workflow import files as own_files
from tests.support.programs import program, upstream_crds
from tests.support.repo import ROOT, Repo


class Checkout:
    """A repository that `init` made, with a merged pull request that changes the driver."""

    def __init__(self, folder, ci, prefix=""):
        self.top, self.temp = folder / "top", folder
        self.repo = Repo(self.top / prefix)
        shim = folder / "gpufleet"
        shim.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m gpufleet "$@"\n')
        shim.chmod(0o755)
        self.env = os.environ | {
            "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "no_proxy": "127.0.0.1",
        }
        self.sh(
            "git init -qb main && git config user.name t && git config user.email t@example.com"
        )
        self.repo.run("init", "--ci", ci, "--repo", "https://git.example.com/c.git")
        self.pipeline = yaml.safe_load((self.repo.root / PIPELINES[ci]).read_text())
        self.repo.write("clusters/other.yaml", (self.repo.root / "clusters/lab.yaml").read_text())
        commit = f"make -C ./{prefix} render && git add -A && git commit -qm change"
        self.base = self.sh(f"{commit} && git rev-parse HEAD").stdout.split()[-1]
        self.repo.edit("clusters/lab.yaml", "pools:", "driver: {version: 580.126.20}\npools:")
        self.sh(f"git switch -qc topic && {commit} && git switch -q main")
        self.sh("git merge -q --no-ff --no-edit topic")

    def sh(self, script, status=0, cwd=".", **env):
        program("git"), program("make")
        command = ["bash", "-eo", "pipefail", "-c", script]
        done = subprocess.run(
            command, cwd=self.top / cwd, env=self.env | env, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def step(self, name, status=0, base="HEAD^1"):
        job = self.pipeline["jobs"]["check"]
        (step,) = (step for step in job["steps"] if step.get("name", "").startswith(name))
        runner = {"RUNNER_TEMP": str(self.temp), "GITHUB_STEP_SUMMARY": f"{self.temp}/summary"}
        cwd = job["defaults"]["run"].get("working-directory", ".")
        return self.sh(step["run"], status, cwd, **runner, BASE=base)


@pytest.fixture
def api():
    """A code host's comment API on loopback: answers GET from `pages`, and records the rest."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            if self.command != "GET":
                server.writes.append((self.command, self.path, body))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(server.pages.get(self.path[-1], [])).encode())

        do_GET = do_POST = do_PATCH = answer

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.writes, server.pages = [], {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_actionlint_accepts_the_workflows(tmp_path):
    program("shellcheck")
    files = list((ROOT / ".github/workflows").iterdir())
    for number, starter in enumerate([Starter(), Starter(prefix="a/b/", branch="2.x+gpu")]):
        files.append(tmp_path / f"{number}.yml")
        files[-1].write_bytes(starter.files()[PIPELINES["github"]])
    (matrix,) = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/guides/large-fleets.md").read_text(), re.DOTALL
    )
    files.append(tmp_path / "matrix.yml")
    files[-1].write_text(matrix)
    done = subprocess.run([program("actionlint"), *files], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_this_repository_has_the_same_workflow():
    for path, text in own_files().items():
        assert (ROOT / path).read_text() == text, "Run `make generated`."


def test_only_a_job_without_the_checkout_may_write():
    workflow = yaml.safe_load(Starter().files()[PIPELINES["github"]])
    # YAML 1.1 reads `on` as true.
    assert set(workflow[True]) == {"pull_request", "push"}
    assert workflow["permissions"] == {"contents": "read"}
    check, comment = workflow["jobs"].values()
    assert "permissions" not in check and "checkout" not in str(comment)
    assert not any("${{" in step.get("run", "") for step in check["steps"] + comment["steps"])


def test_github_pipeline(tmp_path):
    program("kustomize"), program("kubeconform"), upstream_crds()
    checkout = Checkout(tmp_path, "github", prefix="infra/gpu")
    assert "gpufleet-requirements.txt" in checkout.step("Install gpufleet", status=1).stdout
    for name in ("Check the specs", "Check that overlays", "Validate"):
        assert "Skipped 1 cluster" in checkout.step(name).stderr
        assert "of 2 clusters" in checkout.step(name, base="").stderr.replace("Checked", "of")
    checkout.step("Plan")
    plan = (tmp_path / "plan.md").read_text()
    assert "drain" in plan and "580.126.20" in plan
    assert (tmp_path / "summary").read_text() == plan
    assert checkout.sh("git status --porcelain").stdout == ""

    checkout.repo.edit("clusters/lab.yaml", "gpusPerNode: 2", "gpusPerNode: 4\n    labels: {a: b}")
    checkout.step("Check that overlays", status=1)
    checkout.repo.edit("clusters/lab.yaml", "a100", "z100")
    assert "file=infra/gpu/clusters/lab.yaml" in checkout.step("Check the specs", status=1).stdout
    checkout.step("Plan", status=1)
    assert "580.126.20" not in (tmp_path / "plan.md").read_text() != ""


def test_github_keeps_one_comment_up_to_date(tmp_path, api):
    workflow = yaml.safe_load(Starter().files()[PIPELINES["github"]])
    script = workflow["jobs"]["comment"]["steps"][-1]["run"]
    plan = '## Plan\n$(x) `y` "é"\n'
    (tmp_path / "plan.md").write_text(plan, "utf-8")
    env = {"GITHUB_API_URL": api.url, "GITHUB_REPOSITORY": "a/b", "NUMBER": "7", "TOKEN": "t"}

    def comment():
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, check=True)
        ((method, path, body),) = api.writes
        api.writes.clear()
        return method, path, json.loads(body)["body"]

    method, path, body = comment()
    assert (method, path) == ("POST", "/repos/a/b/issues/7/comments") and body.endswith(plan)
    api.pages["1"] = [{"id": 1, "body": body, "user": {"type": "User"}}]
    api.pages["2"] = [{"id": 2, "body": body, "user": {"type": "Bot"}}]
    assert comment() == ("PATCH", "/repos/a/b/issues/comments/2", body)


def test_gitlab_pipeline(tmp_path, api):
    program("kustomize"), program("kubeconform"), program("curl"), upstream_crds()
    checkout = Checkout(tmp_path, "gitlab")
    env = {
        "CI_PROJECT_DIR": str(checkout.top),
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": checkout.base,
        "CI_API_V4_URL": api.url,
        "CI_MERGE_REQUEST_PROJECT_ID": "3",
        "CI_MERGE_REQUEST_IID": "7",
    }

    def run(job, part, status=0, **more):
        return checkout.sh("\n".join(checkout.pipeline[job][part]), status, **env, **more)

    assert "gpufleet-requirements.txt" in run(".gpufleet", "before_script", status=1).stdout
    assert run("gpufleet-check", "script").stderr.count("Skipped 1 cluster") == 2
    run("gpufleet-plan", "script")
    run("gpufleet-plan", "after_script", GPUFLEET_COMMENT_TOKEN="")
    assert api.writes == []
    run("gpufleet-plan", "after_script", GPUFLEET_COMMENT_TOKEN="t")
    ((method, path, body),) = api.writes
    assert (method, path) == ("POST", "/projects/3/merge_requests/7/notes")
    assert parse_qs(body)["body"] == [(checkout.top / "plan.md").read_text()]
    assert "drain" in body
