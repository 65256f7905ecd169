"""Each edit's impact and nodes, on a real Git repository."""

import pytest
import yaml

from tests.plan.sites import (
    ALL_GPUS,
    ALL_MIG,
    CUT,
    DGX,
    EVERY_NODE,
    MORE_VFS,
    SITE,
    SITES,
    patch,
    spec_patch,
)
from tests.support.repo import KUBERNETES


def mig_file(cut):
    def everywhere(profiles):
        return [{"devices": "all", "mig-enabled": True, "mig-devices": profiles}]

    configs = {
        "all-disabled": [{"devices": "all", "mig-enabled": False}],
        "cut": everywhere(cut),
        "other-cut": everywhere({"1g.6gb": 4}),
    }
    return yaml.safe_dump({"version": "v1", "mig-configs": configs})


def add(path, value):
    return [{"op": "add", "path": path, "value": value}]


# Rules are in the order of their pools' names.
NODES_OF = "/spec/rules/{}/matchFeatures/0/matchExpressions/nodename/value/-".format
SLICES = """
version: v1
flags: {migStrategy: none}
sharing:
  timeSlicing:
    failRequestsGreaterThanOne: true
    resources: [{name: nvidia.com/gpu, replicas: 8}]
"""
BOTH_WAYS = {
    "vf count": (
        MORE_VFS,
        spec_patch("SriovNetworkNodePolicy", numVfs=16),
        "pool dgx: 8 to 16 VFs on ib[0-1]",
        {"reboot": DGX},
    ),
    "link type": (
        "fabrics: {ib: {link: ethernet}}",
        spec_patch("SriovNetworkNodePolicy", linkType="ETH"),
        "pool dgx: link type IB to ETH on ib[0-1]",
        {"reboot": DGX},
    ),
    "driver": (
        "driver: {version: 580.126.20}",
        spec_patch("ClusterPolicy", driver={"version": "580.126.20"}),
        "GPU driver 595.91.07 to 580.126.20",
        {"drain": EVERY_NODE},
    ),
    "mig": (
        "pools: {cut: {mig: [{profiles: {3g.40gb: 2}}]}}",
        patch("ConfigMap", "mig-*", merge={"data": {"config.yaml": mig_file({"3g.40gb": 2})}}),
        "pool cut: MIG 7 x 1g.10gb to 2 x 3g.40gb on every GPU",
        {"drain": CUT, "restart": [ALL_MIG]},
    ),
    "new fabric node": (
        "pools: {dgx: {nodes: 'dgx-[1-3]'}}",
        patch("NodeFeatureRule", ops=add(NODES_OF(1), "dgx-3")),
        "pool dgx: 0 to 8 VFs on ib[0-1]",
        {"reboot": ["dgx-3"], "drain": ["dgx-3"]},
    ),
    "new mig node": (
        "pools: {cut: {nodes: 'cut-[1-3]'}}",
        patch("NodeFeatureRule", ops=add(NODES_OF(0), "cut-3")),
        "pool cut: MIG off to 7 x 1g.10gb on every GPU",
        {"drain": ["cut-3"]},
    ),
    "plugin map": (
        "pools: {sliced: {sharing: {replicas: 8}}}",
        patch("ConfigMap", "device-plugin-*", merge={"data": {"sliced": SLICES}}),
        "pool mps: the MPS daemon restarts, since the device plugin's ConfigMap is a new one",
        {"restart": [ALL_GPUS, "mps-1", "sliced-1"]},
    ),
    "job": (
        "workloads: {train: {image: 'registry.example.com/train:2'}}",
        patch(
            "Job", ops=add("/spec/template/spec/containers/0/image", "registry.example.com/train:2")
        ),
        "workload train reruns: image registry.example.com/train:1 to registry.example.com/train:2",
        {"rerun": DGX},
    ),
}


@pytest.mark.parametrize("case", BOTH_WAYS)
def test_a_key_and_a_patch_give_the_same_impact_and_nodes(history, case):
    by_key, by_patch, summary, reach = BOTH_WAYS[case]
    history.cluster(*SITE).commit()
    for edit in (by_key, by_patch):
        plan = history.cluster(*SITE, edit).plan()
        assert summary in [change["summary"] for change in plan["changes"]]
        found = plan.reach()
        if edit is by_key and "reboot" in reach and "node" not in case:
            # The key also changes the rails' networks or address pools.
            assert found.pop("restart") == DGX
        assert found == reach


