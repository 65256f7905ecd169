"""A typed spec to a cluster: looks up every name that one part gives of another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gpufleet.catalog.distributions import node_image
from gpufleet.catalog.gpus import find_gpu, profile_memory_gb
from gpufleet.catalog.stacks import stacks
from gpufleet.findings import Finding, KeyPath, Rule, count, listing, suggest
from gpufleet.model import machine_fabrics, named_nodes
from gpufleet.model.cluster import (
    EFA_RESOURCE,
    WHOLE,
    Cluster,
    Fabric,
    Network,
    Offer,
    Pool,
    Port,
    Tenant,
    Workload,
)
from gpufleet.model.defaults import images_decide, machine_of, with_defaults
from gpufleet.model.drivers import resolve_driver
from gpufleet.model.fabrics import port_names, resolve_fabric, resolve_ports
from gpufleet.model.operators import resolve_operators, vf_prefix
from gpufleet.model.pools import resolve_pool
from gpufleet.model.tenants import resolve_tenant
from gpufleet.spec import types
from gpufleet.spec.formats import unknown_gpu
from gpufleet.spec.loading import Source
from gpufleet.spec.validation import INVALID_VALUE, MISSING_KEY, Mistake, dotted

if TYPE_CHECKING:
    from gpufleet.extension.descriptors import Features

UNKNOWN_NAME = Rule(
    "unknown-reference",
    "A key names a pool, tenant or fabric that the spec does not define.",
    "Correct the name, or define it.",
)
CONFLICT = Rule(
    "keys-conflict",
    "Two keys give different answers to one question, so one of them would be ignored.",
    "Keep one of the two.",
)
PROFILE_NOT_OFFERED = Rule(
    "profile-not-offered",
    "A pod that asks for a resource which no node advertises stays Pending.",
    "Name a profile that the pool's `mig` layout creates.",
    "NVIDIA/k8s-device-plugin internal/rm/device_map.go",
)
NO_SUCH_RAIL = Rule(
    "rail-not-available",
    "A workload can attach only the rails that its pool has ports on.",
    "Correct `fabric` or `rails`, or give the pool ports on that fabric.",
)
STACK_NOT_HERE = Rule(
    "stack-not-on-platform",
    "Before 26.7 the GPU Operator's chart always makes a ClusterPolicy of its own.",
    'Use stack "26.7-2".',
    "NVIDIA/gpu-operator deployments/gpu-operator/templates/clusterpolicy.yaml",
)


def resolve(
    spec: types.Spec, source: Source, features: Features
) -> tuple[Cluster | None, list[Finding]]:
    """The cluster, without the entries that cannot be resolved, and why they cannot."""
    resolver = _Resolver(with_defaults(spec, source), source, features)
    cluster = resolver.cluster()
    return cluster, [source.finding(mistake) for mistake in resolver.mistakes]


class _Resolver:
    def __init__(self, spec: types.Spec, source: Source, features: Features) -> None:
        self.mistakes: list[Mistake] = []
        self._spec = spec
        self._source = source
        self._features = features
        self._fabrics: dict[str, Fabric] = {}
        self._pools: dict[str, Pool] = {}
        self._tenants: dict[str, Tenant] = {}

    def cluster(self) -> Cluster | None:
        spec = self._spec
        if spec.stack and spec.platform not in stacks()[spec.stack].platforms:
            self._refuse(STACK_NOT_HERE, ("stack",), f"stack {spec.stack} is only for OpenShift")
            return None
        self._fabrics = {name: resolve_fabric(name, spec, vf_prefix(spec)) for name in spec.fabrics}
        pools = {name: pool for name in spec.pools if (pool := self._pool(name))}
        all_known = len(pools) == len(self._source.data.get("pools", pools))
        self.mistakes += named_nodes.strays(spec, pools, all_known=all_known)
        self._pools = named_nodes.with_canaries(spec, pools)
        self._tenants = {name: self._tenant(name) for name in spec.tenants}
        workloads = {name: each for name in spec.workloads if (each := self._workload(name))}
        return Cluster(
            name=self._source.name,
            spec=spec,
            source=self._source,
            pools=self._pools,
            fabrics=self._fabrics,
            tenants=self._tenants,
            workloads=workloads,
            operators=resolve_operators(spec, self._features),
            driver=resolve_driver(spec),
            complete=not self.mistakes and not self._source.broken,
            features=self._features,
        )

    def _refuse(self, rule: Rule, path: KeyPath, message: str, fix: str | None = None) -> None:
        self.mistakes.append(Mistake(rule, path, message, fix))

    def _check_name(self, section: str, name: str, path: KeyPath) -> None:
        """An entry that is written but invalid has had its own finding."""
        written = self._source.data.get(section, {})
        if name not in written:
            fix = suggest(name, written) if written else f"Define it under `{section}`."
            self._refuse(UNKNOWN_NAME, path, f'there is no {section[:-1]} "{name}"', fix)

    def _one_of(self, path: KeyPath, first: str, second: str) -> None:
        if self._source.has(*path, first) and self._source.has(*path, second):
            message = f"{dotted(path)} has both `{first}` and `{second}`"
            self._refuse(CONFLICT, (*path, second), message)

    def _pool(self, name: str) -> Pool | None:
        pool, path = self._spec.pools[name], ("pools", name)
        self._one_of(path, "nodes", "nodePattern")
        self._one_of(path, "nodes", "nodeCount")
        for key in ("nodes", "nodePattern", "nodeCount", "maintenance", "nvlinkNodes"):
            self._one_of(path, "autoscale", key)
        if not (pool.nodes or pool.node_count or pool.autoscale):
            fix = "List them in `nodes`, or say how many to plan with in `nodeCount`."
            self._refuse(MISSING_KEY, path, f"pool {name} does not say how many nodes it has", fix)
        sizes = {"cpus": pool.cpus, "memory": pool.memory} if self._spec.platform == "slurm" else {}
        if missing := [f"`{key}`" for key, size in sizes.items() if not size]:
            message = (
                f"pool {name} needs {listing(missing)}, which its machine is sold with several of"
            )
            self._refuse(MISSING_KEY, path, message, "Copy them from `slurmd -C` on a node.")
        if (ports := self._ports(name)) is None:
            return None
        card = find_gpu(pool.gpu, self._spec.gpu_models)
        if not card:
            self.mistakes.append(unknown_gpu(name, pool.gpu, list(self._spec.gpu_models)))
            return None
        image = node_image(pool.node_os or self._spec.node_os)
        image = image if image and images_decide(self._spec, self._source) else None
        return resolve_pool(name, self._spec, card, ports, image)

    def _ports(self, name: str) -> list[Port] | None:
        """None if the pool's machine cannot be on one of its fabrics."""
        pool, ports = self._spec.pools[name], []
        _, machine = machine_of(pool) or ("", None)
        for fabric_name, attached in pool.fabrics.items():
            at = ("pools", name, "fabrics", fabric_name)
            self._check_name("fabrics", fabric_name, at)
            self._one_of(at, "interfaces", "pciAddresses")
            if not (fabric := self._fabrics.get(fabric_name)):
                continue
            if obstacle := machine_fabrics.why_not(self._spec, pool, fabric.spec):
                message = f"pool {name} cannot be on fabric {fabric_name}: {obstacle[0]}"
                self._refuse(machine_fabrics.NOT_ON_MACHINE, at, message, obstacle[1])
                return None
            if fabric.spec.has_ports and not port_names(attached):
                fix = "Add `interfaces` or `pciAddresses`, with one port for each rail."
                if pool.machine:
                    fix = (
                        "Add `interfaces`: a shared fabric goes by names, and these are not known."
                    )
                self._refuse(MISSING_KEY, at, f"{dotted(at)} names no ports", fix)
            ports += resolve_ports(name, attached, fabric, machine)
        return ports

    def _tenant(self, name: str) -> Tenant:
        tenant = self._spec.tenants[name]
        for index, pool in enumerate(tenant.pools or ()):
            self._check_name("pools", pool, ("tenants", name, "pools", index))
        for key in ("guaranteed", "borrow"):
            for pool in amounts if isinstance(amounts := getattr(tenant, key), dict) else ():
                self._check_name("pools", pool, ("tenants", name, key, pool))
        resolved, mistakes = resolve_tenant(name, tenant, self._pools)
        self.mistakes += mistakes
        return resolved

    def _workload(self, name: str) -> Workload | None:
        workload, path = self._spec.workloads[name], ("workloads", name)
        before = len(self.mistakes)
        self._check_keys(workload, path)
        for section, value in (("tenant", workload.tenant), ("fabric", workload.fabric)):
            if value:
                self._check_name(f"{section}s", value, (*path, section))
        pool = self._pool_of(workload, path)
        offer = self._offer_of(workload, pool, path) if pool else None
        tenant = self._tenants.get(workload.tenant or "")
        fabric = self._fabrics.get(workload.fabric or "")
        is_broken = (workload.tenant and not tenant) or (workload.fabric and not fabric)
        if not pool or not offer or is_broken:
            return None
        rails = self._rails(workload, pool, fabric, path) if fabric else []
        if len(self.mistakes) > before:
            return None
        requests = {offer.resource: workload.gpus * offer.unit}
        if fabric and fabric.spec.mode == "existing":
            requests |= fabric.spec.resources
        elif fabric and fabric.is_efa:
            # A device belongs to one pod, so each gets the part that goes with its GPUs.
            devices = pool.advertised[EFA_RESOURCE]
            requests[EFA_RESOURCE] = min(max(devices * workload.gpus // offer.count, 1), devices)
        else:
            for network in rails:
                requests[network.resource] = requests.get(network.resource, 0) + 1
        networks = rails if fabric and fabric.is_attached else []
        namespace = workload.tenant or workload.namespace or name
        own_type = self._features.workload_types[workload.type]
        return Workload(
            name, workload, own_type, pool, offer, tenant, namespace, fabric, networks, requests
        )

    def _check_keys(self, workload: types.Workload, path: KeyPath) -> None:
        """Keys that need or exclude each other."""
        self._one_of(path, "tenant", "namespace")
        own_type = self._features.workload_types[workload.type]
        if self._spec.platform == "slurm":
            if not own_type.slurm_launch:
                message = f"Slurm runs jobs, not the type {workload.type}"
                self._refuse(
                    INVALID_VALUE, (*path, "type"), message, "Use `job`, `mpi` or `pytorch`."
                )
            return
        for key, fix, needed_by in own_type.missing_keys(workload):
            who = f"`{dotted(needed_by)}`" if needed_by else dotted(path)
            self._refuse(MISSING_KEY, (*path, *needed_by), f"{who} needs `{key}`", fix)
        if isinstance(workload, types.Served) and (expose := workload.expose):
            for key in ("tls", "className"):
                # A Gateway has its own certificate and class.
                self._one_of((*path, "expose"), "gateway", key)
                if self._source.has(*path, "expose", key) and not expose.host:
                    at = (*path, "expose", key)
                    self._refuse(MISSING_KEY, at, f"`{key}` needs `host`", "Add `host`.")
        if workload.rails and not workload.fabric:
            self._refuse(MISSING_KEY, (*path, "rails"), "`rails` needs `fabric`", "Add `fabric`.")
        for name, volume in workload.volumes.items():
            at = (*path, "volumes", name)
            for key in ("size", "storageClass", "accessMode"):
                self._one_of(at, "claim", key)
            if not volume.claim and not volume.size:
                fix = "Add `claim` for a claim that exists, or `size` for a new one."
                self._refuse(MISSING_KEY, at, f"{dotted(at)} has no storage", fix)

    def _pool_of(self, workload: types.Workload, path: KeyPath) -> Pool | None:
        written = list(self._source.data["pools"])
        if workload.pool:
            self._check_name("pools", workload.pool, (*path, "pool"))
        elif len(written) > 1:
            message = f"{dotted(path)} needs `pool`, as there are {count(len(written), 'pool')}"
            self._refuse(MISSING_KEY, path, message, f"Add `pool`: one of {listing(written)}.")
            return None
        return self._pools.get(workload.pool or written[0])

    def _offer_of(self, workload: types.Workload, pool: Pool, path: KeyPath) -> Offer | None:
        profile, offers = workload.profile, {offer.key: offer for offer in pool.offers}
        if profile is None:
            if len({offer.resource for offer in pool.offers}) == 1:
                return pool.offers[0]
            message = f"{dotted(path)} needs `profile`, as pool {pool.name} offers several"
            self._refuse(MISSING_KEY, path, message, f"Add `profile`: one of {listing(offers)}.")
        elif profile not in offers:
            wanted = pool.gpu.memory_gb if profile == WHOLE else profile_memory_gb(profile)
            close = min(pool.offers, key=lambda offer: abs((offer.memory >> 30) - wanted))
            message = f"pool {pool.name} offers {listing(offers)}, but not {profile}"
            fix = f'Did you mean "{close.key}"? Otherwise add {profile} to the pool\'s `mig`.'
            self._refuse(PROFILE_NOT_OFFERED, (*path, "profile"), message, fix)
        return offers.get(profile or "")

    def _rails(
        self, workload: types.Workload, pool: Pool, fabric: Fabric, path: KeyPath
    ) -> list[Network]:
        is_existing = fabric.spec.mode == "existing"
        ports = pool.ports_on(fabric.name)
        rails = fabric.networks if is_existing else [port.network for port in ports]
        if not (is_existing or ports or (fabric.is_efa and fabric.name in pool.spec.fabrics)):
            message = f"pool {pool.name} has no ports on fabric {fabric.name}"
            self._refuse(NO_SUCH_RAIL, (*path, "fabric"), message)
            return []
        if workload.rails and not fabric.spec.per_rail:
            message = f"fabric {fabric.name} has one resource for all ports, so none can be chosen"
            fix = "Remove `rails`, or the fabric's `perRail: false`."
            self._refuse(NO_SUCH_RAIL, (*path, "rails"), message, fix)
        elif missing := [rail for rail in workload.rails or () if rail >= len(rails)]:
            message = f"pool {pool.name} has no rail {listing(missing)} on fabric {fabric.name}"
            fix = f"The rails are 0 to {len(rails) - 1}." if rails else "Remove `rails`."
            self._refuse(NO_SUCH_RAIL, (*path, "rails"), message, fix)
        elif workload.rails:
            rails = [rails[rail] for rail in workload.rails]
        # One unit of the shared plugin's resource brings all of that resource's ports.
        return list(dict.fromkeys(rails)) if fabric.spec.mode == "shared" else rails
