"""A node in no pool shares nothing, and keeps whatever MIG layout it has."""

import pytest

from tests.lab.device_plugin.comparison import Site, amounts
from tests.lab.device_plugin.rendered import set_up
from tests.lab.device_plugin.specs import every_use_of

# A pool whose node loses its labels, and the pool that it should then be like.
LOSSES = [
    ("t4", "sliced", "whole"),
    ("t4", "mps", "whole"),
    ("a30", "sliced", "whole"),
    ("a30", "single-1g-6gb-sliced", "mixed-1g-6gb"),
    ("a30", "mixed-2g-12gb-sliced", "mixed-2g-12gb"),
]


def without_labels(site, pool):
    return amounts(site.rig.resources(set_up(site.objects, {}, site.setup(pool).machine)))


@pytest.mark.parametrize(("card", "pool", "like"), LOSSES)
def test_a_node_without_labels_offers_its_devices_unshared(rig, repo, card, pool, like):
    site = Site(rig, repo.cluster(every_use_of(card)))
    assert without_labels(site, pool) == site.capacity()[like]


@pytest.mark.parametrize(
    ("operand", "default"), [("devicePlugin", "whole"), ("migManager", "all-disabled")]
)
def test_control_another_default_hides_or_removes_the_instances(rig, repo, operand, default):
    site = Site(rig, repo.cluster(every_use_of("a30")))
    site.objects.one("ClusterPolicy")["spec"][operand]["config"]["default"] = default
    capacity = site.capacity()
    assert without_labels(site, "mixed-1g-6gb") == capacity["whole"] != capacity["mixed-1g-6gb"]
