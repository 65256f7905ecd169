"""A field of the wrong type is named, and a fault of gpufleet's own is not passed off as one."""

import json
import random
from itertools import product

import pytest
import yaml
from msgspec.structs import replace

from gpufleet.analysis.plan import kubernetes, live
from gpufleet.analysis.plan.cluster import cluster_plan
from gpufleet.analysis.plan.features import misshapen
from gpufleet.analysis.plan.state import compiled_state
from gpufleet.extension.planning.changes import Snapshot
from gpufleet.extension.planning.state import State
from gpufleet.kube.objects import copy, identity
from gpufleet.platforms.kubernetes.manifests import flaw
from tests.plan.sites import MORE_VFS, SITE, SITES
from tests.support.nodes import predicted_nodes

EVERYTHING = """
driver: {perPool: true, parameters: {NVreg_EnableGpuFirmware: 0}}
fabrics: {ib: {maxUnavailable: 2}}
pools:
  dgx: {driver: {version: 580.126.20}}
  mps: {nodes: null, nodePattern: "mps-.*", nodeCount: 1}
workloads: {ring: {type: mpi, pool: dgx, workers: 2, fabric: ib}}
"""
WRONG = [[1, "a"], [{"a": [1]}], {"a": {"b": []}}, "(", 7, -1, 1.5, True, None]
SAMPLE = 80


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else ()
    for key, item in enumerate(value[:1]) if isinstance(value, list) else items:
        yield (*path, key)
        yield from places(item, (*path, key))


def with_value(obj, path, value):
    changed = holder = copy(obj)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return changed


def mutations(objects):
    """Each field of each kind, and of the files in ConfigMaps, with each wrong value."""
    for obj in (each for each in objects if each["kind"] == "ConfigMap"):
        for key, text in obj["data"].items():
            config = yaml.safe_load(text)
            for path, value in product(places(config), WRONG):
                yield with_value(obj, ("data", key), json.dumps(with_value(config, path, value)))
    fields = {(obj["kind"], path): obj for obj in objects for path in places(obj)}
    for (_, path), obj in fields.items():
        for value in WRONG:
            changed = with_value(obj, path, value)
            if not flaw(changed) and identity(changed) == identity(obj):
                yield changed


def snapshot(compiled):
    tree, outcome = compiled.tree(), compiled.outcome
    return Snapshot("c", tree.files, tree.executables, tree.about, outcome.cluster, outcome.built)


def plan_every_way(good, changed):
    state = compiled_state(good)
    objects = state.objects | {identity(changed): changed}
    components = [
        replace(each, objects=[objects[identity(obj)] for obj in each.objects])
        for each in good.built.components
    ]
    bad = replace(good, built=replace(good.built, components=components))
    for before, after in ((bad, good), (good, bad)):
        cluster_plan(before, after, lambda side=before: compiled_state(side))
    if not misshapen(changed):
        live._plan(good, list(State(objects).objects.values()))


@pytest.mark.parametrize("site", ["argocd", "flux", "openshift"])
def test_no_value_of_any_field_breaks_a_plan(repo, site):
    good = snapshot(repo.cluster(*SITES[site], EVERYTHING).compiled())
    every = list(mutations(list(good.built.objects())))
    assert len(every) > 10 * SAMPLE
    for changed in random.Random(site).sample(every, SAMPLE):
        plan_every_way(good, changed)


def test_no_value_in_a_dumped_node_breaks_a_plan(repo):
    node = predicted_nodes(repo.cluster(*SITE).compiled())[0]
    for changed in random.Random(1).sample(list(mutations([node])), SAMPLE):
        repo.write("dump.json", json.dumps(changed))
        assert repo.run("plan", "c", "--live", repo.root / "dump.json", status=None).exit_code < 2


def test_a_dump_with_a_wrong_type_is_refused_with_its_place_and_field(repo):
    policy = repo.cluster(*SITE).objects().of("SriovNetworkNodePolicy")[0]
    repo.write("dump.json", json.dumps(with_value(policy, ("spec", "numVfs"), "8")))
    result = repo.run("plan", "c", "--live", repo.root / "dump.json", status=1)
    assert "dump.json:1: SriovNetworkNodePolicy nvidia-network-operator/dgx-ib0" in result.stderr
    assert 'spec.numVfs is "8", and must be a whole number' in result.stderr


@pytest.mark.parametrize("error", [TypeError, KeyError])
@pytest.mark.parametrize("against", ["base", "live"])
def test_a_fault_of_gpufleet_is_not_blamed_on_a_field(history, monkeypatch, error, against):
    def broken(_):
        raise error("ours")

    history.cluster(*SITE).commit().write("dump.yaml", history.run("show", "c").stdout)
    monkeypatch.setattr(kubernetes, "_CLASSIFIERS", (broken,))
    argument = "HEAD" if against == "base" else history.root / "dump.yaml"
    with pytest.raises(error, match="ours"):
        history.cluster(*SITE, MORE_VFS).run("plan", "c", f"--{against}", argument)
