import json
import textwrap

import pytest
import yaml

from gpufleet.features.gpu.importing.policy_fields import POLICY_FIELDS
from gpufleet.tools.documents import load_documents
from tests.importer.sites import (
    A100,
    COREOS,
    cluster_policy,
    config_map,
    gpu_node,
    objects,
    run_import,
)
from tests.support.programs import mirror_file

SHARED = gpu_node("n", "Tesla-T4-SHARED", gfd={"gpu.replicas": 4}, offers={"gpu": 8})
SLICES = "version: v1\nsharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 4}]}}\n"
VALUES = {
    "driver": {"version": "580.95.05", "upgradePolicy": {"gpuPodDeletion": {"force": True}}},
    "operator": {"logging": {"level": "debug"}},
    "devicePlugin": {
        "config": {"create": True, "name": "m", "default": "any", "data": {"any": SLICES}}
    },
    "dcgmExporter": {"serviceMonitor": {"interval": "1m"}},
}
FLUX = """
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: gpu-operator, namespace: nvidia}
    spec: {chart: {spec: {chart: gpu-operator, version: v26.7.0}}, values: %s}
"""
ARGO = """
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: gpu-operator}
    spec: {destination: {namespace: nvidia}, sources: [{chart: gpu-operator, helm: %s}]}
"""
RANCHER = """
    apiVersion: helm.cattle.io/v1
    kind: HelmChart
    metadata: {name: gpu-operator}
    spec: {chart: gpu-operator, targetNamespace: nvidia, valuesContent: %s}
"""
TEXT = yaml.safe_dump(VALUES)


def built_policy(repo):
    return repo.objects().one("ClusterPolicy")["spec"]


@pytest.mark.parametrize(
    ("source", "namespace"),
    [
        (TEXT, None),
        (f"USER-SUPPLIED VALUES:\n{TEXT}", None),
        (f"gpu-operator:\n{textwrap.indent(TEXT, '  ')}", None),
        (FLUX % json.dumps(VALUES), "nvidia"),
        (ARGO % json.dumps({"valuesObject": VALUES}), "nvidia"),
        (ARGO % json.dumps({"values": TEXT}), "nvidia"),
        (RANCHER % json.dumps(TEXT), "nvidia"),
        (
            json.dumps(
                {
                    "helmCharts": [
                        {"name": "gpu-operator", "namespace": "nvidia", "valuesInline": VALUES}
                    ]
                }
            ),
            "nvidia",
        ),
    ],
    ids=["plain", "helm-get", "umbrella", "flux", "argo", "argo-text", "rancher", "kustomize"],
)
def test_helm_values_are_read_wherever_they_stand(repo, source, namespace):
    result = run_import(repo, SHARED, source)
    assert result.pools["t4"]["configName"] == "any"
    assert result.spec["driver"] == {"version": "580.95.05", "perPool": False}
    gpu = result.spec["operators"]["gpu"]
    assert gpu.get("namespace") == namespace
    # The chart's own NFD must stay: without its worker, nodes lose their drivers.
    assert gpu["values"] == {"operator": {"logging": {"level": "debug"}}, "nfd": {"enabled": True}}
    assert result.spec["operators"]["nfd"] == {"manage": "config"}
    policy = built_policy(repo)
    assert policy["dcgmExporter"]["serviceMonitor"]["interval"] == "1m"
    assert policy["driver"]["upgradePolicy"]["podDeletion"]["force"] is True
    assert "Helm owns ClusterPolicy" in result.notes


def test_argo_parameters_are_values_too(repo):
    settings = {"driver.enabled": "false", "gfd.env[0].name": "A", "gfd.env[0].value": "b"}
    parameters = [{"name": name, "value": value} for name, value in settings.items()]
    result = run_import(repo, gpu_node("n"), ARGO % json.dumps({"parameters": parameters}))
    assert result.spec["driver"] == {"preinstalled": True}
    assert built_policy(repo)["gfd"]["env"] == [{"name": "A", "value": "b"}]


def test_the_charts_whole_values_file_adds_next_to_nothing(repo):
    values = mirror_file("NVIDIA/gpu-operator/v26.7.0/deployments/gpu-operator/values.yaml")
    assert list(run_import(repo, gpu_node("n"), values.read_text()).spec["patches"]) == [
        "driver-pods"
    ]


