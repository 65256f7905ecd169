import functools

import pytest

from tests.support.repo import Repo


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """An example's objects as real kustomize builds them, and its repository."""

    @functools.cache
    def build(name, engine=None):
        repo = Repo(tmp_path_factory.mktemp("example")).examples(name)
        if engine:
            (repo.root / f"clusters/{name}.yaml").rename(repo.root / "clusters/_example.yaml")
            gitops = {"engine": engine, "repo": "https://git.example.com/platform/gpu-config.git"}
            gitops |= {"source": None} if engine == "argocd" else {}
            repo.write(f"clusters/{name}.yaml", {"extends": "_example.yaml", "gitops": gitops})
        objects = repo.kustomized(name)
        objects.repo = repo
        return objects

    return build
