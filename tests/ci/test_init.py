"""`gpufleet init`: the files that it writes, and those that it leaves alone."""

import json
import re
import resource
import shlex
import subprocess
import sys

import jsonschema_rs
import pytest
import yaml

from tests.support.programs import program
from tests.support.repo import KUBERNETES, ROOT, Repo

REQUIREMENTS = "gpufleet-requirements.txt"
WORKFLOW = ".github/workflows/gpufleet.yml"
WHEEL = "gpufleet-0.1.0-py3-none-any.whl"
HOST = "git.example.com"


@pytest.fixture
def empty(tmp_path):
    repo = Repo(tmp_path / "config")
    (repo.root / "clusters").rmdir()
    repo.root.rmdir()
    return repo


def git(folder, *args):
    return subprocess.check_output([program("git"), "-C", folder, *args], text=True)


def requirements(repo):
    return [line for line in (repo.root / REQUIREMENTS).read_text().splitlines() if line[0] != "#"]


@pytest.mark.parametrize("platform", ["kubernetes", "openshift"])
@pytest.mark.parametrize("engine", [None, "argocd", "flux"])
def test_it_renders_at_once_and_in_silence(empty, platform, engine):
    gitops = ["--engine", engine, "--repo", f"git@{HOST}:a/b.git"] if engine else []
    empty.run("init", "--platform", platform, *gitops)
    assert empty.run("render", "--strict").stdout == ""
    kinds = {obj["kind"] for obj in empty.objects("lab")}
    assert ("Subscription" in kinds) == (platform == "openshift")
    assert ("Application" in kinds, "GitRepository" in kinds) == (
        engine == "argocd",
        engine == "flux",
    )


def test_what_the_comments_suggest_works(empty):
    empty.run("init")
    for path in (empty.root / "clusters").iterdir():
        keys = r"(?m)^( *)# (?=gitops:|mig:|sharing:|workloads:|  )"
        path.write_text(re.sub(keys, r"\1", path.read_text()))
    assert empty.findings() == []
    objects = empty.objects("lab")
    assert objects.one("Job", "smoke-test") and objects.one("Application", "gpufleet-lab")
    assert "1g.10gb" in str(objects.of("ConfigMap")) and "timeSlicing" in str(objects)


def test_the_editors_schema_is_wired_in(empty):
    empty.run("init", "--repo", f"https://{HOST}/a.git")
    (in_settings,) = json.loads((empty.root / ".vscode/settings.json").read_text())["yaml.schemas"]
    for path in (empty.root / "clusters").iterdir():
        text = path.read_text()
        schema = path.parent / re.match(r"# yaml-language-server: \$schema=(\S+)", text)[1]
        assert schema.samefile(empty.root / in_settings)
        validator = jsonschema_rs.validator_for(json.loads(schema.read_text()))
        assert validator.is_valid(yaml.safe_load(text))
        assert not validator.is_valid(yaml.safe_load(text + "\npols: {}"))


def test_git_knows_which_files_are_generated(empty):
    empty.run("init")
    git(empty.root, "init", "-q")
    paths = ["overlays/lab/nfd/kustomization.yaml", "clusters/lab.yaml"]
    lines = git(empty.root, "check-attr", "linguist-generated", *paths).splitlines()
    assert [line.rpartition(" ")[2] for line in lines] == ["set", "unspecified"]


def test_it_overwrites_nothing(repo):
    repo.cluster(KUBERNETES).write("Makefile", "mine:\n").write(WORKFLOW, "name: mine\n")
    (repo.root / "README.md").symlink_to("nowhere")
    before = repo.files(".")
    result = repo.run("init")
    assert "kept    Makefile" in result.stdout and "created .gitattributes" in result.stdout
    assert f"Makefile, {WORKFLOW}" in result.stderr and "`gpufleet render`" in result.stderr
    after = repo.files(".")
    assert before.items() < after.items()
    assert list(repo.files("clusters")) == ["clusters/c.yaml"]
    assert not (repo.root / "nowhere").exists()
    again = repo.run("init", "--from", f"https://{HOST}/g.git@v1")
    assert repo.files(".") == after
    assert f"gpufleet @ git+https://{HOST}/g.git@v1" in again.stderr


def test_an_obstacle_stops_it_before_the_first_file(empty):
    empty.write("schemas", "a file")
    assert "where a folder must be" in empty.run("init", status=1).stderr
    assert list(empty.files(".")) == ["schemas"]


