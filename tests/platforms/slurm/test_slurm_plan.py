"""`gpufleet plan` on a Slurm cluster in a real Git repository."""

from pathlib import Path

import pytest

from tests.platforms.slurm.rig import JOB, MIG, MPS, SLURM
from tests.support.history import History

OTHER = "pools: {q: {nodes: 'm[1-2]', gpu: t4, gpusPerNode: 1, cpus: 4, memory: 16Gi}}"
ALL = ["m1", "m2", "n1"]
CLOUD = {"cyclecloud": True}
PINNED = [JOB, "workloads: {j: {pool: p}}"]


def pool(**keys):
    return {"pools": {"p": keys}}


def committed(tmp_path, *layers):
    return History(tmp_path / "repo").cluster(SLURM, OTHER, *layers).commit()


def changes(history):
    found = history.plans()["c"]["changes"]
    return [(change["impact"], sorted(change["nodes"]), change["summary"]) for change in found]


RECONFIGURE, RESTART = "run scontrol reconfigure", "restart slurmctld and every slurmd"
DRAIN = "drain, then restart slurmctld and slurmd"
RESET = "drain, run nvidia-mig-parted apply, and reboot if it cannot reset the GPUs"
PROJECT = "upload it, and run its script on the scheduler, which restarts slurmctld"
# The layers of the base, the edit, and every change that the plan must list.
EDITS = {
    "job": (PINNED, "workloads: {j: {args: [-v]}}", [("none", [], "job j changes")]),
    "no-job": (PINNED, {"workloads": None}, [("none", [], "job j is removed")]),
    "version": ([], {"version": "24.11"}, [("none", [], "only comments or the README change")]),
    "groups": (
        ["tenants: {a: {groups: [a]}}"],
        "tenants: {b: {groups: [b], pools: [p]}}",
        [("none", ["n1"], f"partition p: for a, now for a,b; {RECONFIGURE}")],
    ),
    "memory": (
        [],
        pool(memory="32Gi"),
        [
            ("none", ["n1"], f"partition p: default memory 4096 to 2048 MiB a CPU; {RECONFIGURE}"),
            ("none", ["n1"], f"n1: 65536 to 32768 MiB; {RECONFIGURE}"),
        ],
    ),
    "node": ([], pool(nodes="n[1-2]"), [("restart", [*ALL, "n2"], f"n2 added; {RESTART}")]),
    "node-24.11": (
        [{"version": "24.11"}],
        pool(nodes="n[1-2]"),
        [("none", ["n2"], f"n2 added; {RECONFIGURE}")],
    ),
    "no-pool": (
        [],
        {"pools": {"q": None}},
        [
            ("delete", ["m1", "m2"], "partition q is removed; let its queue empty first"),
            ("drain", ["m1", "m2"], f"m[1-2] removed; drain first, then {RESTART}"),
        ],
    ),
    "first-mps": (
        [],
        MPS,
        [
            ("drain", ["n1"], f"n1: gpu:2 to gpu:2,mps:200; {DRAIN}"),
            ("restart", ALL, f"GresTypes gpu to gpu,mps; {RESTART}"),
            (
                "none",
                ALL,
                f"the MPS hooks are added; copy the files to every node, then {RECONFIGURE}",
            ),
        ],
    ),
    "thirds": (
        [MPS],
        pool(sharing={"replicas": 3}),
        [("drain", ["n1"], f"n1: gpu:2,mps:200 to gpu:2,mps:198; {DRAIN}")],
    ),
    # Both divide 100, so the nodes' files stay as they are.
    "fifths": ([MPS, *PINNED], pool(sharing={"replicas": 5}), [("none", [], "job j changes")]),
    "card": (
        [MPS],
        pool(gpu="a100-sxm4-80gb"),
        [("none", ["n1"], "n1: 38400 to 76800 MiB for a GPU's shares; copy the files")],
    ),
    "first-mig": (
        [],
        pool(mig=[{"profiles": {"7g.40gb": 1}}]),
        [("reboot", ["n1"], f"n1: gpu:2 to gpu:7g.40gb:2; {RESET}")],
    ),
    "other-gpu-cut": (
        [MIG],
        MIG.replace("devices: 0", "devices: 1"),
        [("reboot", ["n1"], f"n1: its devices change; {RESET}")],
    ),
    "layout": (
        [pool(mig=[{"profiles": {"7g.40gb": 1}}])],
        pool(mig=[{"profiles": {"3g.20gb": 2}}]),
        [
            (
                "drain",
                ["n1"],
                "n1: gpu:7g.40gb:2 to gpu:3g.20gb:4; drain, run nvidia-mig-parted apply, "
                "then restart slurmctld and slurmd",
            )
        ],
    ),
    "cloud": ([], CLOUD, [("restart", ALL, f"the CycleCloud project is new; {PROJECT}")]),
    "cloud-node": ([CLOUD], pool(nodes="n[1-2]"), [("none", [], "n2 added, in the spec only")]),
    "cloud-thirds": (
        [CLOUD, MPS],
        pool(sharing={"replicas": 3}),
        [
            ("drain", ["n1"], f"n1: gpu:2,mps:200 to gpu:2,mps:198; {DRAIN}"),
            ("restart", [], f"the CycleCloud project changes; {PROJECT}"),
        ],
    ),
}


@pytest.mark.parametrize(("base", "edit", "expected"), EDITS.values(), ids=EDITS)
def test_what_an_edit_needs(tmp_path, base, edit, expected):
    history = committed(tmp_path, *base).cluster(SLURM, OTHER, *base, edit)
    assert sorted(changes(history)) == sorted(expected)


@pytest.mark.parametrize(
    ("file", "old", "new", "summary"),
    [
        ("prolog.d/50-gpufleet-mps", "timeout 20", "timeout 2", "50-gpufleet-mps changes"),
        ("gpufleet.conf", "CPUs=16", "CPUs=16 Weight=5", "gpufleet.conf cannot be compared"),
        ("gres.conf", "NodeName=n1", "NodeName=n[1", "gres.conf cannot be compared"),
        ("gres.conf", "NodeName=m", "NodeName=x Name=nic\nNodeName=m", "cannot be compared"),
        ("gpufleet-settings.conf", "cons_tres", "linear", "select/linear to select/cons_tres"),
    ],
)
def test_the_files_decide_and_what_is_not_understood_is_unknown(tmp_path, file, old, new, summary):
    history = committed(tmp_path, MPS).edit(f"overlays/c/etc/slurm/{file}", old, new)
    history.commit(render=False)
    ((impact, nodes, said),) = changes(history)
    assert (impact, nodes) == ("unknown", ALL)
    assert said.endswith(summary)


def test_a_new_cluster_and_a_gate(tmp_path):
    history = committed(tmp_path).cluster(SLURM, name="new")
    (change,) = history.plans()["new"]["changes"]
    assert (change["impact"], change["nodes"]) == ("restart", ["n1"])
    history.run("plan", "--base", "HEAD", "--fail-on", "restart", status=1)
    history.run("plan", "--base", "HEAD", "--fail-on", "drain")


@pytest.mark.parametrize(("more", "impact"), [(b"", "none"), (b"reboot\n", "unknown")])
def test_an_upgrade_from_the_released_patcher_needs_nothing(tmp_path, more, impact):
    released = (Path(__file__).parent / "released_patcher").read_bytes()
    history = committed(tmp_path, CLOUD, MPS)
    history.write("overlays/c/cyclecloud/specs/default/cluster-init/files/patch", released + more)
    assert [change[0] for change in changes(history.commit(render=False))] == [impact]
