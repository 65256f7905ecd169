"""`plan CLUSTER --live`."""

import json

import pytest
import yaml

from gpufleet.kube.merging import merge_patch
from gpufleet.tools.documents import load_documents
from tests.plan.sites import (
    ALL_MIG,
    ARGOCD,
    CUT,
    DGX,
    EVERY_NODE,
    FLUX,
    MORE_VFS,
    POOLS,
    SITE,
    SITES,
)
from tests.support.control_plane import as_stream
from tests.support.nodes import node_list, predicted_nodes
from tests.support.repo import KUBE_EXAMPLES, KUBERNETES, Objects

HELM = {
    "labels": {"app.kubernetes.io/managed-by": "Helm"},
    "annotations": {"meta.helm.sh/release-name": "gpu-operator"},
}


def dump_of(history, *layers):
    """The objects and nodes of a cluster that runs these layers."""
    history.cluster(*layers)
    return Objects([*history.objects(), *predicted_nodes(history.compiled())])


def live(history, objects, name="c"):
    history.write("dump.json", json.dumps(node_list(objects)).encode())
    return history.plans(name, "--live", history.root / "dump.json")[name]


def change(obj, **fields):
    obj.update(merge_patch(obj, fields))


def without(objects, *kinds):
    return Objects(obj for obj in objects if obj["kind"] not in kinds)


@pytest.mark.parametrize("name", KUBE_EXAMPLES)
def test_a_cluster_that_is_in_sync(history, name):
    nodes = predicted_nodes(history.examples(name).compiled(name))
    plan = live(history, [*history.objects(name), *nodes], name)
    assert plan == {"impact": "none"} | {key: [] for key in plan if key != "impact"}


def test_what_a_real_api_server_adds_is_no_difference(history, control_plane):
    more = """
    driver: {perPool: true}
    tenants: {team: {groups: [a], quota: {gpu: 4}}}
    workloads:
      serve: {cpus: 0.5, memory: 1024Mi, env: {EMPTY: ""}, expose: {host: a.example.com}}
      ring: {type: mpi, pool: dgx, workers: 2, fabric: ib}
    """
    objects = dump_of(history, KUBERNETES, POOLS, FLUX, more)
    ours = without(objects, "Node")
    # A dry run under other names fills in the defaults, and leaves the shared server as it is.
    sent = [
        merge_patch(obj, {"metadata": {"name": f"plan-{n}", "namespace": None}})
        for n, obj in enumerate(ours)
    ]
    created = control_plane.kubectl(
        "create", "--dry-run=server", "-f", "-", "-o", "yaml", stdin=as_stream(sent)
    )
    answers = load_documents(created.stdout)
    for answer, obj in zip(answers, ours, strict=True):
        change(answer, metadata={key: obj["metadata"].get(key) for key in ("name", "namespace")})
    dumped = yaml.safe_dump(node_list(answers))
    assert "terminationGracePeriodSeconds: 300" in dumped
    history.write("objects.yaml", dumped.encode("utf-16"))
    history.write("nodes.json", json.dumps(node_list(objects.of("Node"))).encode())
    arguments = ("c", "--live", history.root / "objects.yaml", history.root / "nodes.json")
    plan = history.plans(*arguments)["c"]
    assert plan["changes"] == plan["warnings"] == plan["notes"] == []
    history.cluster(KUBERNETES, POOLS, FLUX, more, MORE_VFS, "workloads: {serve: {cpus: 1}}")
    assert history.plans(*arguments)["c"].reach() == {"reboot": DGX, "restart": [*DGX, "sliced-1"]}


@pytest.mark.parametrize(
    "edit",
    [
        MORE_VFS,
        "driver: {version: 580.126.20}",
        "pools: {cut: {mig: [{profiles: {3g.40gb: 2}}]}}",
        "pools: {sliced: {sharing: {replicas: 8}}}",
        "workloads: {train: {run: again}}",
        "operators: {gpu: {version: v26.7.1}}",
    ],
)
def test_the_same_impacts_as_against_a_commit(history, edit):
    objects = dump_of(history, *SITE)
    expected = history.commit().cluster(*SITE, edit).plan()
    assert expected.reach()
    for dump in (objects, without(objects, "Node")):
        plan = live(history, dump)
        assert (plan.reach(), plan["capacity"]) == (expected.reach(), expected["capacity"])


def test_a_first_sync_deletes_nothing(history):
    objects = dump_of(history, *SITE)
    history.cluster(
        *SITE, "{workloads: {serve: null}, fabrics: null, pools: {dgx: {fabrics: null}}}"
    )
    plan = live(history, objects)
    assert plan.reach() == {}
    assert "NicClusterPolicy nic-cluster-policy" in plan["staysBehind"]


