"""Patches and carried manifests."""

import pytest

from gpufleet.kube.objects import identity
from tests.support.repo import KUBERNETES, OPENSHIFT

ARGOCD = "gitops: {engine: argocd, repo: 'https://git.example.com/a.git'}"
MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: mine, namespace: default}, data: {a: no}}"


def patched(repo, platform, patches):
    """The objects from real kustomize, which must be those in memory."""
    repo.cluster(platform, ARGOCD, {"extends": "_patches.yaml"}).write(
        "clusters/_patches.yaml", patches
    )
    built = repo.kustomized()
    assert sorted(built, key=identity) == sorted(repo.objects(), key=identity)
    return built


def test_merge_ops_and_remove(repo):
    objects = patched(
        repo,
        OPENSHIFT,
        """
        patches:
          merge:
            target: {kind: ClusterPolicy}
            merge:
              spec:
                gfd: {env: [{name: A, value: "y"}]}
                toolkit: {env: null}
                dcgm: {enabled: true}
          ops:
            target: {kind: Subscription, name: gpu-*, namespace: nvidia-gpu-operator}
            ops: [{op: replace, path: /spec/channel, value: stable}]
          remove: {target: {kind: OperatorGroup, name: openshift-nfd}, remove: true}
          rename: {target: {kind: NodeFeatureDiscovery}, merge: {metadata: {name: site}}}
          engine:
            target: {kind: Application, name: c-nfd}
            merge: {metadata: {labels: {team: gpu}}}
        """,
    )
    spec = objects.one("ClusterPolicy")["spec"]
    assert (spec["gfd"]["env"], spec["dcgm"]) == ([{"name": "A", "value": "y"}], {"enabled": True})
    assert "env" not in spec["toolkit"]
    assert [s["spec"]["channel"] for s in objects.of("Subscription")] == ["stable", "stable"]
    assert objects.names("OperatorGroup") == ["nvidia-gpu-operator"]
    assert objects.names("NodeFeatureDiscovery") == ["site"]
    assert objects.one("Application", "c-nfd")["metadata"]["labels"] == {"team": "gpu"}


def test_a_patch_leaves_other_clusters_and_the_bases_alone(repo):
    before = repo.cluster(KUBERNETES, name="z").kustomized("z")
    patched(
        repo,
        KUBERNETES,
        "patches: {x: {target: {kind: ClusterPolicy}, merge: {spec: {gfd: {version: v1}}}}}",
    )
    assert repo.kustomized("z") == before


@pytest.mark.parametrize("name", ["device-plugin-config", "device-plugin-config-*", "device-*"])
def test_a_patched_map_gets_a_new_hash(repo, name):
    (before,) = repo.cluster(KUBERNETES).objects().names("ConfigMap")
    patch = {
        "target": {"kind": "ConfigMap", "name": name},
        "merge": {"data": {"x": "version: v1\n"}},
    }
    objects = repo.cluster(KUBERNETES, {"patches": {"x": patch}}).objects()
    (after,) = objects.names("ConfigMap")
    assert objects.one("ClusterPolicy")["spec"]["devicePlugin"]["config"]["name"] == after != before


def test_a_null_in_helm_values_reaches_the_chart(repo):
    objects = patched(repo, KUBERNETES, "operators: {gpu: {values: {operator: {resources: null}}}}")
    values = objects.one("Application", "c-gpu-operator")["spec"]["source"]["helm"]["valuesObject"]
    assert values["operator"] == {"upgradeCRD": False, "resources": None}


@pytest.mark.parametrize(
    ("patch", "rule", "words"),
    [
        (
            "target: {kind: ClusterPolicies}, remove: true",
            "patch-matches-nothing",
            'mean "ClusterPolicy"',
        ),
        (
            "target: {kind: ClusterPolicy, name: x}, remove: true",
            "patch-matches-nothing",
            "cluster-policy",
        ),
        ("target: {kind: ClusterPolicy}", "patch-fails", "exactly one"),
        ("target: {kind: ClusterPolicy}, merge: {metadata: 1}", "patch-fails", "metadata.name"),
        ("target: {kind: ClusterPolicy}, merge: {kind: ../x}", "patch-fails", "no valid kind"),
        (
            "target: {kind: ClusterPolicy}, ops: [{op: remove, path: /spec/x/y}]",
            "patch-fails",
            "operation 1",
        ),
        ("target: {kind: ClusterPolicy}, ops: [{op: add, path: 1}]", "patch-fails", "operation 1"),
        (
            "target: {kind: ClusterPolicy}, ops: [{op: replace, path: '', value: 1}]",
            "patch-fails",
            "apiVersion",
        ),
    ],
)
def test_patches_that_cannot_work(repo, patch, rule, words):
    (finding,) = repo.cluster(KUBERNETES, f"patches: {{x: {{{patch}}}}}").findings()
    assert finding["rule"] == rule and words in finding["message"] + finding["fix"]


def test_manifests_are_carried_patched_and_synced(repo):
    claim = """{apiVersion: v1, kind: PersistentVolumeClaim,
        metadata: {name: c, namespace: default, creationTimestamp: null}}"""
    repo.write("clusters/_own/a.yaml", f"---\n{MAP}\n---\nkind: List\nitems: [{claim}]\n")
    repo.write("clusters/_own/b.yaml", MAP.replace("mine", "metrics"))
    repo.write(
        "clusters/_own/parent.yaml",
        "manifests: {a: {file: a.yaml}, b: {file: b.yaml, component: gpu-policy}}",
    )
    patch = "patches: {x: {target: {kind: ConfigMap, name: mine}, merge: {data: {b: c}}}}"
    objects = patched(repo, KUBERNETES, f"extends: _own/parent.yaml\n{patch}")
    assert objects.one("ConfigMap", "mine")["data"] == {"a": "no", "b": "c"}
    assert b"name: metrics\n" in repo.files()["overlays/c/gpu-policy/configmap.yaml"]
    assert objects.one("Application", "c-manifests-a")["metadata"]["finalizers"]
    metadata = objects.one("PersistentVolumeClaim")["metadata"]
    assert "creationTimestamp" not in metadata
    assert metadata["annotations"]["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false"


@pytest.mark.parametrize(
    ("text", "component", "place", "words"),
    [
        (f"{MAP}\n---\nkind: Pod\n", None, ("clusters/_m.yaml", 3), "no valid apiVersion"),
        (
            MAP.replace("name: mine", "name: mine, labels: {a: 1}"),
            None,
            ("clusters/_m.yaml", 1),
            "quote",
        ),
        ("# nothing\n", None, ("clusters/c.yaml", 12), "no objects"),
        (MAP, "gpu-polcy", ("clusters/c.yaml", 13), 'mean "gpu-policy"'),
        (MAP, "gpu-operator", ("clusters/c.yaml", 13), "cannot take"),
    ],
)
def test_manifests_that_cannot_be_carried(repo, text, component, place, words):
    repo.write("clusters/_m.yaml", text)
    (finding,) = repo.cluster(
        KUBERNETES, {"manifests": {"m": {"file": "_m.yaml", "component": component}}}
    ).findings()
    assert (finding["rule"], (finding["file"], finding["line"])) == ("invalid-manifest", place)
    assert words in finding["message"] + finding["fix"]
