"""What the sync engine needs."""

import re
from collections.abc import Iterator

from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, warning
from gpufleet.kube.objects import describe, dig
from gpufleet.model.cluster import Cluster
from gpufleet.spec.validation import MISSING_KEY

NO_SSH_KEY = warning(
    "flux-ssh-without-key",
    reason="Flux reads a repository over SSH only with a key, even a public repository.",
    fix="Set `gitops.source` to a GitRepository that has the key, or patch a `secretRef` in.",
    source="fluxcd/pkg git/options.go",
)
NOT_A_BRANCH = warning(
    "flux-revision-not-a-branch",
    reason="Flux must be told what a revision is, and gpufleet takes a bare name for a branch. "
    "If there is no such branch, nothing syncs.",
    fix="Name a branch, write refs/tags/<tag>, or give a commit in full.",
    source="fluxcd/source-controller docs/spec/v1/gitrepositories.md",
)


@checks_model(NOT_A_BRANCH)
def flux_can_find_the_revision(cluster: Cluster) -> Iterator[Problem]:
    gitops = cluster.spec.gitops
    if gitops and gitops.engine == "flux" and not gitops.source:
        revision = gitops.revision
        if re.fullmatch(r"HEAD|v?[0-9]+(\.[0-9]+){2}.*|[0-9a-f]{7,39}", revision):
            yield Problem(("gitops", "revision"), f"Flux will look for a branch called {revision}")


@checks_outcome(NO_SSH_KEY)
def flux_can_log_in(outcome: Outcome) -> Iterator[Problem]:
    for obj in outcome.built.objects("GitRepository"):
        if str(dig(obj, "spec", "url")).startswith("ssh://") and not dig(obj, "spec", "secretRef"):
            origin, message = outcome.built.origin(obj), f"{describe(obj)} has no key for SSH"
            yield Problem((*origin.path, "repo"), message, place=origin.place)


@checks_model(MISSING_KEY)
def flux_has_a_source(cluster: Cluster) -> Iterator[Problem]:
    gitops = cluster.spec.gitops
    if gitops and not (gitops.repo or gitops.source):
        fix = "Add `repo`, this repository's URL, or `source`, a GitRepository that exists."
        yield Problem(("gitops",), "Flux needs `repo` or `source`", fix)
