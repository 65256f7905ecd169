"""NFD, the GPU Operator and its policy. Each assertion guards a valid setting that does harm."""

import json
import re

import pytest
import yaml

from gpufleet.catalog.stacks import stacks
from tests.support.programs import mirror_file
from tests.support.repo import KUBERNETES, OPENSHIFT

PLATFORMS = pytest.mark.parametrize("platform", [KUBERNETES, OPENSHIFT], ids=["k8s", "ocp"])
MIG = (
    "pools: {m: {nodes: m1, gpu: a30, gpusPerNode: 2, mig: [{devices: 0, profiles: {1g.6gb: 4}}]}}"
)
SLICED = "pools: {p: {sharing: {mode: time-slicing, replicas: 2}}}"
ISOLATION = {"name": "ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED", "value": "false"}


def policy(repo, *layers):
    return repo.cluster(*layers).objects().one("ClusterPolicy")["spec"]


def values(repo, component):
    return next(
        c.source.values for c in repo.compiled().outcome.built.components if c.name == component
    )


def rules(repo, *layers):
    return {
        r["name"]: r
        for r in repo.cluster(*layers).objects().one("NodeFeatureRule")["spec"]["rules"]
    }


@PLATFORMS
def test_policy_defaults(repo, platform):
    spec = policy(repo, platform)
    assert "mig" not in spec and "rdma" not in spec["driver"]
    assert spec["daemonsets"]["tolerations"] == [{"operator": "Exists"}]
    assert spec["daemonsets"]["rollingUpdate"] == {"maxUnavailable": "25%"}
    assert spec["migManager"]["config"] == {"default": ""}
    assert spec["toolkit"]["env"] == [ISOLATION]
    assert spec["cdi"] == {"enabled": True}
    assert not re.search("DEVICE_LIST_STRATEGY|AS_VOLUME_MOUNTS|null", json.dumps(spec))


@pytest.mark.parametrize(
    ("drain", "enable", "force"), [(None, False, False), (True, True, False), ("force", True, True)]
)
def test_a_driver_upgrade_can_finish(repo, drain, enable, force):
    upgrade = policy(repo, OPENSHIFT, {"driver": {"upgrade": {"drain": drain, "maxParallel": 3}}})[
        "driver"
    ]["upgradePolicy"]
    assert (upgrade["autoUpgrade"], upgrade["maxParallelUpgrades"]) == (True, 3)
    assert upgrade["podDeletion"]["deleteEmptyDir"] is upgrade["drain"]["deleteEmptyDir"] is True
    assert (upgrade["drain"]["enable"], upgrade["drain"]["force"]) == (enable, force)


def test_under_helm_the_policy_has_the_charts_images(repo):
    chart = yaml.safe_load(
        mirror_file("NVIDIA/gpu-operator/v26.7.0/deployments/gpu-operator/values.yaml").read_text()
    )
    spec = policy(repo, KUBERNETES)
    spec["manager"], chart["manager"] = spec["driver"]["manager"], chart["driver"]["manager"]
    operands = [key for key in spec if key not in ("operator", "daemonsets", "cdi")]
    assert len(operands) == 12
    for key in operands:
        # Operands in the operator's own image take the chart's version.
        expected = {"version": "v26.7.0"} | chart[key]
        assert all(
            spec[key][part] == expected[part] for part in ("repository", "image", "version")
        ), key
    assert values(repo, "gpu-operator")["clusterPolicy"] == {"deployCR": False}
    assert values(repo, "gpu-operator")["nfd"] == {"enabled": False}


def test_the_older_stack(repo):
    chart = yaml.safe_load(
        mirror_file("NVIDIA/gpu-operator/v26.3.3/deployments/gpu-operator/values.yaml").read_text()
    )
    objects = repo.cluster(OPENSHIFT, {"stack": "26.3"}).objects()
    assert objects.one("Subscription", "gpu-operator")["spec"]["channel"] == "v26.3"
    assert stacks()["26.3"].image_parts("driver")["version"] == chart["driver"]["version"]


def test_under_olm_a_driver_version_brings_its_image(repo):
    assert "version" not in policy(repo, OPENSHIFT)["driver"]
    driver = policy(repo, OPENSHIFT, "driver: {version: 580.126.20, kernelModule: open}")["driver"]
    image = driver["repository"], driver["image"], driver["version"]
    assert (image, driver["kernelModuleType"]) == (
        ("nvcr.io/nvidia", "driver", "580.126.20"),
        "open",
    )


