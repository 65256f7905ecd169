"""The real scheduler and MPI operator run a burn-in to its end, and `verify` finds the bad node."""

import json
import re

from tests.features.burn_in.logs import nccl_log
from tests.lab.rig.burn_in import end_tests, serving_logs
from tests.lab.rig.lab import running_lab
from tests.lab.sites import site
from tests.rules.tables import load
from tests.support.repo import spec

NEW_NODES = """
fabrics: {ib: {link: infiniband, mode: shared}}
pools:
  p: {nodes: "n[1-5]", gpusPerNode: 2, maintenance: n5, fabrics: {ib: {interfaces: ib0}}}
"""
BURN_IN = load("type: burn-in, fabric: ib, minBandwidth: 20, nodes: 'n[1-5]'", "accept")


def run_test(nodes):
    is_slow = "n3" in nodes and len(nodes) == 2
    return nccl_log(nodes, 6 if is_slow else 24, gpus=2), "Failed" if is_slow else "Succeeded"


def test_a_slow_link_is_found_in_two_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "cache"))

    def verify():
        said = lab.repo.run(
            "verify", "c", "--kubeconfig", lab.plane.kubeconfig, "--format=json", status=1
        )
        return {each["node"]: each for each in json.loads(said.stdout)["nodes"]}

    def statuses():
        return {
            node: each["status"] for node, each in verify().items() if each["status"] != "passed"
        }

    def run(layer, tests):
        wanted, before = spec(lab.specs[-1], layer), len(logs)
        lab.repo.cluster(wanted)
        assert set(statuses().values()) == {"not-tested"}
        lab.commit(wanted)
        lab.wait(
            lambda: end_tests(lab, logs, run_test) or ["tests run"] * (len(logs) < before + tests)
        )
        # Finished pairs must give their nodes back.
        lab.wait(
            lambda: [
                r.pod["metadata"]["name"]
                for r in lab.kubelet.running()
                if "pair" in r.family and "launcher" not in r.family
            ]
        )

    with running_lab(tmp_path, *site("argocd", NEW_NODES)) as lab, serving_logs(lab) as logs:
        lab.bootstrap()
        run(BURN_IN, 5 + 3)
        assert statuses() == {"n3": "in-doubt", "n4": "in-doubt"}
        run(load(", ".join(re.findall("`(.*?)`", verify()["n3"]["fix"])), "accept"), 3 + 2)
        assert statuses() == {"n3": "failed"}
        shown = lab.repo.run("verify", "c", "--kubeconfig", lab.plane.kubeconfig, status=1).stdout
        assert "n3 (accept): failed: with n1, 6 GB/s is below the mark of 20" in shown