@pytest.mark.parametrize(
    ("given", "line"),
    [
        (f"https://{HOST}/g.git@v1", f"git+https://{HOST}/g.git@v1"),
        (f"gpufleet @ git+https://{HOST}/g@v1", f"git+https://{HOST}/g@v1"),
        (f"git@{HOST}:tools/g.git@v1", f"git+ssh://git@{HOST}/tools/g.git@v1"),
        (f"https://x:${{TOKEN}}@{HOST}/g.git@v1", f"git+https://x:${{TOKEN}}@{HOST}/g.git@v1"),
        (f"https://{HOST}/{WHEEL}#sha256=ab", f"https://{HOST}/{WHEEL}#sha256=ab"),
    ],
)
def test_urls_to_install_from(empty, given, line):
    assert REQUIREMENTS not in empty.run("init", "--from", given).stderr
    assert requirements(empty) == [f"gpufleet @ {line}"]


def test_a_wheel_ends_up_in_the_repository(empty, repo):
    repo.write(f"dist/{WHEEL}", b"wheel")
    empty.run("init", "--from", repo.root / "dist" / WHEEL)
    assert requirements(empty) == [f"./vendor/{WHEEL}"]
    assert empty.files("vendor") == {f"vendor/{WHEEL}": b"wheel"}
    repo.run("init", "--from", f"dist/{WHEEL}")
    assert requirements(repo) == [f"./dist/{WHEEL}"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--from", "gpufleet"],
        ["--from", "gpufleet==0.1.0"],
        ["--from", ""],
        ["--from", f"missing/{WHEEL}"],
        ["--from", f"https://{HOST}/other-1-py3-none-any.whl"],
        ["--from", f"https://{HOST}/g.git\n--pre"],
        ["--from", f"https://me:hunter2@{HOST}/g.git"],
        ["--repo", "not a URL"],
    ],
)
def test_bad_options_write_nothing(empty, arguments):
    message = empty.run("init", *arguments, status=2).stderr
    assert "fix:" in message and "hunter2" not in message
    assert not empty.root.exists()


def test_a_missing_or_moving_source_is_a_next_step(empty, repo):
    assert f"Git URL or wheel in {REQUIREMENTS}" in empty.run("init").stderr
    assert requirements(empty) == []
    assert "@TAG" in repo.run("init", "--from", f"https://{HOST}/g.git").stderr


def test_it_takes_the_url_branch_and_folder_from_the_checkout(tmp_path):
    git(tmp_path, "init", "-q")
    git(tmp_path, "remote", "add", "origin", "https://me:hunter2@gitlab.example.com/a/b.git")
    git(tmp_path, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    repo = Repo(tmp_path / "infra/gpu")
    assert "Move .gitlab-ci.yml to the top" in repo.run("init").stderr
    assert repo.objects("lab").one("Application", "gpufleet-lab")["spec"]["source"] == {
        "repoURL": "https://gitlab.example.com/a/b.git",
        "targetRevision": "trunk",
        "path": "infra/gpu/overlays/lab/sync",
    }
    assert "gitops.path" in Repo(tmp_path / "a b").run("init", status=2).stderr


def test_the_pre_commit_hooks_run(empty):
    empty.run("init")
    hooks = {h["id"]: h for h in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())}

    def status(name):
        hook = hooks[f"gpufleet-{name}"]
        assert hook["pass_filenames"] is False
        return empty.run(*shlex.split(hook["entry"])[1:], status=None).exit_code

    assert list(map(status, ["check", "render-check", "render", "render-check"])) == [0, 1, 0, 0]
    empty.edit("clusters/lab.yaml", "gpusPerNode", "gpusPerNod")
    assert status("check") == 1


@pytest.mark.parametrize("branch", ["master", "trunk"])
def test_a_repository_that_was_not_cloned_keeps_its_branch(repo, branch):
    git(repo.root, "init", "--quiet", f"--initial-branch={branch}")
    repo.run("init", "--repo", f"https://{HOST}/a/b.git")
    site = yaml.safe_load((repo.root / "clusters/_site.yaml").read_text())
    assert site["gitops"]["revision"] == branch
    assert f"origin/{branch}" in (repo.root / "Makefile").read_text()


def test_a_write_that_fails_leaves_no_part_of_a_file(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    command = [sys.executable, "-B", "-m", "gpufleet", "-C", tmp_path, "init"]
    failed = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True)
    schema = tmp_path / "schemas/cluster.editor.schema.json"
    assert failed.returncode == 1 and f"{schema}: File too large" in failed.stderr
    assert list(schema.parent.iterdir()) == []
    subprocess.run(command, check=True, capture_output=True)
    assert json.loads(schema.read_text())["properties"]