def test_driver_and_toolkit_settings(repo):
    spec = policy(repo, KUBERNETES, "driver: {precompiled: true}\ntoolkit: {isolation: false}")
    assert (spec["driver"]["version"], spec["driver"]["usePrecompiled"]) == ("595", True)
    assert "env" not in spec["toolkit"]
    spec = policy(repo, KUBERNETES, "driver: {preinstalled: true}\ntoolkit: {preinstalled: true}")
    assert spec["driver"] == spec["toolkit"] == {"enabled": False}


def test_kernel_parameters_go_to_their_modules_files(repo):
    parameters = {"NVreg_A": "1", "NVreg_B": "0x2", "uvm_disable_hmm": "1", "nvidia-modeset.x": "y"}
    objects = repo.cluster(KUBERNETES, {"driver": {"parameters": parameters}}).objects()
    name = objects.one("ClusterPolicy")["spec"]["driver"]["kernelModuleConfig"]["name"]
    assert objects.one("ConfigMap", name)["data"] == {
        "nvidia.conf": "NVreg_A=1\nNVreg_B=0x2\n",
        "nvidia-uvm.conf": "uvm_disable_hmm=1\n",
        "nvidia-modeset.conf": "x=y\n",
    }


@PLATFORMS
def test_a_driver_for_each_pool(repo, platform):
    old = {
        "pools": {
            "old": {
                "nodes": "v1",
                "gpu": "v100-sxm2-16gb",
                "gpusPerNode": 1,
                "driver": {
                    "version": "580.126.20",
                    "gdrcopy": True,
                    "parameters": {"NVreg_A": "1"},
                },
            }
        }
    }
    objects = repo.cluster(
        platform, old, "driver: {perPool: true, upgrade: {maxParallel: 2}}"
    ).objects()
    default, own = (objects.one("NVIDIADriver", name)["spec"] for name in ("default", "pool-old"))
    assert objects.one("ClusterPolicy")["spec"]["driver"] == {
        "enabled": True,
        "useNvidiaDriverCRD": True,
    }
    assert (default["default"], default["version"], "nodeSelector" in default) == (
        True,
        "595.91.07",
        False,
    )
    assert (own["default"], own["version"], own["nodeSelector"]) == (
        False,
        "580.126.20",
        {"gpufleet.io/pool": "old"},
    )
    assert own["gdrcopy"]["image"] == "gdrdrv" and "gdrcopy" not in default
    assert own["kernelModuleConfig"]["name"] in objects.names("ConfigMap")
    for driver in (default, own):
        assert driver["tolerations"] == [{"operator": "Exists"}]
        assert driver["upgradePolicy"]["maxParallelUpgrades"] == 2
        assert driver["upgradePolicy"]["podDeletion"]["deleteEmptyDir"] is True


def test_each_map_has_its_own_hash_and_stable_keys(repo):
    def maps(*layers):
        return {
            m["metadata"]["name"]: list(m["data"])
            for m in repo.cluster(KUBERNETES, *layers).objects().of("ConfigMap")
        }

    before, sliced, recut = (
        maps(MIG),
        maps(MIG, SLICED),
        maps(MIG.replace("1g.6gb: 4", "2g.12gb: 2")),
    )
    assert all(re.fullmatch(r"[a-z-]+-[0-9a-f]{8}", name) for name in before)
    assert [name.split("-")[0] for name in before if name not in sliced] == ["device"]
    assert [name.split("-")[0] for name in before if name not in recut] == ["mig"]
    assert list(before.values()) == list(sliced.values()) == list(recut.values())
    assert maps(MIG, "pools: {p: {nodes: 'n[1-9]', tolerate: ['a:NoSchedule']}}") == before


def test_unlabelled_nodes_share_nothing_and_show_their_instances(repo):
    objects = repo.cluster(KUBERNETES, SLICED).objects()
    key = objects.one("ClusterPolicy")["spec"]["devicePlugin"]["config"]["default"]
    config = yaml.safe_load(objects.one("ConfigMap")["data"][key])
    assert config == {"version": "v1", "flags": {"migStrategy": "mixed"}}


