"""What an author forgets or misspells in a descriptor fails here, and never takes a default."""

import importlib
import pkgutil
import typing
from graphlib import CycleError

import pytest
from msgspec import structs

import gpufleet.features
from gpufleet.catalog.stacks import stacks
from gpufleet.extension import descriptors
from gpufleet.features import FEATURES
from gpufleet.kube.kinds import KINDS
from gpufleet.kube.objects import identity
from gpufleet.model import operators
from gpufleet.spec import types
from gpufleet.spec.schema import strict_schema
from tests.support.repo import KUBERNETES, OPENSHIFT

EACH_FEATURE = pytest.mark.parametrize("feature", FEATURES.all, ids=lambda each: each.package)
ORDERED = [*FEATURES.operators.values(), *FEATURES.components.values()]
EVERYTHING = """
fabrics:
  ib: {link: infiniband, subnets: 10.0.0.0/24, maxUnavailable: "2"}
  roce: {link: ethernet, subnets: 10.0.1.0/24}
  ipoib: {link: infiniband, mode: shared, subnets: 10.0.2.0/24}
  macvlan: {link: ethernet, mode: shared, subnets: 10.0.3.0/24}
driver: {perPool: true}
pools:
  p:
    fabrics:
      ib: {interfaces: ib0}
      roce: {interfaces: eth1}
      ipoib: {interfaces: ib1}
      macvlan: {interfaces: eth2}
  racks: {machine: gb200-nvl72-tray, nodes: "tray-[1-2]", nvlinkNodes: 2}
tenants: {team: {users: [a], quota: {gpu: 1}, guaranteed: {p: 1}}}
workloads:
  mpi: {type: mpi, pool: p, fabric: ib, workers: 2}
  pytorch: {type: pytorch, pool: racks, image: example.com/a:1, workers: 2}
  stable-diffusion: {type: stable-diffusion, pool: p, expose: {host: a.example.com}}
  deployment: {type: deployment, pool: p, image: example.com/a:1, port: 80}
  job: {type: job, pool: p, image: example.com/a:1}
  burn-in: {type: burn-in, pool: p, fabric: ib}
  vllm:
    type: vllm
    pool: p
    model: Qwen/Qwen3-8B
    expose: {host: b.example.com, gateway: edge/public}
    autoscale: {max: 2, prometheus: "http://prometheus:9090"}
monitoring: {labels: {release: kps}}
"""
ON_KUBERNETES = """
fabrics: {efa: {link: efa}}
pools:
  cloud:
    machine: p4d.24xlarge
    autoscale: {max: 1, nodeClass: gpu}
    sharing: {mode: time-slicing, replicas: 2}
    fabrics: {efa: {}}
"""


def submodules(package):
    return {each.name for each in pkgutil.iter_modules(package.__path__)}


def test_every_folder_is_listed():
    listed = sorted(each.package.rpartition(".")[2] for each in FEATURES.all)
    assert listed == sorted(submodules(gpufleet.features))


@pytest.mark.parametrize(
    "table", [FEATURES.all, ORDERED, FEATURES.custom_resources, FEATURES.workload_types]
)
def test_a_descriptor_without_any_one_field_fails(table):
    for each in table.values() if isinstance(table, dict) else table:
        given = structs.asdict(each)
        for name in given:
            with pytest.raises(TypeError, match=name):
                type(each)(**{key: value for key, value in given.items() if key != name})


@pytest.mark.parametrize("install", typing.get_args(operators.Install))
def test_an_install_has_no_defaults(install):
    assert install._field_defaults == {}


@EACH_FEATURE
def test_the_declared_parts_are_those_on_disk(feature):
    on_disk = submodules(importlib.import_module(feature.package))
    assert set(feature.parts) == on_disk & set(typing.get_args(descriptors.Part))


@pytest.mark.parametrize("part", typing.get_args(descriptors.Part))
def test_a_declared_part_that_is_missing_fails(part):
    assert FEATURES.modules(part)
    feature = structs.replace(FEATURES.all[0], package="gpufleet.kube", parts=(part,))
    with pytest.raises(ModuleNotFoundError):
        descriptors.Features((feature,)).modules(part)


@pytest.mark.parametrize("what", ["operators", "components", "custom_resources", "workload_types"])
def test_no_two_descriptors_share_a_name(what):
    assert len(getattr(FEATURES, what)) == sum(len(getattr(each, what)) for each in FEATURES.all)


def test_every_name_in_a_descriptor_exists():
    known = {descriptors.NAMESPACES, *FEATURES.components}
    known |= {each.component for each in FEATURES.operators.values()}
    assert {name for each in ORDERED for name in each.waits_for + each.after} <= known
    assert {each.operator for each in FEATURES.workload_types.values()} <= {
        None,
        *FEATURES.operators,
    }


@pytest.mark.parametrize(("after", "error"), [("gpu-polcy", KeyError), ("gpu-policy", CycleError)])
def test_a_wrong_order_gives_no_wave(after, error):
    first, *others = FEATURES.all
    wrong = tuple(structs.replace(each, after=(after,)) for each in first.components)
    features = descriptors.Features((structs.replace(first, components=wrong), *others))
    with pytest.raises(error, match=after):
        _ = features.depths


@pytest.mark.parametrize("name", stacks())
def test_every_stack_can_install_every_operator_under_a_known_name(name):
    stack = stacks()[name]
    for platform in stack.platforms:
        settings = FEATURES.fields.operators()
        spec = types.Spec(
            api_version="gpufleet/v1", platform=platform, pools={}, operators=settings
        )
        for each in FEATURES.operators.values():
            match each.install(spec, stack):
                case operators.Subchart(parent=parent):
                    keys = list(FEATURES.operators)
                    assert keys.index(parent) < keys.index(each.key)
                case operators.Kustomize(source=source):
                    assert source.path in each.names
                case None:
                    absent = {("efa", "openshift"), ("certManager", "kubernetes"), ("dra", "26.3")}
                    assert absent & {(each.key, platform), (each.key, name)}
                case install:
                    assert install.source.name in each.names


@pytest.mark.parametrize("name", stacks())
def test_the_reference_names_every_stack(name):
    assert name in strict_schema()["properties"]["stack"]["description"]


def test_no_two_stacks_share_a_sequence_number():
    assert len({each.sequence for each in stacks().values()}) == len(stacks())


@pytest.mark.parametrize("platform", [KUBERNETES, OPENSHIFT], ids=["k8s", "ocp"])
@pytest.mark.parametrize("engine", ["argocd", "flux"])
def test_every_emitted_kind_is_in_the_table(repo, platform, engine):
    gitops = {"gitops": {"engine": engine, "repo": "https://git.example.com/c.git"}}
    more = ON_KUBERNETES if platform == KUBERNETES else {}
    outcome = repo.cluster(platform, EVERYTHING, more, gitops).compiled().outcome
    # A new feature must add itself to EVERYTHING.
    assert {each.type.name for each in outcome.cluster.workloads.values()} == {
        *FEATURES.workload_types
    }
    assert FEATURES.operators.keys() - outcome.cluster.operators.keys() == (
        {"certManager" if more else "efa"}
    )
    emitted = {identity(obj)[:2] for obj in outcome.built.objects()}
    assert emitted <= {(kind.group, kind.name) for kind in KINDS}
