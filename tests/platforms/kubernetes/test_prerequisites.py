"""What a cluster's README asks for, without which a first install would not finish."""

import re

import pytest
import yaml

from gpufleet.kube.objects import dig
from gpufleet.yamltext import dump_all
from tests.platforms.kubernetes.airgap.sites import ENGINES, FABRIC, job, patch
from tests.support.programs import mirror_file
from tests.support.repo import KUBERNETES, OPENSHIFT

DEFAULT = "A default StorageClass"
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
EPHEMERAL = {"volumes": [{"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}}]}
VOLUME = {"mountPath": "/data", "size": "1Gi"}
POD = {"restartPolicy": "Never", "containers": [{"name": "c", "image": "a/b:1"}]}
CHART = "Mellanox/network-operator/v26.4.1/deployment/network-operator"
SHARED = {"fabrics": {"ib": {"mode": "shared"}}}


def files(repo, *layers):
    return repo.cluster(*layers).compiled().outcome.built.files


def asked(repo, word, *layers):
    """The README's prerequisites that hold a word."""
    return re.findall(rf"^- (.*{word}.*)$", files(repo, *layers)["README.md"], re.MULTILINE)


def own(api, kind, spec, **metadata):
    metadata = {"name": "x", "namespace": "default", **metadata}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec}


def claim(annotations=None, **more):
    return own("v1", "PersistentVolumeClaim", CLAIM | more, annotations=annotations or {})


def storage_class(name, *, default):
    annotations = {"storageclass.kubernetes.io/is-default-class": str(default).lower()}
    metadata = {"name": name, "annotations": annotations}
    return {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata}


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ([job("a/b:1")], []),
        ([job("a/b:1", volumes={"v": {"mountPath": "/data", "claim": "theirs"}})], []),
        ([job("a/b:1", volumes={"v": VOLUME})], [f"{DEFAULT}, for `PersistentVolumeClaim w/w-v`."]),
        (
            ["workloads: {w: {type: stable-diffusion}}"],
            [f"{DEFAULT}, for `PersistentVolumeClaim w/w-models`."],
        ),
        (
            [job("a/b:1", volumes={"v": VOLUME | {"storageClass": "fast"}})],
            ["The StorageClass `fast`, for `PersistentVolumeClaim w/w-v`."],
        ),
        (
            [
                job("a/b:1", volumes={"v": VOLUME | {"storageClass": "fast"}}),
                patch("PersistentVolumeClaim", {"spec": {"storageClassName": "slow"}}),
            ],
            ["The StorageClass `slow`, for `PersistentVolumeClaim w/w-v`."],
        ),
        ([job("a/b:1", type="deployment", pod=EPHEMERAL)], [f"{DEFAULT}, for `Deployment w/w`."]),
        (
            [
                job("a/b:1", type="deployment"),
                patch("Deployment", {"spec": {"template": {"spec": EPHEMERAL}}}),
            ],
            [f"{DEFAULT}, for `Deployment w/w`."],
        ),
    ],
)
def test_the_classes_of_workloads_claims(repo, layers, expected):
    assert asked(repo, "StorageClass", KUBERNETES, *layers) == expected


STATEFUL = {"volumeClaimTemplates": [{"metadata": {"name": n}, "spec": CLAIM} for n in "ab"]}
CRON = {"schedule": "@daily", "jobTemplate": {"spec": {"template": {"spec": POD | EPHEMERAL}}}}
FOR_CLAIM = "for `PersistentVolumeClaim default/x`."


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([claim()], [f"{DEFAULT}, {FOR_CLAIM}"]),
        ([own("apps/v1", "StatefulSet", STATEFUL)], [f"{DEFAULT}, for `StatefulSet default/x`."]),
        ([own("batch/v1", "CronJob", CRON)], [f"{DEFAULT}, for `CronJob default/x`."]),
        ([own("example.com/v1", "Db", {"volumeClaimTemplate": "text"})], []),
        ([claim(storageClassName="")], []),
        ([claim(volumeName="disk")], []),
        (
            [claim({"volume.beta.kubernetes.io/storage-class": "old"})],
            [f"The StorageClass `old`, {FOR_CLAIM}"],
        ),
        ([claim(), storage_class("a", default=True)], []),
        ([claim(), storage_class("a", default=False)], [f"{DEFAULT}, {FOR_CLAIM}"]),
        ([claim(storageClassName="a"), storage_class("a", default=False)], []),
    ],
)
def test_the_classes_of_carried_claims(repo, objects, expected):
    repo.write("clusters/_own.yaml", dump_all(objects))
    carried = {"manifests": {"own": {"file": "_own.yaml"}}}
    assert asked(repo, "StorageClass", KUBERNETES, carried) == expected


def test_the_cni_keys_are_all_those_of_upstreams_charts(repo):
    values = yaml.safe_load(mirror_file(f"{CHART}/values.yaml").read_text())
    subchart = mirror_file(f"{CHART}/charts/sriov-network-operator/values.yaml")
    values["sriov-network-operator"] = yaml.safe_load(subchart.read_text())
    (line,) = asked(repo, "CNI", KUBERNETES, FABRIC)
    keys = re.findall(r"`([\w.-]+\.cni\w+)`", line)
    assert {key: dig(values, *key.split(".")) for key in keys} == {
        "operator.cniBinDirectory": "/opt/cni/bin",
        "operator.cniNetworkDirectory": "/etc/cni/net.d",
        "sriov-network-operator.operator.cniBinPath": "/opt/cni/bin",
    }


def test_the_sriov_cni_folder_reaches_the_chart_and_keeps_our_values(repo):
    values = {"sriov-network-operator": {"operator": {"cniBinPath": "/cni"}}}
    repo.cluster(
        KUBERNETES, FABRIC, ENGINES["flux"], {"operators": {"network": {"values": values}}}
    )
    (release,) = [r for r in repo.objects().of("HelmRelease") if "network" in r["metadata"]["name"]]
    assert release["spec"]["values"]["sriov-network-operator"]["operator"] == {
        "resourcePrefix": "nvidia.com",
        "cniBinPath": "/cni",
    }


@pytest.mark.parametrize(
    ("layer", "ending"),
    [
        (SHARED, "`operator.cniNetworkDirectory` in `operators.network.values`."),
        ("operators: {sriov: {manage: none}}", "operator's chart needs `operator.cniBinPath`."),
    ],
)
def test_the_subcharts_key_is_named_only_where_the_subchart_runs(repo, layer, ending):
    (line,) = asked(repo, "CNI", KUBERNETES, FABRIC, layer)
    assert line.endswith(ending) and "sriov-network-operator." not in line


@pytest.mark.parametrize(
    ("layers", "lines"),
    [
        ([KUBERNETES, FABRIC], 1),
        ([OPENSHIFT, FABRIC, SHARED], 1),
        ([KUBERNETES, FABRIC, "nicDriver: {preinstalled: true}"], 0),
        ([KUBERNETES], 0),
    ],
)
def test_other_kernels_are_mentioned_where_the_policy_has_a_driver(repo, layers, lines):
    assert len(asked(repo, "same OS and kernel.* stays `notReady`", *layers)) == lines


def test_only_the_nic_policys_health_mentions_other_kernels(repo):
    text = files(repo, KUBERNETES, FABRIC, ENGINES["argocd"])["argocd-health-checks.yaml"]
    checks = yaml.safe_load(text)["data"]
    assert [key for key, script in checks.items() if "another OS or kernel" in script] == [
        "resource.customizations.health.mellanox.com_NicClusterPolicy"
    ]