def test_a_charts_policy_and_other_spellings_are_no_difference(history):
    objects = dump_of(history, *SITE)
    extras = {
        "hostPaths": {"rootFS": "/", "driverInstallDir": "/run/nvidia/driver"},
        "daemonsets": {"labels": {"helm.sh/chart": "gpu-operator-v26.7.0"}},
        "driver": {
            "imagePullPolicy": "IfNotPresent",
            "rdma": {"enabled": False, "useHostMofed": False},
            "repoConfig": {"configMapName": ""},
            "licensingConfig": {"nlsEnabled": True, "secretName": ""},
            "repository": None,
            "version": None,
            "image": "nvcr.io/nvidia/driver:595.91.07",
        },
        "gds": {"enabled": False, "version": "1.0"},
        "vfioManager": {"enabled": True, "image": "k8s-driver-manager"},
        "vgpuManager": {"enabled": False, "image": "vgpu-manager"},
        "sandboxWorkloads": {"enabled": False, "defaultWorkload": "container"},
        "psa": {"enabled": False},
    }
    change(objects.one("ClusterPolicy"), spec=extras, status={"state": "ready"})
    for config in objects.of("ConfigMap"):
        config["data"] = {
            k: json.dumps(yaml.safe_load(v), indent="\t") for k, v in config["data"].items()
        }
    for network in objects.of("SriovIBNetwork"):
        network["spec"]["ipam"] = json.dumps(json.loads(network["spec"]["ipam"]), indent=2)
    for policy in objects.of("SriovNetworkNodePolicy"):
        change(policy, spec={"linkType": "ib", "priority": None, "eSwitchMode": "legacy"})
    assert live(history, objects)["changes"] == []


def test_another_selector_for_the_same_nodes_is_no_reboot(history):
    objects = dump_of(history, *SITE)
    for policy in objects.of("SriovNetworkNodePolicy"):
        policy["spec"]["nodeSelector"] = {"example.com/ib": "yes"}
    assert live(history, without(objects, "Node")).reach() == {"unknown": EVERY_NODE}
    change(objects.one("Node", "dgx-1"), metadata={"labels": {"example.com/ib": "yes"}})
    assert live(history, objects).reach() == {"reboot": ["dgx-2"]}
    change(objects.one("Node", "dgx-2"), metadata={"labels": {"example.com/ib": "yes"}})
    assert live(history, objects).reach() == {}


def test_a_label_that_a_live_rule_puts_back_is_not_the_syncs_doing(history):
    objects = dump_of(history, *SITE)
    change(objects.one("Node", "dgx-1"), metadata={"labels": {"gpufleet.io/pool": None}})
    assert live(history, objects).reach() == {}
    assert live(history, without(objects, "NodeFeatureRule")).nodes("reboot") == ["dgx-1"]


def test_a_node_outside_the_pools_whose_config_goes(history):
    objects = without(dump_of(history, *SITE), "NodeFeatureRule")
    plan = live(history.cluster(*SITE, "pools: {other-cut: null}"), objects)
    assert plan.nodes("unknown") == ["other-1"]
    assert [summary.rpartition("names ")[2] for summary in plan.summaries("unknown")] == [
        "MIG config other-cut, whose content is not known",
        "the missing device plugin config other-cut",
    ]


def test_configs_under_other_names_and_keys_are_no_drain(history):
    objects = dump_of(history, *SITE, "pools: {cut: {configName: seven}}")
    plan = live(history.cluster(*SITE), objects)
    assert plan.reach() == {"restart": sorted([*EVERY_NODE, ALL_MIG])}
    assert sum(name.startswith("ConfigMap") for name in plan["staysBehind"]) == 2


@pytest.mark.parametrize(
    ("config", "drained"), [("all-1g.10gb", []), ("all-3g.40gb", CUT), ("all-balanced", [])]
)
def test_the_mig_managers_built_in_configs(history, config, drained):
    """What `all-balanced` holds is not known, so there the nodes' own instances tell."""
    layers = (*SITE, "pools: {other-cut: null}")
    objects = without(dump_of(history, *layers), "NodeFeatureRule")
    change(objects.one("ClusterPolicy"), spec={"migManager": {"config": None}})
    for name in CUT:
        change(objects.one("Node", name), metadata={"labels": {"nvidia.com/mig.config": config}})
    assert live(history, objects).nodes("drain") == drained


def test_a_kind_that_the_dump_lacks_is_not_taken_for_missing(history):
    objects = without(dump_of(history, *SITE), "SriovNetworkNodePolicy", "Deployment", "ConfigMap")
    plan = live(history, objects)
    assert [each["summary"] for each in plan["changes"]] == [
        "the dump has no SriovNetworkNodePolicy"
    ]
    assert plan.reach() == {"unknown": DGX}
    assert "ConfigMap, Deployment, SriovNetworkNodePolicy" in plan["notes"][0]
    assert live(history, []).reach() == {"unknown": EVERY_NODE}


