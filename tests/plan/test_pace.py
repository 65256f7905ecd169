"""How quickly a change goes through its nodes, and the gate on that."""

import json

import pytest

from tests.plan.sites import CUT, DGX, EVERY_NODE, MIG_ON, MORE_VFS, SITE, SITES, spec_patch

VERSION = "driver: {version: 580.126.20}"
PER_POOL = "driver: {perPool: true}"
OWN = "driver: {perPool: true}\npools: {cut: {driver: {version: 580.126.20}}}"
MANUAL = "driver: {upgrade: {auto: false}}"
PRECOMPILED = "driver: {precompiled: true}"
NIC_DRIVER = "nicDriver: {version: doca3.3.0-26.01-1.0.0.0-0}"
LAYOUT = "pools: {cut: {mig: [{profiles: {3g.40gb: 2}}]}}"
IMAGE = "workloads: {serve: {image: 'registry.example.com/serve:2'}}"
ONE_CLAIM = "workloads: {serve: {replicas: 1, volumes: {data: {accessMode: ReadWriteOnce}}}}"


def operands(**settings):
    return spec_patch("ClusterPolicy", daemonsets=settings)


def limit(number):
    return {"fabrics": {"ib": {"maxUnavailable": number}}}


UNLIMITED = {"maxParallelUpgrades": 0, "maxUnavailable": "100%"}
# What is there before, the edit, its worst impact, and that impact's pace.
PACES = {
    "driver version": ([], VERSION, "drain", "rolling"),
    "without automatic upgrades": ([MANUAL], VERSION, "drain", "manual"),
    "a quarter caps maxParallel": (
        ["driver: {upgrade: {maxParallel: 50}}"],
        VERSION,
        "drain",
        "rolling",
    ),
    "no cap": (
        [spec_patch("ClusterPolicy", driver={"upgradePolicy": UNLIMITED})],
        VERSION,
        "drain",
        "at-once",
    ),
    "precompiled": ([], PRECOMPILED, "drain", "at-once"),
    "precompiled, by hand": ([MANUAL], PRECOMPILED, "drain", "at-once"),
    "precompiled under perPool": ([PER_POOL], PRECOMPILED, "drain", "at-once"),
    "perPool on": ([], OWN, "drain", "rolling"),
    "perPool on, with precompiled": (
        [],
        "driver: {perPool: true, precompiled: true}",
        "drain",
        "rolling",
    ),
    "a pool's first driver": ([PER_POOL, MANUAL], OWN, "drain", "at-once"),
    "a pool's next driver": (
        [OWN],
        "pools: {cut: {driver: {version: 580.95.05}}}",
        "drain",
        "rolling",
    ),
    "a node leaves a pool's driver": ([OWN], "pools: {cut: {nodes: cut-1}}", "drain", "at-once"),
    "the hosts bring the driver": ([], "driver: {preinstalled: true}", "drain", "at-once"),
    "VFs": ([], MORE_VFS, "reboot", "rolling"),
    "VFs on the whole pool": ([limit(2)], MORE_VFS, "reboot", "at-once"),
    "VFs on all of the pool": ([limit("100%")], MORE_VFS, "reboot", "at-once"),
    "VFs without a drain": (["fabrics: {ib: {drain: false}}"], MORE_VFS, "reboot", "at-once"),
    "NIC driver": ([], NIC_DRIVER, "drain", "rolling"),
    "NIC driver on the whole pool": (
        ["nicDriver: {upgrade: {maxParallel: 2}}"],
        NIC_DRIVER,
        "drain",
        "at-once",
    ),
    "a subnet": ([], "fabrics: {ib: {subnets: '10.1.[0-1].0/24'}}", "restart", "manual"),
    "MIG layout": ([], LAYOUT, "drain", "rolling"),
    "MIG on, by a new label": ([], MIG_ON, "drain", "at-once"),
    "operands that all roll together": (
        [operands(rollingUpdate={"maxUnavailable": "100%"})],
        LAYOUT,
        "drain",
        "at-once",
    ),
    "operands that wait": (
        [operands(updateStrategy="OnDelete")],
        "distribution: rke2",
        "restart",
        "manual",
    ),
    "an operand goes": (
        [],
        spec_patch("ClusterPolicy", dcgmExporter={"enabled": False}),
        "restart",
        "at-once",
    ),
    "a Deployment": ([], IMAGE, "restart", "rolling"),
    "a Deployment that holds a claim": ([ONE_CLAIM], IMAGE, "restart", "at-once"),
    "fewer replicas": ([], "workloads: {serve: {replicas: 2}}", "restart", "at-once"),
    "a job": ([], "workloads: {train: {run: again}}", "rerun", "at-once"),
    "a removed job": ([], "workloads: {train: null}", "delete", "at-once"),
    "more replicas": ([], "workloads: {serve: {replicas: 9}}", "none", None),
    "what is not known": ([], "gitops: {revision: other}", "unknown", "at-once"),
}


@pytest.mark.parametrize("case", PACES)
def test_pace(edited, case):
    before, edit, impact, pace = PACES[case]
    plan = edited((*SITE, *before), edit)
    assert (plan["impact"], {change["pace"] for change in plan.of(impact)}) == (impact, {pace})


def test_the_reason_names_both_limits(edited):
    plan = edited((*SITE, "driver: {upgrade: {maxParallel: 50}}"), VERSION)
    (change,) = plan.of("drain")
    assert change["reason"].startswith("On up to 50 nodes at a time, but on no more than 25% of")


