"""A wrong config fails the comparisons that the rendered one passes."""

import pytest

from tests.lab.device_plugin.comparison import Site
from tests.lab.device_plugin.rig import ProgramFailed
from tests.lab.device_plugin.specs import SLICED, cluster
from tests.support.repo import Repo

PLUGIN, MIG = "device-plugin-config", "mig-parted-config"
CUT = {"mig": [{"profiles": {"1g.6gb": 2}}]}
POOLS = {
    "sliced": {"sharing": SLICED},
    "mps": {"sharing": SLICED | {"mode": "mps"}},
    "mixed": CUT | {"sharing": SLICED},
    "single": CUT | {"migStrategy": "single"},
}
# Where a wrong amount shows as well.
AMOUNTS = "amounts labels drift import"
# The pool, the map, an edit to it, and the comparisons that must then fail.
MISTAKES = {
    "replicas": ("sliced", PLUGIN, "replicas: 3", "replicas: 4", AMOUNTS),
    "mps-replicas": ("mps", PLUGIN, "replicas: 3", "replicas: 4", AMOUNTS),
    "mode": ("mps", PLUGIN, "mps:", "timeSlicing:", "labels drift import"),
    "misspelt-key": ("sliced", PLUGIN, "sharing:", "shared:", f"{AMOUNTS} limits product"),
    "rename": ("sliced", PLUGIN, "Default: false", "Default: true", f"{AMOUNTS} limits product"),
    "multiple": ("sliced", PLUGIN, "ThanOne: true", "ThanOne: false", "limits"),
    "resource": ("mixed", PLUGIN, "mig-1g.6gb", "mig-2g.12gb", f"{AMOUNTS} limits"),
    "strategy": ("single", PLUGIN, "single", "mixed", f"{AMOUNTS} product"),
    "no-strategy": ("single", PLUGIN, "single", "none", f"{AMOUNTS} product"),
    "instances": ("mixed", MIG, '"1g.6gb": 2', '"1g.6gb": 3', AMOUNTS),
    "profile": ("single", MIG, "1g.6gb", "2g.12gb", "labels product drift import"),
}


def site_of(rig, repo, pool):
    return Site(rig, repo.cluster(cluster({"p": {"gpu": "a30"} | POOLS[pool]})))


def spoil(site, config_map, old, new):
    data = site.objects.one("ConfigMap", config_map)["data"]
    key = "p" if config_map == PLUGIN else "config.yaml"
    assert data[key].count(old) == 1
    data[key] = data[key].replace(old, new)


def failing(site, folder):
    results = {
        "amounts": site.wrong_amounts(),
        "limits": site.wrong_limits(),
        "labels": site.wrong_labels(),
        "product": site.wrong_products(),
        "drift": site.drift(),
        "import": site.wrong_imports(Repo(folder / "imported")),
    }
    return {name for name, differences in results.items() if differences}


@pytest.mark.parametrize("pool", POOLS)
def test_the_rendered_config_fails_nothing(rig, repo, tmp_path, pool):
    assert failing(site_of(rig, repo, pool), tmp_path) == set()


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_wrong_config_is_noticed(rig, repo, tmp_path, mistake):
    pool, config_map, old, new, expected = MISTAKES[mistake]
    site = site_of(rig, repo, pool)
    spoil(site, config_map, old, new)
    assert failing(site, tmp_path) == set(expected.split())


def test_a_strategy_in_the_policy_overrides_the_pools(rig, repo):
    site = site_of(rig, repo, "mixed")
    site.objects.one("ClusterPolicy")["spec"]["mig"] = {"strategy": "single"}
    assert site.wrong_amounts()["p"]["found"].keys() == {"nvidia.com/gpu"}


def test_mixed_in_the_policy_stops_mps(rig, repo):
    site = site_of(rig, repo, "mps")
    site.objects.one("ClusterPolicy")["spec"]["mig"] = {"strategy": "mixed"}
    with pytest.raises(ProgramFailed, match="mixed is not supported with MPS"):
        site.wrong_amounts()


def test_mps_on_mig_stops_both_programs(rig, repo):
    site = site_of(rig, repo, "mixed")
    spoil(site, PLUGIN, "mixed", "single")
    spoil(site, PLUGIN, "timeSlicing", "mps")
    with pytest.raises(ProgramFailed, match="MPS is not supported for MIG devices"):
        site.wrong_amounts()
    with pytest.raises(ProgramFailed, match="MPS sharing is not supported for mig devices"):
        site.wrong_labels()


def test_single_with_two_profiles_stops_the_plugin(rig, repo):
    site = site_of(rig, repo, "single")
    spoil(site, MIG, '"1g.6gb": 2', "{1g.6gb: 2, 2g.12gb: 1}")
    with pytest.raises(ProgramFailed, match="more than one MIG device type"):
        site.wrong_amounts()
    assert site.wrong_products()["p"]["found"].endswith("-MIG-INVALID")
