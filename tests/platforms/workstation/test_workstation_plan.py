"""`gpufleet plan` on workstations in a real Git repository."""

import pytest

from tests.platforms.workstation.rig import ADDRESSES, WORKSTATION
from tests.support.history import History

OTHER = """
pools: {q: {nodes: 'desk[1-2]', gpu: t4, gpusPerNode: 1}}
tenants: {a: {pools: [p]}}
"""
LOG_OUT = "run install.sh, then log out"


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "repo").cluster(WORKSTATION, OTHER).commit()


def changes(history):
    found = history.plans()["c"]["changes"]
    return sorted(
        (change["impact"], sorted(change["nodes"]), change["summary"]) for change in found
    )


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (
            "tenants: {a: {users: [bob, carol]}}",
            [
                ("restart", ["ws1"], f"ws1: alice may no longer open card 0; {LOG_OUT}"),
                ("restart", ["ws1"], f"ws1: bob, carol may now open card 0; {LOG_OUT}"),
            ],
        ),
        (
            "tenants: {a: {pools: [p, q]}}",
            [("restart", ["desk1", "desk2"], f"desk[1-2]: alice may now open card 0; {LOG_OUT}")],
        ),
        (
            {"pools": {"p": {"pciAddresses": ADDRESSES}}},
            [("restart", ["ws1"], f"ws1: the address of card 0, 1, 2, 3 changes; {LOG_OUT}")],
        ),
        (
            "pools: {q: {nodes: 'desk[2-3]'}}",
            [
                ("reboot", ["desk1"], "removed from desk1: run uninstall.sh and reboot"),
                ("reboot", ["desk3"], "new on desk3: run install.sh and reboot"),
            ],
        ),
        (
            "pools: {p: {gpusPerNode: 5}}",
            [
                ("none", ["ws1"], "ws1: 4 to 5 cards; run install.sh"),
                (
                    "restart",
                    ["desk1", "desk2", "ws1"],
                    "the cards' groups change: run install.sh and restart nvidia-persistenced",
                ),
            ],
        ),
        (
            "pools: {q: null, r: {nodes: 'desk[1-2]', gpu: t4, gpusPerNode: 1}}",
            [("none", [], "pools are renamed or regrouped; access stays")],
        ),
    ],
)
def test_what_an_edit_needs(history, edit, expected):
    assert changes(history.cluster(WORKSTATION, OTHER, edit)) == expected


@pytest.mark.parametrize(
    ("file", "old", "new", "impact"),
    [
        ("etc/modprobe.d/zz-gpufleet.conf", "=0660", "=0666", "reboot"),
        ("etc/modprobe.d/zz-gpufleet.conf", "# Without", "# Lacking", "none"),
        ("usr/local/sbin/gpufleet-apply", "umask 077", "umask 022", "unknown"),
        ("etc/gpufleet/access.conf", "machine p", "host p", "unknown"),
    ],
)
def test_the_files_decide_not_the_spec(history, file, old, new, impact):
    history.edit(f"overlays/c/{file}", old, new).commit(render=False)
    ((found, nodes, _),) = changes(history)
    assert (found, nodes) == (impact, [] if impact == "none" else ["desk1", "desk2", "ws1"])


def test_a_removed_cluster_must_be_uninstalled(history):
    (history.root / "clusters/c.yaml").unlink()
    assert ("reboot", ["desk1", "desk2", "ws1"], "run uninstall.sh and reboot") in changes(history)
