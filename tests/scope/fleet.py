"""A committed fleet whose clusters share files in every way, and edits of it."""

import json
import shutil

from gpufleet.output.records import RECORDS
from tests.features.vllm.test_estimate import QWEN3_14B
from tests.rules.tables import ARGOCD, SLURM, app, vllm
from tests.support.history import git
from tests.support.repo import KUBERNETES, OPENSHIFT

CARRIED = (
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: own, namespace: default}, data: {a: b}}"
)
HUB = "gitops: {hub: true}"
NAMES = {"plain", "child", "grandchild", "carrier", "server", "hub-a", "hub-b", "ocp", "slurm"}


def fleet(history):
    model = {"models": {"our/model": {"config": "../models/config.json", "weights": "28Gi"}}}
    history.write("clusters/_site.yaml", KUBERNETES).write("own files/map.yaml", CARRIED)
    history.write("models/config.json", json.dumps(QWEN3_14B))
    history.cluster(KUBERNETES, name="plain").cluster(OPENSHIFT, name="ocp").cluster(
        SLURM, name="slurm"
    )
    history.cluster("extends: _site.yaml", app("replicas: 2"), name="child")
    history.write("clusters/eu/grandchild.yaml", "extends: ../child.yaml")
    history.cluster(KUBERNETES, "manifests: {own: {file: ../own files/map.yaml}}", name="carrier")
    history.cluster(KUBERNETES, vllm("model: our/model"), model, name="server")
    for name in ("hub-a", "hub-b"):
        history.cluster(KUBERNETES, ARGOCD, HUB, app(name="nfd"), name=name)
    return history.commit()


def replace(path, old, new):
    return lambda repo: repo.edit(path, old, new)


def append(path, text):
    return lambda repo: repo.write(path, (repo.root / path).read_text() + text)


def move(old, new):
    return lambda repo: (repo.root / old).rename(repo.root / new)


def remove(path):
    return lambda repo: (repo.root / path).unlink()


def unwatched(repo):
    path = "overlays/plain/nfd/nodefeaturerule.yaml"
    git(repo.root, "update-index", "--assume-unchanged", path)
    repo.edit(path, "labels:", "lables:")


def relinked(repo):
    repo.write("elsewhere.yaml", "{apiVersion: v1}")
    (repo.root / "own files/map.yaml").unlink()
    (repo.root / "own files/map.yaml").symlink_to("../elsewhere.yaml")


ON_KUBERNETES = NAMES - {"ocp", "slurm"}
# Each edit, and the clusters of the base that it reaches.
EDITS = {
    "a spec": (replace("clusters/ocp.yaml", "gpusPerNode: 4", "gpusPerNode: 2"), {"ocp"}),
    "a mistake": (replace("clusters/slurm.yaml", "l40s", "l41s"), {"slurm"}),
    "a parent": (
        replace(
            "clusters/_site.yaml",
            '"n[1-2]", gpu: l40s, gpusPerNode: 4',
            "n1, gpu: t4, gpusPerNode: 1",
        ),
        {"child", "grandchild"},
    ),
    "a spec that is a parent": (
        replace("clusters/child.yaml", "replicas: 2", "replicas: 9"),
        {"child", "grandchild"},
    ),
    "a carried file": (replace("own files/map.yaml", "data:", "dta:"), {"carrier"}),
    "a link": (relinked, {"carrier"}),
    "a model's config": (replace("models/config.json", "qwen3", "jamba"), {"server"}),
    "a shared base": (
        replace("overlays/_base/kubernetes-26.7/gpu-policy/clusterpolicy.yaml", "cdi:", "cdx:"),
        ON_KUBERNETES,
    ),
    "an overlay": (
        replace("overlays/server/workload-w/service.yaml", "ports:", "prots:"),
        {"server"},
    ),
    "a missing file": (remove("overlays/ocp/README.md"), {"ocp"}),
    "an unwatched file": (unwatched, {"plain"}),
    "a stray folder": (
        lambda r: r.write("overlays/plain/x/kustomization.yaml", "resources: [y]"),
        {"plain"},
    ),
    "a renamed spec": (move("clusters/server.yaml", "clusters/served.yaml"), {"server"}),
    "a moved spec": (move("clusters/plain.yaml", "clusters/eu/plain.yaml"), {"plain"}),
    "a removed spec": (remove("clusters/carrier.yaml"), {"carrier"}),
    "a colliding name": (lambda r: r.cluster(KUBERNETES, "name: slurm", name="aa"), {"slurm"}),
    "a hub's cluster": (
        replace("clusters/hub-a.yaml", "hub: true", "hub: true\n  revision: next"),
        None,
    ),
    "a collision on the hub": (
        lambda r: r.cluster(KUBERNETES, ARGOCD, HUB, name="hub-a-workload"),
        None,
    ),
    "a cluster that leaves the hub": (
        replace("clusters/hub-b.yaml", "hub: true", "hub: false"),
        {"hub-b"},
    ),
    "the hub": (replace("overlays/_hub/bootstrap/application.yaml", "project:", "porject:"), set()),
    "a bootstrap": (
        replace("overlays/hub-a/bootstrap/application.yaml", "project:", "porject:"),
        {"hub-a"},
    ),
    "the records": (append(RECORDS, "<<<<<<< ours\n"), set()),
    "another file": (lambda r: r.write("README.md", "text"), set()),
}


def copy_of(history, folder):
    shutil.copytree(history.root, folder)
    return type(history)(folder)
