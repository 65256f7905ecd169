"""A node's driver and GPUs against its pool's. A cause ends the checks that follow from it."""

from collections.abc import Iterator

from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.drifting import Difference, DriftChecks
from gpufleet.extension.rules import Outcome
from gpufleet.features.gpu.drift import driver, gpus
from gpufleet.features.nfd.drift import card_setting, has_card, has_pool_configs
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import MIG_STATE_LABEL


def _wrong_card(cluster: Cluster, pool: Pool, node: LiveNode) -> Difference | None:
    if node.gpus and (product := node.gpus.product) and not has_card(node, pool):
        cause = "The node is in the wrong pool, or its cards were replaced."
        fix = f"Put it in a pool with {card_setting(cluster, product)}."
        return Difference("wrong-card", f"has {product}, not {pool.gpu.product}", cause, fix)
    return None


def _differences(outcome: Outcome, pool: Pool, node: LiveNode) -> Iterator[Difference | None]:
    cluster, found = outcome.cluster, node.gpus
    assert found, "a node without GPUs has a fault of the whole node"
    if upgrade := driver.upgrade(cluster, node):
        yield upgrade
        return
    unsettled = gpus.mig_state(cluster, pool, node)
    if not found.is_labelled and not found.resources:
        # The MIG manager needs a driver, and stops the pods that report the GPUs while it works.
        is_cutting = unsettled and MIG_STATE_LABEL in node.labels
        yield unsettled if is_cutting else driver.no_driver(cluster, pool, node)
        return
    yield driver.wrong_version(cluster, pool, node)
    found = gpus.name_instances(pool, found)
    has_configs = has_pool_configs(outcome, pool, node)
    # Under `single` the cards are counted by their instances, which takes the right layout.
    is_countable = found.strategy != "single" or (has_configs and not unsettled)
    miscount = gpus.wrong_count(pool, found) if is_countable else None
    yield from (miscount, unsettled)
    if not miscount and not unsettled and (offer := gpus.wrong_offer(cluster, pool, node, found)):
        # Another config gives other resources, or none, but does not make one GPU fail.
        is_failure = offer.kind == "lost-gpus" and found.resources
        if is_failure or has_configs:
            yield offer


CHECKS = DriftChecks(
    node_fault=_wrong_card, differences=_differences, draining=driver.draining, in_no_pool=None
)
