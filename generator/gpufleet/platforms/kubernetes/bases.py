"""The objects of a platform and stack's Kustomize bases: those of a cluster that says nothing."""

from functools import cache

from gpufleet.features import FEATURES
from gpufleet.findings import Place
from gpufleet.kube.objects import Object
from gpufleet.model.cluster import Cluster
from gpufleet.model.resolve import resolve
from gpufleet.platforms.kubernetes.build import components
from gpufleet.spec import types
from gpufleet.spec.loading import Source
from gpufleet.spec.nodes import Mapping


@cache
def base_objects(platform: types.Platform, stack: str) -> dict[str, list[Object]]:
    """By component. Shared between clusters, so nothing may change them."""
    bases = {}
    # A component that both clusters have comes from the plain one.
    for fabric in (True, False):
        for component in components(_reference(platform, stack, fabric=fabric)):
            own = FEATURES.components.get(component.name)
            bases[component.name] = own.base(component.objects) if own else component.objects
    return {name: objects for name, objects in bases.items() if objects}


def _reference(platform: types.Platform, stack: str, *, fabric: bool) -> Cluster:
    ports = {"any": types.PoolFabric(interfaces="ib0")} if fabric else {}
    spec = types.Spec(
        api_version="gpufleet/v1",
        platform=platform,
        stack=stack,
        operators=FEATURES.fields.operators(),
        pools={"any": types.Pool(gpu="t4", gpus_per_node=1, nodes="any", fabrics=ports)},
        fabrics={name: types.Fabric(link="infiniband") for name in ports},
    )
    source = Source("base", "", Mapping(Place(""), {}), {"fabrics": spec.fabrics})
    cluster, _ = resolve(spec, source, FEATURES)
    assert cluster
    return cluster
