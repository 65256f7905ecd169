"""Domains, claims and racks, and what a job gets without them."""

import pytest

from gpufleet.catalog.stacks import stacks
from gpufleet.kube.containers import all_containers
from tests.platforms.kubernetes.test_workloads import rank_env, roles
from tests.rules.tables import ARGOCD, FLUX, PREINSTALLED, RACKS, load, machine, mpi, torch
from tests.support.repo import KUBERNETES, OPENSHIFT

MNNVL = "NCCL_MNNVL_ENABLE"
TRAYS = machine("gb200-nvl72-tray")


def test_workers_claim_the_channel_and_keep_to_one_rack(repo):
    objects = repo.cluster(KUBERNETES, RACKS, mpi("minBandwidth: 630")).kustomized()
    launcher, worker = roles(objects)
    domain = objects.one("ComputeDomain")["spec"]
    (claim,) = worker["resourceClaims"]
    assert claim["resourceClaimTemplateName"] == domain["channel"]["resourceClaimTemplate"]["name"]
    assert domain["numNodes"] == 0 and not objects.of("ResourceClaimTemplate")
    assert worker["containers"][0]["resources"]["claims"] == [{"name": claim["name"]}]
    (term,) = worker["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert term["topologyKey"] == "nvidia.com/gpu.clique"
    assert "resourceClaims" not in launcher
    # The test fails below 90% of its variable.
    assert {MNNVL: "1", "NCCL_TESTS_MIN_BW": "700.00"}.items() <= rank_env(objects).items()


@pytest.mark.parametrize(
    ("keys", "has_domain", "switch"),
    [("workers: 6", True, "1"), ("nvlink: false", False, "0"), ("workers: 1", False, None)],
)
def test_a_job_that_needs_no_one_rack(repo, keys, has_domain, switch):
    objects = repo.cluster(KUBERNETES, RACKS, mpi(keys)).objects()
    assert "affinity" not in roles(objects)[1]
    assert (bool(objects.of("ComputeDomain")), rank_env(objects).get(MNNVL)) == (has_domain, switch)


@pytest.mark.parametrize("stack", stacks())
def test_without_a_domain_nvlink_is_off_in_every_stack(repo, stack):
    objects = repo.cluster(OPENSHIFT, {"stack": stack}, TRAYS, mpi(), torch(name="t")).objects()
    (main,) = all_containers(objects.of("Job"))
    assert rank_env(objects)[MNNVL] == main.variables[MNNVL] == "0"


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (f"env: {{{MNNVL}: '1'}}", "1"),
        ("pod: {resourceClaims: [{name: c, resourceClaimTemplateName: own}]}", None),
    ],
)
def test_a_job_with_its_own_claim_or_switch_is_left_alone(repo, keys, value):
    objects = repo.cluster(KUBERNETES, TRAYS, mpi(), load(keys)).objects()
    assert (rank_env(objects).get(MNNVL), repo.rules()) == (value, [])


@pytest.mark.parametrize(("layer", "root"), [({}, "/run/nvidia/driver"), (PREINSTALLED, "/")])
def test_the_driver_serves_domains_alone_and_leaves_the_crds(repo, layer, root):
    objects = repo.cluster(KUBERNETES, RACKS, layer, ARGOCD).objects()
    helm = objects.one("Application", "c-dra")["spec"]["source"]["helm"]
    values = helm["valuesObject"]
    assert helm["skipCrds"] and values["resources"] == {"gpus": {"enabled": False}}
    assert values["nvidiaDriverRoot"] == root
    assert values["kubeletPlugin"]["nodeSelector"] == {"nvidia.com/gpu.deploy.client": "true"}
    release = repo.cluster(KUBERNETES, RACKS, FLUX).objects().one("HelmRelease", "dra")["spec"]
    assert release["install"]["crds"] == release["upgrade"]["crds"] == "Skip"


@pytest.mark.parametrize("platform", [KUBERNETES, OPENSHIFT], ids=["k8s", "ocp"])
def test_an_air_gap_gets_the_chart_and_its_image(repo, platform):
    mirror = "airgap: {registry: m.example.com, charts: 'oci://m.example.com/charts'}"
    newer = {"version": "4.21"} if platform == OPENSHIFT else {}
    repo.cluster(platform, newer, RACKS, PREINSTALLED, ARGOCD, mirror)
    source = repo.objects().one("Application", "c-dra")["spec"]["source"]
    assert source["repoURL"] == "m.example.com/charts"
    assert source["helm"]["valuesObject"]["image"]["repository"].startswith("m.example.com/")
    assert "dra-driver-nvidia-gpu:v0.5.0" in repo.run("images", "c").stdout
