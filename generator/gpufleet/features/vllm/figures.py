"""Each server as it is after `args`, `pod` and patches, and what `capacity` shows of it."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gpufleet.extension.built import Built
from gpufleet.extension.pods import workload_of
from gpufleet.features.vllm.configs import Found, find_model, read_model
from gpufleet.features.vllm.fields import VllmFields
from gpufleet.features.vllm.memory import Setup
from gpufleet.features.vllm.options import DATA, Options, read_setup
from gpufleet.kube.containers import Container, all_containers
from gpufleet.kube.objects import identity, text
from gpufleet.kube.quantities import container_requests
from gpufleet.kube.scaling import replica_range, target_of
from gpufleet.model.cluster import Cluster, Offer, Pool, Workload
from gpufleet.model.demand import Demand


class Server(NamedTuple):
    workload: Workload
    demand: Demand
    container: Container
    pool: Pool
    offer: Offer
    gpus: int
    found: Found | None
    setup: Setup

    @property
    def options(self) -> Options:
        return Options(self.container.words)

    @property
    def spec(self) -> VllmFields:
        return self.workload.fields(VllmFields)


def _server(cluster: Cluster, built: Built, demand: Demand) -> Server | None:
    workload = workload_of(cluster, demand.path)
    if not (workload and isinstance(workload.spec, VllmFields)):
        return None
    name = workload.pool.name if workload.pool.name in demand.pools else "".join(demand.pools[:1])
    pool, model = cluster.pools.get(name, workload.pool), workload.spec.model
    for container in all_containers([demand.obj]):
        asked = container_requests(container.fields)
        offers = [offer for offer in (workload.offer, *pool.offers) if offer.resource in asked]
        if offer := next((each for each in offers if each in pool.offers), None):
            found = find_model(cluster, model) if model in container.words else None
            image = text(container.fields, "image")
            setup = read_setup(found, pool, offer, Options(container.words), image)
            gpus = asked[offer.resource]
            return Server(workload, demand, container, pool, offer, gpus, found, setup)
    return None


def servers(cluster: Cluster, built: Built) -> Iterator[Server]:
    demands = built.demands if cluster.workloads_of(VllmFields) else []
    return filter(None, (_server(cluster, built, demand) for demand in demands))


def _cache_in_words(tokens: int | None, length: int) -> str:
    if tokens is None:
        return "the size of its cache is not known"
    requests = f"{tokens / length:.1f}" if length else "no"
    return f"each caches about {tokens:,} tokens: {requests} requests of {length:,}"


def tell_capacity(cluster: Cluster, built: Built) -> None:
    for name in cluster.spec.models:
        built.findings += read_model(cluster, name).findings
    if not cluster.workloads_of(VllmFields):
        return
    ranges = {target_of(obj): replica_range(obj) for obj in built.objects("ScaledObject")}
    for index, demand in enumerate(built.demands):
        if not (server := _server(cluster, built, demand)):
            continue
        tokens = server.setup.tokens
        tokens = tokens and tokens * (server.options.count(*DATA) or 1)
        remark = _cache_in_words(tokens, 0 if tokens is None else server.setup.length)
        if scaled := ranges.get(identity(demand.obj)[1:]):
            demand, remark = (
                replace(demand, pods=max(scaled[0], 1)),
                f"grows to {scaled[1]}; {remark}",
            )
        built.demands[index] = replace(demand, figures={"kvCacheTokens": tokens}, remark=remark)
