"""Each workstation rule: a mistake with its place and words, and the nearest spec that is fine."""

import json

import pytest

from tests.support.marked import only_finding

BASE = """\
apiVersion: gpufleet/v1
platform: workstation
pools:
  p:
    nodes: n1
    gpu: rtx-a5000
    gpusPerNode: 4
"""


def tenant(users='["alice"]', devices="0", more=""):
    return f"tenants:\n  t: {{users: {users}, devices: {devices}{more}}}  # <-\n"


def findings(repo, text):
    return repo.write("clusters/c.yaml", text).findings()


@pytest.mark.parametrize(
    "name",
    ["alice; id", "$(id)", "a b", "a,b", "a:b", "-r", "-", "1001", "*", "a\\", "é", "a" * 65],
)
def test_a_user_that_is_not_a_name(repo, name):
    finding = only_finding(repo, BASE + tenant(json.dumps([name], ensure_ascii=False)))
    assert (finding["rule"], finding["column"]) == ("workstation-user-invalid", 15)
    assert finding["message"].startswith(f"{json.dumps(name, ensure_ascii=False)} is not a user's")


def test_names_that_real_sites_use(repo):
    assert findings(repo, BASE + tenant("[a.b-c, _svc, 1001x, Ann@ad.example, no]")) == []


def test_a_card_that_does_not_exist(repo):
    finding = only_finding(repo, BASE + tenant(devices="4"))
    assert finding["rule"] == "workstation-card-not-found"
    assert (finding["message"], finding["fix"]) == ("pool p has no card 4", "Its cards are 0 to 3.")
    assert findings(repo, BASE + tenant(devices="3")) == []


def test_a_card_that_only_one_pool_has(repo):
    pools = BASE + "  q: {nodes: n2, gpu: t4, gpusPerNode: 1}\n"
    finding = only_finding(repo, pools + tenant(devices="[0, 1]"))
    assert finding["message"] == "pool q has no card 1"
    assert "the tenant's `pools`" in finding["fix"]
    assert findings(repo, pools + tenant(devices="[0, 1]", more=", pools: [p]")) == []
    assert findings(repo, pools + tenant(devices="all")) == []


@pytest.mark.parametrize(
    ("addresses", "message"),
    [
        ("'0000:0[1-3]:00.0'", "pool p has 4 cards, but addresses for 3"),
        ("['0000:0[1-2]:00.0', 0000:b3:00.0, 00000000:B3:00.0]", "the card 0000:b3:00.0 twice"),
    ],
)
def test_addresses_that_do_not_give_each_index_a_card(repo, addresses, message):
    finding = only_finding(repo, f"{BASE}    pciAddresses: {addresses}  # <-")
    assert finding["rule"] == "workstation-addresses-mismatch"
    assert message in finding["message"]
    assert findings(repo, f"{BASE}    pciAddresses: '0000:0[1-4]:00.0'") == []


def test_one_machine_in_two_spellings(repo):
    other = "  q: {nodes: N1, gpu: t4, gpusPerNode: 1}  # <-\n"
    finding = only_finding(repo, BASE + other)
    assert finding["rule"] == "workstation-name-ambiguous"
    assert finding["message"] == "N1 and n1 are one machine"
    assert findings(repo, BASE + other.replace("N1", "N2")) == []


@pytest.mark.parametrize(
    "line",
    [
        "    sharing: {mode: mps, replicas: 2}",
        "    mig: [{profiles: {1g.5gb: 1}}]",
        "workloads: {j: {type: job}}",
        "tenants: {t: {groups: [ml], devices: 0}}",
    ],
)
def test_a_key_that_a_workstation_cannot_honour(repo, line):
    finding = only_finding(repo, f"{BASE}{line}  # <-")
    assert finding["rule"] == "key-not-supported"
    assert "does nothing with platform workstation" in finding["message"]
