"""What stays on the cluster after it leaves Git, and what later edits then do."""

import pytest

from tests.plan.sites import CUT, SITE, SITES
from tests.support.history import History, git

PER_POOL = "driver: {perPool: true}"
OWN = "pools: {cut: {driver: {version: 580.126.20, parameters: {NVreg_EnableGpuFirmware: 0}}}}"
ONE_CUT = "pools: {cut: {nodes: cut-1}}"
NO_FABRIC = "{fabrics: null, pools: {dgx: {fabrics: null}}}"
KEEPS = {"argocd": "Prune=false,Delete=false", "flux": "disabled"}


@pytest.mark.parametrize("site", KEEPS)
def test_a_drivers_parameters_stay_with_it_under_the_name_that_they_had(history, site):
    by_hand = history.cluster(*SITES["by-hand"], PER_POOL, OWN).objects().one("ConfigMap", "kmod-")
    kept = history.cluster(*SITES[site], PER_POOL, OWN).objects().one("ConfigMap", "kmod-")
    assert KEEPS[site] in kept["metadata"].pop("annotations").values()
    assert kept == by_hand
    plan = history.commit().cluster(*SITES[site], PER_POOL).plan()
    name = kept["metadata"]["name"]
    assert plan["staysBehind"] == [f"ConfigMap gpu-operator/{name}", "NVIDIADriver pool-cut"]


def unmark_parameters(history):
    """As trees had it in which that ConfigMap was pruned."""
    history.run("render")
    marks = (
        "  annotations:\n    argocd.argoproj.io/sync-options: Prune=false,Delete=false\n"
        "    argocd.argoproj.io/compare-options: IgnoreExtraneous\n"
    )
    return history.edit("overlays/c/gpu-policy/configmap.yaml", marks, "").commit(render=False)


def test_marking_the_parameters_of_a_released_tree_stops_nothing(history):
    plan = unmark_parameters(history.cluster(*SITE, PER_POOL, OWN)).plan()
    assert plan["changes"]
    assert plan["impact"] == "none"


def test_parameters_that_are_pruned_from_under_their_driver_drain_the_pool(history):
    plan = unmark_parameters(history.cluster(*SITE, PER_POOL, OWN)).cluster(*SITE, PER_POOL).plan()
    assert [c["nodes"] for c in plan.of("drain") if c["pace"] == "rolling"] == [CUT]


@pytest.fixture(params=[".", "config"])
def nested(tmp_path, request):
    (tmp_path / "top").mkdir()
    return History(tmp_path / "top" / request.param, tmp_path / "top")


def test_a_driver_that_left_git_earlier_still_holds_its_pool(nested):
    nested.cluster(*SITE, PER_POOL, OWN).commit().cluster(*SITE, PER_POOL).commit().commit()
    (change,) = nested.cluster(*SITE, PER_POOL, ONE_CUT).plan().of("drain")
    assert (change["nodes"], change["pace"]) == (["cut-2"], "at-once")
    assert change["reason"].startswith("Only if NVIDIADriver pool-cut, which left Git earlier")


def test_an_edit_that_does_not_meet_it_is_not_told_of_it(history):
    history.cluster(*SITE, PER_POOL, OWN).commit().cluster(*SITE, PER_POOL).commit()
    for edit in ("pools: {sliced: {sharing: {replicas: 2}}}", "driver: {version: 580.95.05}"):
        plan = history.cluster(*SITE, PER_POOL, edit).plan()
        assert plan["changes"]
        assert not any("left Git" in change["reason"] for change in plan["changes"])


def test_a_fabric_that_left_git_earlier_still_selects_its_pool(history):
    history.cluster(*SITE).commit().cluster(*SITE, NO_FABRIC).commit()
    plan = history.cluster(*SITE, NO_FABRIC, "pools: {dgx: {nodes: 'dgx-[2-3]'}}").plan()
    assert plan.reach() == {"reboot": ["dgx-3"], "drain": ["dgx-1", "dgx-3"]}
    assert "pool dgx: NIC driver is removed" in plan.summaries("drain")


def test_a_merged_branch_counts_and_the_users_log_settings_do_not(history):
    history.cluster(*SITE, PER_POOL, OWN).commit()
    for key in ("log.showSignature", "log.follow", "diff.renames", "diff.relative"):
        git(history.top, "config", key, "true")
    git(history.top, "switch", "--quiet", "--create", "edit")
    history.cluster(*SITE, PER_POOL).commit()
    git(history.top, "switch", "--quiet", "main")
    git(history.top, "merge", "--quiet", "--no-ff", "--message", "Merge", "edit")
    assert history.cluster(*SITE, PER_POOL, ONE_CUT).plan().nodes("drain") == ["cut-2"]
