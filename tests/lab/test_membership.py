"""The real nfd-master puts a node that two pools could take where `plan` and `drift` do."""

import json

import pytest

from gpufleet.model.pools import PLUGIN_LABEL, POOL_LABEL
from tests.lab.rig.api import labels_of, name_of
from tests.lab.rig.kubelet import NODES
from tests.lab.rig.lab import running_lab
from tests.lab.sites import site

POOLS = """
pools:
  p: null
  bought: {selector: {example.com/team: ml}, nodeCount: 1, gpu: l4, gpusPerNode: 1}
  card: {nodeCount: 1, gpu: t4, gpusPerNode: 1}
  named: {nodes: named-1, gpu: t4, gpusPerNode: 1}
  pattern: {nodePattern: "pattern-[0-9]", nodeCount: 1, gpu: t4, gpusPerNode: 1}
"""
RULED = {"card-1": "card", "named-1": "named", "pattern-1": "pattern"}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    more = {pool: [f"{pool}-1"] for pool in ("bought", "card", "pattern")}
    with running_lab(tmp_path_factory.mktemp("lab"), *site("flux", POOLS), more_nodes=more) as lab:
        provisioned = ["example.com/team=ml", f"{PLUGIN_LABEL}=bought"]
        lab.plane.kubectl("label", "node", "bought-1", *RULED, *provisioned)
        yield lab.bootstrap()


def test_a_rule_takes_a_selectors_node_and_overwrites_the_provisioners_labels(lab):
    labels = {name_of(node): labels_of(node) for node in lab.api.list(NODES)}
    assert {name: own[POOL_LABEL] for name, own in labels.items() if POOL_LABEL in own} == RULED
    assert {name: labels[name][PLUGIN_LABEL] for name in RULED} == RULED
    assert labels["bought-1"][PLUGIN_LABEL] == "bought"


def test_drift_finds_the_same_pools(lab):
    lab.repo.write("nodes.json", lab.plane.kubectl("get", "nodes", "--output=json").stdout)
    dump = lab.repo.root / "nodes.json"
    result = lab.repo.run("drift", lab.name, "--nodes", dump, "--format", "json", status=None)
    pools = json.loads(result.stdout)["pools"]
    assert pools == {name: [f"{name}-1"] for name in ("bought", "card", "named", "pattern")}