PER_POOL = "driver: {perPool: true}\npools: {dgx: {driver: {version: 580.126.20}}}"
EXTERNAL = "pools: {dgx: {fabrics: {ib: {externallyManaged: true}}}}"
SECURE = "{secureBoot: true, driver: {preinstalled: true}, nicDriver: {preinstalled: true}}"
SHARED = "fabrics: {ib: {mode: shared}}\npools: {dgx: {fabrics: {ib: {vfs: null}}}}"
ROCE = "fabrics: {ib: {link: ethernet}}"
REBOOTS = "pools: {other-cut: {migReboot: true}}"
SECOND_POOL = """
pools:
  more: {nodes: more-1, gpu: h100-sxm5-80gb, gpusPerNode: 8, fabrics: {ib: {interfaces: "ib[0-1]"}}}
"""
# What is there before, the edit, and the nodes of each impact.
EDITS = {
    "a node leaves": ({}, "pools: {dgx: {nodes: dgx-1}}", {"drain": ["dgx-2"]}),
    "mtu": (ROCE, "fabrics: {ib: {mtu: 9000}}", {"drain": DGX}),
    "resource names": ({}, "fabrics: {ib: {resourceNames: 'rail[0-1]'}}", {"restart": DGX}),
    "pace of reboots": ({}, "fabrics: {ib: {maxUnavailable: 2}}", {}),
    "one resource for all rails": (
        {},
        "fabrics: {ib: {perRail: false, subnets: 192.168.0.0/16}}",
        {"restart": DGX, "delete": DGX},
    ),
    "routes": (
        ROCE,
        "fabrics: {ib: {gateways: '192.168.[0-1].1', sourceRouting: true}}",
        {"restart": DGX},
    ),
    "VFs that someone else makes": (EXTERNAL, MORE_VFS, {"drain": DGX, "restart": DGX}),
    "taking the VFs over": (
        EXTERNAL,
        "pools: {dgx: {fabrics: {ib: {externallyManaged: false}}}}",
        {"reboot": DGX},
    ),
    "VFs under secure boot": (SECURE, MORE_VFS, {"drain": DGX, "restart": DGX}),
    "secure boot off": (SECURE, "secureBoot: false", {"reboot": DGX}),
    "shared plugin's limit": (SHARED, "fabrics: {ib: {maxPods: 20}}", {"restart": DGX}),
    "shared to SR-IOV": (
        SHARED,
        "fabrics: {ib: {mode: sriov}}",
        {"reboot": DGX, "restart": DGX, "delete": DGX},
    ),
    "a second fabric pool reloads the first one's NIC driver": (
        {},
        SECOND_POOL,
        {
            "reboot": ["more-1"],
            "drain": [*DGX, "more-1"],
            "restart": sorted([*EVERY_NODE, "more-1"]),
        },
    ),
    "NIC driver": ({}, "nicDriver: {version: doca3.3.0-26.01-1.0.0.0-0}", {"drain": DGX}),
    "one pool's driver": (PER_POOL, "pools: {dgx: {driver: {version: 580.95.05}}}", {"drain": DGX}),
    "the other pools' driver": (
        PER_POOL,
        "driver: {version: 580.95.05}",
        {"drain": [node for node in EVERY_NODE if node not in DGX]},
    ),
    "perPool on": ({}, "driver: {perPool: true}", {"drain": EVERY_NODE}),
    "module parameters": (
        "driver: {parameters: {NVreg_EnableGpuFirmware: 0}}",
        "driver: {parameters: {NVreg_EnableGpuFirmware: 1}}",
        {"drain": EVERY_NODE},
    ),
    "pace of upgrades": ({}, "driver: {upgrade: {maxParallel: 2}}", {}),
    "upgrades that were waiting": (
        "{driver: {upgrade: {auto: false}}}",
        "{driver: {upgrade: {auto: true}}}",
        {"drain": EVERY_NODE},
    ),
    "another chart": (
        {},
        patch("Application", "c-gpu-operator", merge={"spec": {"source": {"chart": "other"}}}),
        {"unknown": EVERY_NODE},
    ),
    "a smaller claim": (
        {},
        "workloads: {serve: {volumes: {data: {size: 512Mi}}}}",
        {"unknown": []},
    ),
    "proxy": ({}, "proxy: {http: 'http://proxy.example.com:3128'}", {"drain": EVERY_NODE}),
    "distribution": ({}, "distribution: rke2", {"restart": EVERY_NODE}),
    "migReboot alone": ({}, REBOOTS, {"restart": [*CUT, *DGX, "other-1"]}),
    "another pool's migReboot, and MIG goes off on a GPU": (
        REBOOTS,
        "pools: {cut: {mig: [{devices: 0, profiles: {1g.10gb: 7}}]}}",
        {"reboot": CUT, "restart": [ALL_MIG]},
    ),
    "migReboot, and MIG stays on": (
        REBOOTS,
        "pools: {cut: {mig: [{profiles: {3g.40gb: 2}}]}}",
        {"drain": CUT, "restart": [ALL_MIG]},
    ),
    "MIG strategy": (
        {},
        "pools: {cut: {migStrategy: single}}",
        {"restart": [*CUT, ALL_GPUS, "mps-1"]},
    ),
    "a config's key": (
        {},
        "pools: {cut: {configName: seven}}",
        {"restart": sorted([*EVERY_NODE, ALL_MIG])},
    ),
    "other hardware": ({}, "pools: {mps: {gpusPerNode: 4}}", {}),
    "a label": ({}, "pools: {dgx: {labels: {example.com/rack: a}}}", {}),
    "a rerun on purpose": ({}, "workloads: {train: {run: again}}", {"rerun": DGX}),
    "a deployment's pods": ({}, "workloads: {serve: {env: {A: b}}}", {"restart": ["sliced-1"]}),
    "fewer replicas": ({}, "workloads: {serve: {replicas: 2}}", {"restart": ["sliced-1"]}),
    "more replicas": ({}, "workloads: {serve: {replicas: 9}}", {}),
    "a claim's class": (
        {},
        "workloads: {serve: {volumes: {data: {storageClass: fast}}}}",
        {"unknown": []},
    ),
    "the engine": ({}, "gitops: {engine: flux}", {"unknown": EVERY_NODE}),
    "the branch": ({}, "gitops: {revision: other}", {"unknown": EVERY_NODE}),
    "joining a hub": ({}, "gitops: {hub: true}", {"unknown": EVERY_NODE}),
    "the policy's name": ({}, "operators: {gpu: {policyName: new}}", {"unknown": EVERY_NODE}),
    "a field that is not known": (
        {},
        spec_patch("ClusterPolicy", sandboxWorkloads={"enabled": True}),
        {"unknown": EVERY_NODE},
    ),
    "a selector on labels that are not known": (
        {},
        spec_patch("SriovNetworkNodePolicy", nodeSelector={"example.com/rack": "a"}),
        {"unknown": DGX},
    ),
    "the RDMA mode": (
        "fabrics: {ib: {maxUnavailable: 2}}",
        spec_patch("SriovNetworkPoolConfig", rdmaMode="exclusive"),
        {"reboot": DGX},
    ),
}


