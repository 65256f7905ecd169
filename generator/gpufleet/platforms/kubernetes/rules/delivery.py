"""What the sync engine needs, and what must stay out of Git."""

import re
from collections.abc import Iterator

from gpufleet.extension.object_checks import Flaw, checks_edited
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, warning
from gpufleet.findings import KeyPath
from gpufleet.kube.objects import Object, describe, dig
from gpufleet.model.cluster import Cluster
from gpufleet.spec.validation import MISSING_KEY, dotted

SECRET_IN_GIT = warning(
    "secret-in-git",
    reason="Specs and overlays are committed, so whoever can read the repository has the secret.",
    fix="Create the Secret by hand, or carry a SealedSecret or an ExternalSecret instead.",
    source="Kubernetes' Secrets, which are encoded but not encrypted",
)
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


def _urls(cluster: Cluster) -> Iterator[tuple[KeyPath, str | None]]:
    spec = cluster.spec
    if spec.gitops:
        yield ("gitops", "repo"), spec.gitops.repo
    if spec.proxy:
        yield ("proxy", "http"), spec.proxy.http
        yield ("proxy", "https"), spec.proxy.https
    if spec.airgap:
        yield ("airgap", "charts"), spec.airgap.charts
    for key in cluster.operators:
        yield ("operators", key, "repo"), getattr(spec.operators, key).repo
    for workload in cluster.workloads.values():
        for download in workload.type.downloads(workload.spec):
            yield (*workload.path, *download.key), download.url


@checks_model(SECRET_IN_GIT)
def urls_hold_no_passwords(cluster: Cluster) -> Iterator[Problem]:
    for path, url in _urls(cluster):
        if url and re.match(r"[a-z]+://[^/:@]*:[^/@]+@", url):
            fix = "Take it out of the URL, and give it to its reader in a Secret."
            yield Problem(path, f"{dotted(path)} holds a password", fix)


@checks_edited(SECRET_IN_GIT, "Secret")
def secrets_hold_no_data(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if obj.get("data") or obj.get("stringData"):
        yield "data", "would be committed in the clear"