def test_a_deletion_that_stops_no_pod_has_no_pace(edited):
    (change,) = edited(SITE, "workloads: {serve: {port: null}}").of("delete")
    assert (change["summary"], change["pace"]) == ("Service serve/serve is deleted", None)


def test_slurm_waits_for_a_person(history):
    history.examples("slurm-mps").commit().edit("clusters/slurm-mps.yaml", "cpus: 6", "cpus: 12")
    history.edit("clusters/slurm-mps.yaml", "gpusPerNode: ", "gpusPerNode: 1")
    paces = {c["pace"] for c in history.plan("slurm-mps")["changes"] if c["impact"] != "none"}
    assert paces == {"manual"}


@pytest.mark.parametrize(
    ("edit", "gates", "said"),
    [
        (VERSION, ["at-once"], []),
        (VERSION, ["at-once", "reboot"], []),
        (VERSION, ["drain", "at-once"], ["drain"]),
        (PRECOMPILED, ["reboot", "AT-ONCE"], ["at-once"]),
        (PRECOMPILED, ["at-once", "drain"], ["at-once", "drain"]),
        ("gitops: {revision: other}", ["at-once"], ["at-once"]),
    ],
)
def test_each_gate_counts(history, edit, gates, said):
    history.cluster(*SITE).commit().cluster(*SITE, edit)
    options = [f"--fail-on={gate}" for gate in gates]
    result = history.run("plan", "--base", "HEAD", *options, status=int(bool(said)))
    assert result.stderr.splitlines() == [f"--fail-on {gate} stops 1 change." for gate in said]


def test_every_format_shows_it(history):
    history.cluster(*SITE).commit().cluster(*SITE, PRECOMPILED)
    text, markdown, data = (
        history.run("plan", "--base", "HEAD", "--format", form).stdout
        for form in ("text", "markdown", "json")
    )
    assert "           pace: at-once\n" in text
    assert "  - Pace: **at-once**\n" in markdown
    assert "detach the driver pods" in text
    assert json.loads(data)["clusters"]["c"]["changes"][0]["pace"] == "at-once"


@pytest.mark.parametrize("edit", ["driver: null", "driver: {perPool: null, preinstalled: true}"])
def test_leaving_nvidiadrivers_cannot_finish(edited, edit):
    plan = edited((*SITE, PER_POOL), edit)
    (change,) = plan.of("drain")
    assert change["summary"] == "GPU driver cannot finish leaving NVIDIADriver default"
    assert (change["nodes"], change["pace"]) == (EVERY_NODE, "at-once")


@pytest.mark.parametrize("auto", [True, False])
def test_an_automatic_hand_over_warns_of_missed_evictions(edited, auto):
    plan = edited((*SITE, {"driver": {"upgrade": {"auto": auto}}}), PER_POOL)
    (change,) = plan.of("drain")
    assert ("can miss a node's evictions" in change["reason"]) == auto


def test_a_pool_that_loses_its_own_driver_is_told_of_the_drain_to_come(edited):
    (change,) = edited((*SITE, OWN), "pools: {cut: {driver: null}}")["changes"]
    assert change["summary"] == "pool cut: keeps the driver of NVIDIADriver pool-cut, which stays"
    assert (change["impact"], change["pace"], change["nodes"]) == ("drain", "manual", CUT)


def test_an_empty_driver_takes_a_pool_back_to_the_clusters_in_turn(history):
    history.cluster(*SITE, OWN).commit().cluster(*SITE, PER_POOL, "pools: {cut: {driver: {}}}")
    (change,) = history.plan()["changes"]
    assert (change["impact"], change["pace"], change["nodes"]) == ("drain", "rolling", CUT)


def test_olm_does_not_downgrade(edited):
    plan = edited(SITES["openshift"], "stack: '26.3'")
    assert plan.summaries("drain") == [
        "GPU Operator: channel v26.7 to v26.3, which OLM does not do"
    ]
    assert {change["pace"] for change in plan["changes"]} == {"manual"}


@pytest.mark.parametrize(
    ("more", "jumps", "pace"),
    [
        ({}, True, "rolling"),
        (VERSION, False, "rolling"),
        ("operators: {gpu: {approval: Manual}}", True, "manual"),
    ],
)
def test_a_newer_stack_names_the_default_driver_unless_it_is_pinned(edited, more, jumps, pace):
    plan = edited((*SITES["openshift"], "stack: '26.3'", more), "stack: '26.7'")
    assert ("GPU driver 580.126.20 to 595.91.07" in plan.summaries("drain")) == jumps
    assert {change["pace"] for change in plan.of("drain")} == {pace}


def test_the_operands_still_roll_where_the_driver_waits(edited):
    plan = edited((*SITE, MANUAL), "operators: {gpu: {version: v26.7.1}}")
    rolling = [c for c in plan.of("restart") if c["summary"].startswith("GPU Operator")]
    assert [(change["pace"], change["nodes"]) for change in rolling] == [("rolling", EVERY_NODE)]


def test_lifting_a_hold_on_vfs_lets_the_reboots_start(history):
    held = spec_patch("SriovNetworkPoolConfig", maxUnavailable=0)
    history.cluster(*SITE, limit(2), held).commit()
    plan = history.cluster(*SITE, limit(2), held, MORE_VFS).plan()
    assert [change["pace"] for change in plan.of("reboot")] == ["manual"]
    assert history.commit().cluster(*SITE, limit(2), MORE_VFS).plan().reach() == {"reboot": DGX}