@pytest.mark.parametrize("case", EDITS)
def test_edit(edited, case):
    before, edit, reach = EDITS[case]
    plan = edited((*SITE, before), edit)
    assert plan.reach() == reach
    assert plan["changes"]


def test_a_label_that_orders_an_operator_is_unknown(history):
    history.cluster(*SITE).run("render")
    indent = "\n      "
    label = f"gpufleet.io/pool: dgx{indent}"
    order = f'nvidia.com/gpu.deploy.driver: "false"{indent}'
    history.edit("overlays/c/nfd/nodefeaturerule.yaml", label, label + order)
    assert history.commit(render=False).plan().reach() == {"unknown": DGX}


def test_a_comment_changes_nothing(history):
    history.cluster(*SITE).commit().edit("clusters/c.yaml", "pools:", "# Ask first.\npools:")
    assert history.plan()["changes"] == []
    assert "No changes in 1 cluster." in history.run("plan", "--base", "HEAD").stdout


@pytest.mark.parametrize("site", ["argocd", "flux", "by-hand"])
def test_charts_are_read_from_wherever_they_stand(history, site):
    history.cluster(*SITES[site]).commit()

    def after(edit):
        return history.cluster(*SITES[site], edit).plan()

    plan = after("operators: {network: {version: 26.4.2}}")
    assert plan.summaries("drain") == ["Network Operator: version 26.4.1 to 26.4.2"]
    assert plan.reach() == {"drain": DGX}
    plan = after("operators: {nfd: {version: 0.19.1, values: {worker: {nodeSelector: {a: b}}}}}")
    assert plan.reach() == {"restart": EVERY_NODE, "unknown": EVERY_NODE}
    plan = after("operators: {gpu: {values: {operator: {priorityClassName: high}}}}")
    assert plan.reach() == {"restart": []}


