"""The real device plugin and GFD do what gpufleet predicts, and gpufleet reads them rightly."""

from itertools import product

import pytest

from tests.drift.cluster import AUTOSCALED
from tests.lab.device_plugin.comparison import Site
from tests.lab.device_plugin.specs import CARDS, every_option, every_use_of
from tests.support.repo import KUBE_EXAMPLES, Repo

SITES = [*CARDS, "options", *KUBE_EXAMPLES]


@pytest.fixture(scope="module", params=SITES)
def site(request, rig, tmp_path_factory):
    name, repo = request.param, Repo(tmp_path_factory.mktemp("site"))
    if name in KUBE_EXAMPLES:
        return Site(rig, repo.examples(name), name, AUTOSCALED)
    return Site(rig, repo.cluster(every_use_of(name) if name in CARDS else every_option()))


def test_the_plugin_advertises_what_capacity_predicts(site):
    assert site.wrong_amounts() == {}


def test_a_container_gets_two_shares_only_with_allow_multiple(site):
    assert site.wrong_limits() == {}


def test_gfd_gives_the_labels_that_other_tests_assume(site):
    assert site.wrong_labels() == {}


def test_gfd_gives_the_product_that_selectors_are_checked_against(site):
    assert site.wrong_products() == {}


def test_drift_finds_nothing_on_these_nodes(site):
    assert site.drift() == []


def test_import_recovers_each_pool_from_its_nodes_or_asks_for_the_card(site, tmp_path):
    wrong = site.wrong_imports(Repo(tmp_path))
    assert {pool: use["found"] for pool, use in wrong.items()} == dict.fromkeys(site.unnamed())
    assert ("--gpu" in (tmp_path / "clusters" / "c.yaml").read_text()) == bool(wrong)


@pytest.mark.parametrize("card_id", [name for name in CARDS if name.startswith("rtx-pro-6000")])
def test_import_recovers_a_pool_whose_product_is_too_long_for_a_label(rig, repo, tmp_path, card_id):
    site = Site(rig, repo.cluster(every_use_of(card_id)))
    assert site.unnamed()
    assert site.wrong_imports(Repo(tmp_path / "new"), site.mig_config(), "--gpu", card_id) == {}


@pytest.mark.parametrize("card_id", CARDS)
def test_no_card_profile_or_way_of_sharing_is_left_out(repo, card_id):
    card = CARDS[card_id]
    pools = repo.cluster(every_use_of(card_id)).compiled().outcome.cluster.pools.values()
    tried = {(p.gpu_id, o.key, p.mig_strategy, o.sharing) for p in pools for o in p.offers}
    profiles = [profile.name for profile in card.layout.profiles] if card.layout else []
    assert card_id in SITES
    assert tried == {
        *product([card_id], ["gpu"], ["none"], [None, "time-slicing", "mps"]),
        *product([card_id], profiles, ["single", "mixed"], [None, "time-slicing"]),
    }