def test_a_release_of_another_name_is_not_installed_twice(repo):
    source = FLUX.replace("name: gpu-operator,", "name: gpu-operator-1712,") % "{}"
    result = run_import(repo, gpu_node("n"), source)
    assert result.spec["operators"]["gpu"] == {"manage": "config", "namespace": "nvidia"}


def test_an_older_operators_images_follow_the_stack_but_not_its_driver(repo):
    values = {"driver": {"version": "580.95.05"}, "toolkit": {"version": "v1.17.0-ubuntu20.04"}}
    result = run_import(
        repo, gpu_node("n"), FLUX.replace("v26.7.0", "v24.9.2") % json.dumps(values)
    )
    policy = built_policy(repo)
    assert (policy["driver"]["version"], policy["toolkit"]["version"]) == ("580.95.05", "v1.20.0")
    assert "at v24.9.2" in result.notes


def test_settings_become_keys_or_patches_and_harmful_ones_are_listed(repo):
    policy = """
        mig: {strategy: single}
        daemonsets: {tolerations: [{key: gpu, operator: Exists}]}
        gds: {enabled: false, version: "1"}
        devicePlugin:
          env:
          - {name: DEVICE_LIST_STRATEGY, value: volume-mounts}
          - {name: PASS_DEVICE_SPECS, value: "true"}
        driver:
          kernelModuleType: open
          kernelModuleConfig: {name: params}
          nlsEnabled: true
          resources: {limits: {memory: 4Gi}}
          upgradePolicy:
            {autoUpgrade: true, maxParallelUpgrades: 3, drain: {enable: true, deleteEmptyDir: no}}
    """
    parameters = config_map("params", {"nvidia.conf": "NVreg_EnableGpuFirmware=0\n"})
    result = run_import(repo, gpu_node("n"), cluster_policy(policy, "ours"), parameters)
    assert result.spec["driver"] == {
        "kernelModule": "open",
        "parameters": {"NVreg_EnableGpuFirmware": "0"},
        "upgrade": {"maxParallel": 3, "drain": True},
        "perPool": False,
    }
    built = repo.objects().one("ClusterPolicy", "ours")["spec"]
    assert built["driver"]["resources"] == {"limits": {"memory": "4Gi"}}
    assert built["driver"]["upgradePolicy"]["drain"]["deleteEmptyDir"] is True
    assert built["devicePlugin"]["env"] == [{"name": "PASS_DEVICE_SPECS", "value": "true"}]
    # A change to either would restart every driver pod.
    assert built["driver"]["kernelModuleConfig"] == {"name": "params"}
    assert built["daemonsets"]["tolerations"] == [{"key": "gpu", "operator": "Exists"}]
    for note in (
        "DEVICE_LIST_STRATEGY",
        "driver.nlsEnabled",
        "deleteEmptyDir",
        "MIG strategy, single",
    ):
        assert note in result.notes


def test_the_known_fields_are_the_crds():
    fields = {}
    for version in ("v26.3.3", "v26.7.0"):
        path = f"NVIDIA/gpu-operator/{version}/config/crd/bases/nvidia.com_clusterpolicies.yaml"
        (crd,) = load_documents(mirror_file(path).read_text())
        schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        for section, inner in schema["properties"].items():
            fields.setdefault(section, set()).update(inner["properties"])
    assert fields == POLICY_FIELDS


SUBSCRIPTION = objects("""
    apiVersion: operators.coreos.com/v1alpha1
    kind: Subscription
    metadata: {name: gpus, namespace: nvidia}
    spec:
      {name: gpu-operator-certified, channel: v26.3, source: mirror, installPlanApproval: Manual}
""")
GROUP = objects("""
    apiVersion: operators.coreos.com/v1
    kind: OperatorGroup
    metadata: {name: nvidia-x7k2p, namespace: nvidia, annotations: {olm.providedAPIs: x}}
    spec: {targetNamespaces: [nvidia]}
""")


@pytest.mark.parametrize(("group", "names"), [(GROUP, ["nvidia-x7k2p"]), ([], [])])
def test_olm_never_gets_a_second_subscription_or_operator_group(repo, group, names):
    result = run_import(repo, gpu_node("n", info=COREOS), SUBSCRIPTION, group, cluster_policy())
    assert result.spec["stack"] == "26.3"
    assert result.spec["operators"]["gpu"] == {
        "repo": "mirror",
        "approval": "Manual",
        "namespace": "nvidia",
        "policyName": "cluster-policy",
    }
    built = repo.objects()
    assert (built.names("Subscription"), built.names("OperatorGroup")) == (["gpus"], names)


