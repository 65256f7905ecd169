"""Whether a canary can reach its nodes, and no others."""

from collections.abc import Iterator

from gpufleet.extension.rules import Problem, checks_model, error
from gpufleet.findings import listing
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.membership import Membership, Probe
from gpufleet.model.pools import DRIVER_LABEL
from gpufleet.spec.ranges import expand

NO_CANARY = error(
    "canary-unavailable",
    reason="A canary is a second NVIDIADriver, for nodes that NFD labels by name. If the pool's "
    "own driver selects those nodes too, the operator stops looking after every driver.",
    fix="Remove the canary.",
    source="NVIDIA/gpu-operator internal/validator/validator.go",
    ignorable=False,
)


def _obstacle(cluster: Cluster, pool: Pool) -> tuple[str, str] | None:
    if not cluster.spec.driver.per_pool:
        fix = "First set `driver.perPool: true`, or move to stack 26.7-2, in a commit of its own."
        return "needs `driver.perPool`", fix
    if not cluster.configures("nfd"):
        return "needs NFD to label its nodes", "Use `operators.nfd.manage: config`."
    if pool.driver_selector and DRIVER_LABEL not in pool.driver_selector:
        fix = "First move to stack 26.7-2, in a commit of its own."
        if cluster.stack.defaults.driver_label:
            fix = (
                "Give the pool `nodes` or a `nodePattern`, or try the version on a pool of its own."
            )
        return f"cannot take nodes from the driver of pool {pool.name}", fix
    if pool.spec.autoscale:
        return "cannot name nodes that come and go", "Try the version on a small pool of its own."
    return None


@checks_model(NO_CANARY)
def canaries_can_take_their_nodes(cluster: Cluster) -> Iterator[Problem]:
    if cluster.spec.driver.preinstalled:
        return
    for pool in cluster.pools.values():
        if pool.canary and not cluster.configures("gpu") and pool.canary.path[0] == "pools":
            yield Problem(pool.canary.path, "a canary needs a driver that gpufleet sets up")
        elif pool.canary and cluster.configures("gpu") and (obstacle := _obstacle(cluster, pool)):
            yield Problem(pool.canary.path, f"a canary {obstacle[0]}", obstacle[1])


@checks_model(NO_CANARY)
def pools_have_one_canary(cluster: Cluster) -> Iterator[Problem]:
    if not (wide := cluster.spec.driver.canary):
        return
    membership = Membership(cluster.pools.values())
    owners = {name: membership.pool_of(Probe(name), {}) for name in expand(wide.nodes)}
    for pool in cluster.pools.values():
        taken = [name for name, owner in owners.items() if owner is pool]
        if taken and pool.canary and pool.canary.path[0] == "pools":
            message = f"the cluster's canary has {listing(taken)} of pool {pool.name} already"
            yield Problem(pool.canary.path, message, "Keep one canary for each pool.")