def test_renamed_shares_and_media_profiles(repo):
    pool = {
        "pools": {
            "p": {
                "gpu": "a30",
                "gpusPerNode": 1,
                "configName": "Own.1",
                "mig": [{"profiles": {"1g.6gb+me": 1}}],
                "sharing": {"mode": "time-slicing", "replicas": 3, "rename": True},
            }
        }
    }
    objects = repo.cluster(KUBERNETES, pool, "workloads: {w: {type: job, image: a}}").objects()
    sharing = yaml.safe_load(objects.one("ConfigMap", "device")["data"]["Own.1"])["sharing"][
        "timeSlicing"
    ]
    assert (sharing["renameByDefault"], sharing["resources"][0]["name"]) == (
        True,
        "nvidia.com/mig-1g.6gb.me",
    )
    limits = objects.one("Job")["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]
    assert limits == {"nvidia.com/mig-1g.6gb.me.shared": 1}


def test_a_pool_can_let_pods_take_several_shares(repo):
    objects = repo.cluster(
        KUBERNETES, SLICED, "pools: {p: {sharing: {allowMultiple: true}}}"
    ).objects()
    config = yaml.safe_load(objects.one("ConfigMap")["data"]["p"])
    assert config["sharing"]["timeSlicing"]["failRequestsGreaterThanOne"] is False


def test_pool_labels(repo):
    found = rules(
        repo,
        KUBERNETES,
        MIG,
        "pools: {w: {nodes: w1, gpu: a30, gpusPerNode: 1, labels: {example.com/rack: r1}}}",
    )
    assert found["m"]["labels"]["nvidia.com/mig.config"] == "m"
    assert "nvidia.com/mig.config" not in found["p"]["labels"]
    assert found["w"]["labels"] == {
        "gpufleet.io/pool": "w",
        "nvidia.com/device-plugin.config": "w",
        "nvidia.com/mig.config": "all-disabled",
        "example.com/rack": "r1",
    }


def test_how_rules_find_nodes(repo):
    pools = """
        pools:
          any: {nodeCount: 2, gpu: t4, gpusPerNode: 1}
          auto: {nodePattern: a-.*|b-.*, nodeCount: 2, gpu: t4, gpusPerNode: 1}
    """
    found = {
        name: [(t["feature"], t["matchExpressions"]) for t in r["matchFeatures"]]
        for name, r in rules(repo, KUBERNETES, pools).items()
    }
    assert list(found) == ["auto", "p", "any"]
    assert found["p"] == [("system.name", {"nodename": {"op": "In", "value": ["n1", "n2"]}})]
    assert found["auto"] == [
        ("system.name", {"nodename": {"op": "InRegexp", "value": ["^(?:a-.*|b-.*)$"]}})
    ]
    assert found["any"] == [
        (
            "pci.device",
            {"vendor": {"op": "In", "value": ["10de"]}, "device": {"op": "In", "value": ["1eb8"]}},
        ),
        ("rule.matched", {"gpufleet.io/pool": {"op": "DoesNotExist"}}),
    ]


def test_a_pool_by_selector_has_no_rule_and_its_labels_are_in_the_readme(repo):
    pool = "pools: {p: {nodes: null, nodeCount: 2, selector: {example.com/group: gpu}}}"
    objects = repo.cluster(
        KUBERNETES, SLICED, pool, "workloads: {w: {type: job, image: a}}"
    ).objects()
    assert not objects.of("NodeFeatureRule")
    assert objects.one("Job")["spec"]["template"]["spec"]["nodeSelector"] == {
        "example.com/group": "gpu"
    }
    assert "`nvidia.com/device-plugin.config=p`" in repo.compiled().outcome.built.files["README.md"]


def test_nfd_reaches_every_node_and_labels_by_vendor_alone(repo):
    pci = {
        "sources": {
            "pci": {"deviceClassWhitelist": ["02", "03", "12"], "deviceLabelFields": ["vendor"]}
        }
    }
    objects = repo.cluster(KUBERNETES).objects()
    assert values(repo, "nfd-operator")["worker"] == {
        "tolerations": [{"operator": "Exists"}],
        "config": pci,
    }
    assert values(repo, "nfd-operator")["postDeleteCleanup"] is False
    assert {
        ns["metadata"]["labels"]["pod-security.kubernetes.io/enforce"]
        for ns in objects.of("Namespace")
    } == {"privileged"}
    assert "namespace" not in objects.one("NodeFeatureRule")["metadata"]
    objects = repo.cluster(OPENSHIFT).objects()
    assert (
        yaml.safe_load(objects.one("NodeFeatureDiscovery")["spec"]["workerConfig"]["configData"])
        == pci
    )
    rule = objects.one("NodeFeatureRule")
    assert (rule["apiVersion"], rule["metadata"]["namespace"]) == (
        "nfd.openshift.io/v1alpha1",
        "openshift-nfd",
    )


def test_operators_that_others_install(repo):
    others = (
        "operators: {gpu: {manage: config, namespace: gpus, policyName: site}, nfd: {manage: none}}"
    )
    objects = repo.cluster(OPENSHIFT, others).kustomized()
    assert [(o["kind"], o["metadata"].get("namespace")) for o in objects] == [
        ("ConfigMap", "gpus"),
        ("ClusterPolicy", None),
    ]
    assert objects.names("ClusterPolicy") == ["site"]


def test_olm_settings(repo):
    settings = (
        "{version: 26.7.1, channel: stable, approval: manual, repo: ours, namespace: openshift-nfd}"
    )
    objects = repo.cluster(OPENSHIFT, f"operators: {{gpu: {settings}}}").objects()
    assert objects.one("Subscription", "gpu")["spec"] == {
        "name": "gpu-operator-certified",
        "channel": "stable",
        "source": "ours",
        "sourceNamespace": "openshift-marketplace",
        "installPlanApproval": "Manual",
        "startingCSV": "gpu-operator-certified.v26.7.1",
    }
    assert objects.names("OperatorGroup") == objects.names("Namespace") == ["openshift-nfd"]


@pytest.mark.parametrize(
    ("distribution", "name", "value"),
    [
        ("rke2", "CONTAINERD_SOCKET", "/run/k3s/containerd/containerd.sock"),
        ("k3s", "CONTAINERD_SOCKET", "/run/k3s/containerd/containerd.sock"),
        ("k0s", "RUNTIME_DROP_IN_CONFIG", "/etc/k0s/containerd.d/nvidia.toml"),
        ("microk8s", "CONTAINERD_SOCKET", "/var/snap/microk8s/common/run/containerd.sock"),
        ("gke", "RUNTIME_CONFIG_SOURCE", "file"),
    ],
)
def test_distributions(repo, distribution, name, value):
    env = policy(repo, KUBERNETES, {"distribution": distribution})["toolkit"]["env"]
    assert ISOLATION in env and {"name": name, "value": value} in env


def test_gke_with_googles_driver(repo):
    objects = repo.cluster(KUBERNETES, "distribution: gke\ndriver: {preinstalled: true}").objects()
    spec, quota = objects.one("ClusterPolicy")["spec"], objects.one("ResourceQuota")
    assert (
        spec["hostPaths"]["driverInstallDir"]
        == spec["toolkit"]["installDir"]
        == "/home/kubernetes/bin/nvidia"
    )
    assert quota["metadata"]["namespace"] == "gpu-operator"
    assert (
        spec["daemonsets"]["priorityClassName"]
        in quota["spec"]["scopeSelector"]["matchExpressions"][0]["values"]
    )


def test_mig_reboot(repo):
    spec = policy(repo, KUBERNETES, MIG, "pools: {m: {migReboot: true}}")
    assert spec["migManager"]["env"] == [{"name": "WITH_REBOOT", "value": "true"}]


def test_pull_secrets_reach_every_operand(repo):
    spec = policy(repo, KUBERNETES, "pullSecrets: [mirror]")
    operands = [part for part in (*spec.values(), spec["driver"]["manager"]) if "image" in part]
    assert len(operands) == 12 and all(part["imagePullSecrets"] == ["mirror"] for part in operands)
    assert values(repo, "nfd-operator")["imagePullSecrets"] == [{"name": "mirror"}]
    assert values(repo, "gpu-operator")["operator"]["imagePullSecrets"] == ["mirror"]


def test_a_driver_setting_that_the_stack_lacks_is_a_finding_not_a_crash(repo):
    repo.cluster(OPENSHIFT, "stack: '26.3'\ndriver: {perPool: true, gdrcopy: true}")
    assert repo.rules() == ["per-pool-driver-unavailable"]
