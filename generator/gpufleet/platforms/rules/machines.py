"""A pool against the server or instance type that it names."""

from collections.abc import Iterator

from gpufleet.catalog.distributions import CLOUD_TITLES
from gpufleet.catalog.machines import Machine, address_of
from gpufleet.extension.rules import ANYWHERE, Problem, checks_model, error
from gpufleet.findings import count, listing
from gpufleet.kube.quantities import GIB, amount
from gpufleet.model.cluster import Cluster, Pool, Port

CONTRADICTED = error(
    "machine-contradicted",
    reason="The catalogue knows this machine's cards, size, rails and cloud. A key that says "
    "otherwise would give its nodes the wrong configuration, or promise room that they lack.",
    fix="Remove the key. If your machines are built otherwise, remove `machine` instead.",
    source="The sources that `gpufleet explain MACHINE` names",
    consequences=("capacity",),
)
NOT_FOR_COMPUTE = error(
    "port-not-for-compute",
    reason="New VFs or a new link type on a storage or management port cut the node off.",
    fix="Name no ports, and the machine's own rails are used.",
    source="NVIDIA's DGX user guides; NVIDIA/k8s-launch-kit",
)


def _machines(cluster: Cluster) -> Iterator[tuple[Pool, Machine]]:
    return ((pool, pool.machine) for pool in cluster.pools.values() if pool.machine)


@checks_model(CONTRADICTED, on=ANYWHERE)
def keys_agree_with_the_machine(cluster: Cluster) -> Iterator[Problem]:
    for pool, machine in _machines(cluster):
        spec, vcpus, gib = pool.spec, machine.vcpus, machine.memory_gib
        flaws = {
            "gpu": pool.gpu_id != machine.gpu and f"the {machine.gpu}, not the {pool.gpu_id}",
            "gpusPerNode": spec.gpus_per_node != machine.gpus
            and f"{count(machine.gpus, 'GPU')}, not {spec.gpus_per_node}",
            "cpus": vcpus
            and (amount(spec.cpus, 1000) or 0) > vcpus * 1000
            and f"{vcpus} CPUs, not {spec.cpus}",
            "memory": gib
            and (amount(spec.memory) or 0) > gib * GIB
            and f"{gib}Gi of memory, not {spec.memory}",
        }
        for key, flaw in flaws.items():
            if flaw:
                yield Problem((*pool.path, key), f"a {pool.machine_id} has {flaw}")


@checks_model(CONTRADICTED)
def machines_are_in_their_cloud(cluster: Cluster) -> Iterator[Problem]:
    cloud = cluster.distribution.cloud
    for pool, machine in _machines(cluster):
        if cloud and machine.cloud and machine.cloud != cloud:
            belongs = f"{pool.machine_id} is an instance type of {CLOUD_TITLES[machine.cloud]}"
            message = f"{belongs}, and {cluster.spec.distribution} runs on {CLOUD_TITLES[cloud]}"
            yield Problem((*pool.path, "machine"), message, "Correct `machine` or `distribution`.")


def _role(machine: Machine, port: Port) -> str | None:
    return next((each.role for each in machine.other_ports if each.is_called(port.name)), None)


@checks_model(NOT_FOR_COMPUTE)
def fabrics_spare_the_other_ports(cluster: Cluster) -> Iterator[Problem]:
    for pool, machine in _machines(cluster):
        for port in pool.ports:
            if role := _role(machine, port):
                message = f"{port.name} of a {pool.machine_id} is for {role}"
                yield Problem(pool.path_of(port), message)


@checks_model(CONTRADICTED)
def ports_are_the_machines_rails(cluster: Cluster) -> Iterator[Problem]:
    for pool, machine in _machines(cluster):
        rails = {rail.pci for rail in machine.rails}
        # A name such as ib0 tells no address.
        wrong = [
            p
            for p in pool.ports
            if address_of(p.name) not in (None, *rails) and not _role(machine, p)
        ]
        if wrong:
            message = f"a {pool.machine_id} has no rail at {listing(port.name for port in wrong)}"
            yield Problem(pool.path_of(wrong[0]), message)
        for name, ports in pool.spec.fabrics.items() if machine.max_vfs else ():
            if machine.max_vfs and ports.vfs > machine.max_vfs:
                message = (
                    f"a port of a {pool.machine_id} has {machine.max_vfs} VFs, not {ports.vfs}"
                )
                yield Problem((*pool.path, "fabrics", name, "vfs"), message)
