"""`ignore`, `--strict`, shared parents, and the examples."""

import pytest

from tests.rules.tables import IB, app, fabric, load, pool, second_pool
from tests.support.repo import KUBERNETES, ROOT, spec

WAITS = app("replicas: 9")
QUIET = "ignore: {pods-will-wait: they queue}"


def test_the_examples_give_only_true_warnings(repo):
    names = [path.stem for path in (ROOT / "clusters").glob("[!_]*.yaml")]
    found = [(f["cluster"], f["rule"], f["message"][:6]) for f in repo.examples(*names).findings()]
    assert found == [("slurm-mps", "pods-will-wait", "1 of 5")]


@pytest.mark.parametrize("command", ["check", "render"])
def test_a_warning_fails_only_under_strict(repo, command):
    repo.cluster(KUBERNETES, WAITS).run(command, "--strict", status=1)
    assert not repo.files()
    repo.run(command)
    repo.cluster(KUBERNETES, WAITS, QUIET).run(command, "--strict")


def test_ignore_in_a_workload_silences_that_one_alone(repo):
    repo.cluster(KUBERNETES, WAITS, app(name="x"), load(QUIET))
    assert [finding["message"][:20] for finding in repo.findings()] == ["1 of 1 pod of x will"]


@pytest.mark.parametrize("name", ["p", "q"])
def test_either_pool_can_ignore_what_is_about_both(repo, name):
    layers = [KUBERNETES, second_pool("nodes: n1")]
    assert repo.cluster(*layers).rules() == ["node-in-two-pools"]
    repo.cluster(*layers, pool("ignore: {node-in-two-pools: a move}", name)).run(
        "render", "--strict"
    )


def test_an_ignored_error_no_longer_hides_what_follows_from_it(repo):
    layers = [KUBERNETES, pool("gpu: a30, mig: [{profiles: {1g.6gb: 5}}]"), app("replicas: 41")]
    assert repo.cluster(*layers).rules() == ["mig-layout-does-not-fit"]
    repo.cluster(*layers, "ignore: {mig-layout-does-not-fit: a newer card}")
    assert repo.rules() == ["pods-will-wait"]


@pytest.mark.parametrize(
    ("rule", "message", "fix"),
    [
        ("pods-wait", 'there is no rule "pods-wait"', 'Did you mean "pods-will-wait"?'),
        ("unknown-key", "unknown-key cannot be ignored", "Remove this entry"),
    ],
)
def test_a_wrong_ignore_is_an_error(repo, rule, message, fix):
    (finding,) = repo.cluster(KUBERNETES, {"ignore": {rule: "why"}}).findings()
    assert (finding["rule"], finding["message"]) == ("invalid-ignore", message)
    assert finding["fix"].startswith(fix)


def test_separate_mistakes_show_in_one_run(repo):
    repo.cluster(KUBERNETES, pool("migStrategy: single"), app("gpus: 5"), app("port: 1", "1x"))
    assert repo.rules() == ["key-has-no-effect", "pod-larger-than-node", "name-not-a-host-name"]


def test_an_invalid_pool_starts_no_cascade(repo):
    tenant = "tenants: {t: {pools: [p], quota: {1g.6gb: 1}}}"
    repo.cluster(KUBERNETES, IB, second_pool(), pool("gpus: 1"), tenant, app("tenant: t, pool: p"))
    assert repo.rules() == ["unknown-key"]


PARENT = """
operators:
  mpi: {repo: "https://git.example.com/mpi-operator.git"}
  gpu: {version: v26.7.1}
driver: {version: 580.126.20}
nicDriver: {env: {A: b}}
proxy: {https: "http://proxy:3128"}
fabrics:
  ib: {link: infiniband, subnets: "10.1.[0-7].0/24"}
  spare: {link: infiniband, subnets: "10.1.[0-7].0/24", drain: false}
gitops: {engine: flux, repo: "https://git.example.com/c.git", revision: stable}
tenants: {t: {quota: {gpu: 8, 1g.10gb: 4}}}
pools: {p: {migStrategy: single}}
"""


@pytest.mark.parametrize(
    "child",
    [
        "gitops: {source: fleet}",
        "driver: {preinstalled: true}",
        "operators: {gpu: {manage: config}}",
        spec(IB, fabric("subnets: null")),
    ],
)
def test_a_shared_parent_may_set_what_one_child_does_not_need(repo, child):
    repo.write("clusters/_parent.yaml", PARENT)
    assert repo.cluster(KUBERNETES, "extends: _parent.yaml", child).findings() == []


def test_a_parent_that_contradicts_itself_is_reported(repo):
    repo.write("clusters/_parent.yaml", "driver: {preinstalled: true, version: 580.126.20}")
    (finding,) = repo.cluster(KUBERNETES, "extends: _parent.yaml").findings()
    assert (finding["rule"], finding["file"]) == ("key-has-no-effect", "clusters/_parent.yaml")