def test_an_object_that_the_dump_lacks_among_its_kind_is_new(history):
    objects = dump_of(history, *SITE)
    objects.remove(objects.one("SriovNetworkNodePolicy", "dgx-ib1"))
    assert live(history, objects).summaries("reboot") == ["pool dgx: 0 to 8 VFs on ib1"]


@pytest.mark.parametrize(
    ("kind", "name", "warning"),
    [
        ("ClusterPolicy", "", "would stand beside ClusterPolicy theirs"),
        ("SriovNetworkNodePolicy", "dgx-ib0", "two SR-IOV policies would claim ib0, since theirs"),
        ("OperatorGroup", "nvidia-gpu-operator", "beside OperatorGroup nvidia-gpu-operator/theirs"),
        ("NodeFeatureDiscovery", "", "beside NodeFeatureDiscovery openshift-nfd/theirs"),
        ("Subscription", "nfd", "would both install the Node Feature Discovery"),
    ],
)
def test_two_owners(history, kind, name, warning):
    objects = dump_of(history, *SITES["openshift"])
    objects.one(kind, name)["metadata"]["name"] = "theirs"
    plan = live(history, objects)
    (found,) = plan["warnings"]
    assert warning in found
    assert plan.reach() == {}
    history.run("plan", "c", "--live", history.root / "dump.json", "--strict", status=1)


@pytest.mark.parametrize(
    ("engine", "is_kept", "deleted"),
    [(FLUX, False, EVERY_NODE), (FLUX, True, []), (ARGOCD, False, [])],
)
def test_a_policy_that_helm_owns(history, engine, is_kept, deleted):
    objects = without(dump_of(history, KUBERNETES, POOLS, engine), "HelmRelease", "Application")
    keep = {"annotations": {"helm.sh/resource-policy": "keep"}} if is_kept else {}
    change(objects.one("ClusterPolicy"), metadata=merge_patch(HELM, keep))
    plan = live(history, objects)
    assert "the Helm release gpu-operator owns this now" in plan["warnings"][0]
    assert plan.nodes("delete") == deleted


def test_a_release_that_would_lose_its_policy_and_its_nfd(history):
    objects = dump_of(history, *SITES["flux"])
    objects.one("HelmRelease", "gpu-operator")["spec"]["values"] = {
        "driver": {"version": "595.91.07"}
    }
    summaries = live(history, objects).summaries("delete")
    assert [s.split()[2] for s in summaries] == [
        "values.clusterPolicy.deployCR",
        "values.nfd.enabled",
    ]


def test_a_second_nfd_and_a_strategy_that_may_stay(history):
    objects = dump_of(history, *SITE)
    metadata = {"name": "gpu-operator-node-feature-discovery-worker", "namespace": "gpu-operator"}
    objects.append({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata})
    change(objects.one("ClusterPolicy"), spec={"mig": {"strategy": "single"}})
    nfd, strategy = live(history, objects)["warnings"]
    assert "second NFD" in nfd
    assert "overrides the strategy of pool cut, other-cut" in strategy


def test_input_that_is_no_dump(history):
    history.cluster(*SITE).write(
        "table.txt",
        "NAME    STATUS   ROLES    AGE   VERSION\nn1      Ready    worker   1d    v1.34.0\n",
    )
    assert "-o" in history.run("plan", "c", "--live", history.root / "table.txt", status=1).stderr
    assert "no file" in history.run("plan", "c", "--live", history.root / "nope", status=2).stderr


def test_without_the_live_policy_no_change_of_sharing_is_made_up(history):
    nodes = dump_of(history, *SITE, "pools: {cut: {migStrategy: single}}").of("Node")
    for node in nodes:
        del node["metadata"]["labels"]["nvidia.com/device-plugin.config"]
    plan = live(history, nodes)
    assert "the dump has no ClusterPolicy" in plan.summaries("unknown")
    assert plan["capacity"] == plan.of("restart") == []


@pytest.mark.parametrize(
    "where",
    [
        {"repoURL": "https://helm.ngc.nvidia.com/nvidia", "chart": "gpu-operator"},
        {"repoURL": "registry.example.com", "chart": "charts/gpu-operator"},
        {"repoURL": "oci://registry.example.com/charts/gpu-operator", "path": "."},
    ],
)
@pytest.mark.parametrize("name", ["theirs", "c-gpu-operator"])
def test_a_release_among_an_applications_sources_is_seen(history, where, name):
    objects = dump_of(history, *SITE)
    application = objects.one("Application", "c-gpu-operator")
    chart = {"helm": application["spec"].pop("source")["helm"], "targetRevision": "v26.3.3"}
    values = {"repoURL": "https://git.example.com/values.git", "ref": "values"}
    change(application, metadata={"name": name}, spec={"sources": [values, chart | where]})
    plan = live(history, objects)
    assert "GPU Operator: version v26.3.3 to v26.7.0" in plan.summaries("drain")[0]
    assert plan.nodes("drain") == EVERY_NODE
    assert any("would both install" in text for text in plan["warnings"]) == (name == "theirs")