def test_a_stack_upgrade_drains_and_reruns_no_job(edited):
    plan = edited((*SITES["openshift"], "stack: '26.3'"), "stack: '26.7'")
    assert plan.summaries("drain") == [
        "GPU Operator: channel v26.3 to v26.7",
        "GPU driver 580.126.20 to 595.91.07",
    ]
    assert plan.reach() == {"drain": EVERY_NODE, "restart": ["mps-1"]}


@pytest.mark.parametrize(("stack", "impact"), [("26.3", "drain"), ("26.7", "restart")])
def test_only_newer_operators_restart_a_driver_pod_without_a_drain(edited, stack, impact):
    edit = spec_patch("ClusterPolicy", driver={"imagePullPolicy": "Always"})
    assert edited((*SITES["openshift"], {"stack": stack}), edit).reach() == {impact: EVERY_NODE}


def test_renaming_a_pool_resets_its_vfs_and_leaves_its_policies(history):
    history.cluster(*SITE, "nicDriver: {preinstalled: true}").commit()
    plan = (
        history.edit("clusters/c.yaml", "dgx:", "big:")
        .edit("clusters/c.yaml", "pool: dgx", "pool: big")
        .plan()
    )
    assert plan.nodes("drain") == DGX
    assert not plan.of("reboot")
    assert plan["staysBehind"] == ["SriovNetworkNodePolicy nvidia-network-operator/dgx-ib[0-1]"]


def test_a_renamed_policy_meets_the_old_one(edited):
    plan = edited(
        SITE, patch("SriovNetworkNodePolicy", "dgx-ib0", merge={"metadata": {"name": "x"}})
    )
    assert plan.reach() == {"unknown": DGX}
    assert "two SR-IOV policies would claim ib0" in plan.of("unknown")[0]["reason"]


@pytest.mark.parametrize(
    ("pool", "words"),
    [
        ({"nodePattern": "gpu-.*", "nodeCount": 3}, "pool p (nodes that match gpu-.*)"),
        ({"nodeCount": 3}, "pool p (nodes with the GPU a30)"),
        ({"selector": {"team": "a"}, "nodeCount": 3}, "pool p (nodes labelled team=a)"),
    ],
)
def test_nodes_without_names_are_described(edited, pool, words):
    cut = {"nodes": None, "gpu": "a30", "mig": [{"profiles": {"1g.6gb": 4}}]}
    others = {"q": {"nodes": "q1", "gpu": "a30", "gpusPerNode": 1}}
    before = (KUBERNETES, {"pools": {"p": cut | pool, **others}})
    plan = edited(before, "pools: {p: {mig: [{profiles: {2g.12gb: 2}}]}}")
    (change,) = plan.of("drain")
    assert (change["nodes"], change["unnamedNodes"]) == ([], [words])
    assert {"pool": "p", "resource": "nvidia.com/mig-2g.12gb", "before": 0, "after": 24} in plan[
        "capacity"
    ]


def test_a_new_node_of_a_pool_with_a_selector_spares_the_old_ones(edited):
    before = (*SITE, "pools: {dgx: {selector: {nvidia.com/gpu.machine: dgx}}}")
    plan = edited(before, "pools: {dgx: {nodes: 'dgx-[1-3]'}}")
    assert plan.reach() == {"reboot": ["dgx-3"], "drain": ["dgx-3"]}


def test_an_object_of_an_unknown_kind_is_never_harmless(history):
    def carry(argument):
        config = {"metadata": {"name": "m"}, "spec": {"kernelArguments": [argument]}}
        api = {"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig"}
        history.write("clusters/_own.yaml", api | config)
        return history.cluster(*SITE, "manifests: {own: {file: _own.yaml}}")

    history.cluster(*SITE).commit()
    assert carry("a").plan().summaries("unknown") == ["MachineConfig m is new"]
    history.commit()
    assert carry("b").plan()["impact"] == "unknown"
    assert history.cluster(*SITE).plan().summaries("unknown") == ["MachineConfig m is deleted"]
