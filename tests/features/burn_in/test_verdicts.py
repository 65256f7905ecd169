"""From Jobs, pods and logs to verdicts. tests/lab/test_burn_in.py uses the real kubectl."""

import random
import re

import pytest

from gpufleet.features.burn_in.logs import read_log
from gpufleet.features.burn_in.verifying import verdicts
from tests.features.burn_in.logs import nccl_log
from tests.features.burn_in.test_build import DGX, burn_ins, nodes_of
from tests.rules.tables import load, pool
from tests.support.repo import KUBERNETES


class Finished:
    """A stand-in for kubectl. `log_of` gives a test's log, by its nodes."""

    def __init__(self, outcome, log_of):
        self.logs = {}
        for test in burn_ins(outcome.built.objects()):
            name = test["metadata"]["name"] + "-launcher" * (test["kind"] == "MPIJob")
            self.logs[name] = log_of(nodes_of(test))

    def items(self, resource, *options):
        return [
            {
                "metadata": {"name": name, "ownerReferences": [{"name": name}]},
                "status": {"phase": "Succeeded"},
            }
            for name in self.logs
        ]

    def log(self, pod):
        return self.logs[pod["metadata"]["name"]]


def verify(repo, log_of, *layers):
    outcome = repo.cluster(KUBERNETES, DGX, *layers).compiled().outcome
    return {v.node: v for v in verdicts(outcome, Finished(outcome, log_of)) if v.status != "passed"}


def slow_link(bad):
    return lambda nodes: nccl_log(nodes, 120 if bad in nodes and len(nodes) > 1 else 480)


def causes(found):
    return {node: (each.status, each.cause) for node, each in found.items()}


def test_a_sound_pool_passes(repo):
    assert verify(repo, slow_link(None)) == {}


@pytest.mark.parametrize("size", [3, 4, 5, 6])
def test_the_run_that_is_suggested_finds_any_one_slow_link(repo, size):
    nodes = pool(f"nodes: 'n[1-{size}]'")
    for bad in (f"n{n}" for n in range(1, size + 1)):
        found = verify(repo, slow_link(bad), nodes)
        if found[bad].status == "in-doubt":
            assert {each.status for each in found.values()} == {"in-doubt"}
            keys = ", ".join(re.findall("`(.*?)`", found[bad].fix))
            # With three nodes, the bad one can be in every pair.
            assert keys or size == 3
            found = verify(repo, slow_link(bad), nodes, load(keys or "run: '1'"))
        assert causes(found) == {bad: ("failed", "slow")}


@pytest.mark.parametrize(
    ("fault", "cause"), [("over_tcp", "tcp"), ("through_host", "no-gpudirect")]
)
def test_the_log_tells_which_node_lacks_rdma_or_gpudirect(repo, fault, cause):
    found = verify(repo, lambda nodes: nccl_log(nodes, 480, **{fault: ["n1"]}))
    assert causes(found) == {"n1": ("failed", cause), "n4": ("in-doubt", "partner")}


def test_a_node_that_fails_alone_explains_its_pair(repo):
    found = verify(repo, lambda nodes: nccl_log(nodes, 480, wrong=3 * ("n2" in nodes)))
    assert causes(found) == {"n2": ("failed", "wrong-values"), "n3": ("in-doubt", "partner")}


def test_without_a_mark_a_node_is_held_against_its_peers(repo):
    layers = [pool("machine: dgx-b200"), load("fabric: null")]
    found = verify(repo, lambda nodes: nccl_log(nodes, 300 if "n3" in nodes else 700), *layers)
    assert causes(found) == {"n3": ("in-doubt", "slow")}


def test_older_cards_must_each_report(repo):
    layers = [
        pool("machine: null, gpu: t4, gpusPerNode: 2, fabrics: null"),
        load("fabric: null"),
        "fabrics: null",
    ]
    found = verify(repo, lambda nodes: "Test PASSED\n" * (1 if "n1" in nodes else 2), *layers)
    assert causes(found) == {"n1": ("in-doubt", "log-incomplete")}


def test_a_log_that_is_cut_off_or_interleaved_never_passes(repo):
    log, rng = nccl_log(("a", "b"), 479.53), random.Random(1)
    assert read_log(log, 16).bandwidth == 479.53
    end, row = log.rindex("479.5"), log.index(" 17179869184    4")
    broken = [log[:n] for n in range(end + 3)] + [
        log[n:] for n in range(log.index("#  Rank") + 1, len(log))
    ]
    broken += [
        log[:n] + "w:1:2 [0] NCCL INFO Connected\n" + log[n:]
        for n in range(row + 2, log.index("\n", row))
    ]
    both = (log * 2).splitlines(keepends=True)
    broken += ["".join(rng.sample(both, len(both))) for _ in range(20)]
    assert [text for text in broken if read_log(text, 16).bandwidth is not None] == []
    found = verify(repo, lambda nodes: nccl_log(nodes, 480)[:-60])
    assert {each.status for each in found.values()} == {"in-doubt"} and len(found) == 4


def test_a_cluster_without_a_burn_in(repo):
    assert "has no burn-in" in repo.cluster(KUBERNETES).run("verify", "c", status=2).stderr
