"""Policies that left Git before the base, and that select nodes until someone deletes them."""

import posixpath
from collections.abc import Mapping
from contextlib import suppress

from gpufleet.analysis.plan import kustomization
from gpufleet.analysis.plan.features import feature_impacts
from gpufleet.kube.objects import Object, identity
from gpufleet.output.overlays import KUSTOMIZATION
from gpufleet.output.tree import OVERLAYS
from gpufleet.platforms.kubernetes.manifests import flaw
from gpufleet.spec import limits
from gpufleet.tools.git import Commit


def earlier_policies(commit: Commit, cluster: str, bases: Mapping[str, bytes]) -> list[Object]:
    """Each policy as it last stood before the commit, whether or not the commit still has it."""
    found: dict[tuple[str, ...], Object] = {}
    paths = [
        f"{OVERLAYS}/{cluster}/{component}/{file}"
        for each in feature_impacts()
        for component, files in each.leftovers.items()
        for file in files
    ]
    for path, data in commit.earlier_versions(paths, limits.INPUT_BYTES):
        path = path.removeprefix(f"{OVERLAYS}/")
        files = {**bases, path: data}
        # A version that cannot be built was never synced.
        with suppress(kustomization.Unbuildable):
            if path.endswith(KUSTOMIZATION):
                objects = kustomization.build(files, posixpath.dirname(path))
            else:
                objects = kustomization.documents(files, path)
            for obj in objects:
                if not flaw(obj):
                    found.setdefault(identity(obj), obj)
    return list(found.values())
