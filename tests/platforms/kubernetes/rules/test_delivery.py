"""What the sync engine needs, and what must stay out of Git."""

from tests.rules.tables import FLUX, Case, carried, patch, rule_tests

CASES = [
    Case(
        rule="missing-key",
        given=["gitops: {engine: flux}"],
        bad={},
        good="gitops: {source: fleet}",
        at="gitops",
        says="needs `repo` or `source`",
    ),
    Case(
        rule="secret-in-git",
        given=[],
        bad="proxy: {https: 'http://me:word@proxy:3128'}",
        good="proxy: {https: 'http://proxy:3128/a@b'}",
        at="proxy.https",
        says="holds a password",
    ),
    Case(
        rule="secret-in-git",
        given=[],
        bad=carried("v1", "Secret", "stringData: {a: b}"),
        good=carried("v1", "Secret"),
        at="Secret",
        says="in the clear",
    ),
    Case(
        rule="flux-revision-not-a-branch",
        given=[FLUX],
        bad="gitops: {revision: v1.2.0}",
        good="gitops: {revision: refs/tags/v1.2.0}",
        at="gitops.revision",
        says="a branch called v1.2.0",
    ),
    Case(
        rule="flux-ssh-without-key",
        given=[FLUX, "gitops: {repo: 'git@git.example.com:a/b.git'}"],
        bad={},
        good=patch("GitRepository", "spec: {secretRef: {name: key}}"),
        at="gitops.repo",
        says="no key for SSH",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