def test_nvidia_drivers_keep_their_names_and_nodes(repo):
    drivers = objects("""
        apiVersion: nvidia.com/v1alpha1
        kind: NVIDIADriver
        metadata: {name: old-cards}
        spec:
          {repository: nvcr.io/nvidia, image: driver, version: 580.95.05, nodeSelector: {age: old}}
    """)
    old = {"age": "old"}
    nodes = [gpu_node("a", labels=old), gpu_node("b", A100, labels=old)]
    result = run_import(repo, nodes, drivers, cluster_policy("driver: {useNvidiaDriverCRD: true}"))
    assert [pool["driver"] for pool in result.pools.values()] == [{"version": "580.95.05"}] * 2
    (built,) = repo.objects().of("NVIDIADriver")
    assert (built["metadata"]["name"], built["spec"]["nodeSelector"]) == ("old-cards", old)


def test_volta_gets_a_driver_that_runs_it(repo):
    volta = gpu_node("n", "Tesla-V100-PCIE-32GB", info=COREOS)
    assert run_import(repo, volta, cluster_policy()).spec["driver"]["version"] == "580.126.20"


def test_peermem_stays_on_where_the_site_brings_the_nic_driver(repo):
    result = run_import(repo, gpu_node("n"), "driver: {rdma: {enabled: true}}\nmig: {}")
    assert built_policy(repo)["driver"]["rdma"]["enabled"] is True
    assert "has a NIC driver" in result.notes


def test_only_the_value_that_check_refuses_is_left_out(repo):
    values = """
        gpuCluster: {deployCR: true}
        operator: {logging: {level: debug}}
        gfd: {env: [{name: A, value: b}]}
    """
    result = run_import(repo, gpu_node("n"), values)
    assert result.spec["operators"]["gpu"]["values"]["operator"] == {"logging": {"level": "debug"}}
    assert built_policy(repo)["gfd"]["env"] == [{"name": "A", "value": "b"}]
    assert "gpuCluster" not in result.spec["operators"]["gpu"]["values"]
    assert "gpuCluster.deployCR: this value" in result.notes


def test_credentials_never_reach_the_spec_or_the_terminal(repo):
    values = """
        driver:
          secretEnv: driver-env
          args: [--token=hunter2]
          env:
          - {name: HTTPS_PROXY, value: "http://me:hunter2@proxy.example.com:3128"}
          - {name: NGC_API_KEY, value: hunter2}
          - {name: OTHER_TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}
        registry: {password: hunter2}
        extraObjects: [{kind: Secret, metadata: {name: s}, stringData: {a: hunter2}}]
    """
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "ngc"},
        "data": {"a": "hunter2"},
    }
    result = run_import(repo, gpu_node("n"), values, secret)
    assert "hunter2" not in result.text + result.stderr
    assert result.spec["proxy"] == {"https": "http://proxy.example.com:3128"}
    driver = built_policy(repo)["driver"]
    assert driver["secretEnv"] == "driver-env"
    assert [each["name"] for each in driver["env"]] == ["HTTPS_PROXY", "OTHER_TOKEN"]
    assert "NGC_API_KEY" in result.notes and "1 Secret object" in result.notes


def test_manifests_alone_give_pools_that_are_marked_as_guesses(repo):
    maps = config_map("slices", {"tesla-t4": SLICES, "a100-40gb": SLICES.replace("4}", "2}")})
    result = run_import(repo, maps)
    found = {
        pool["configName"]: (pool["gpu"], pool["sharing"]["replicas"])
        for pool in result.pools.values()
    }
    assert found == {"tesla-t4": ("t4", 4), "a100-40gb": ("a100-pcie-40gb", 2)}
    assert "gpu: t4  # a guess" in result.text
    assert "holds no GPU node" in result.notes


def test_other_projects_kinds_of_the_same_name_are_only_listed(repo):
    kyverno = cluster_policy("{rules: []}", "no-root") | {"apiVersion": "kyverno.io/v1"}
    result = run_import(repo, gpu_node("n"), kyverno)
    assert "operators" not in result.spec
    assert "1 ClusterPolicy object: no-root" in result.notes
