"""Versions and cards as people type them, and hints that lead nowhere else."""

import pytest

from gpufleet.catalog.gpus import catalogue, find_gpu
from gpufleet.findings import close_matches
from tests.rules.tables import SLURM, app, pool
from tests.support.repo import KUBERNETES, OPENSHIFT


@pytest.mark.parametrize(
    ("platform", "typed", "number", "distribution"),
    [
        (KUBERNETES, "v1.34.2", "1.34.2", "generic"),
        (KUBERNETES, "1.34+", "1.34", "generic"),
        (KUBERNETES, "v1.34.2+k3s1", "1.34.2", "k3s"),
        (KUBERNETES, "v1.33.5-gke.1200000", "1.33.5", "gke"),
        (KUBERNETES, "v1.33.4-eks-e386d34", "1.33.4", "eks"),
        (OPENSHIFT, "4.20.0-rc.3", "4.20.0", "generic"),
        (SLURM, "slurm 24.05.4", "24.05.4", "generic"),
    ],
)
def test_a_printed_version_gives_the_tree_of_its_number(
    repo, platform, typed, number, distribution
):
    repo.cluster(platform, {"version": typed}).run("render", "--strict")
    plain = {"version": number, "distribution": None if distribution == "generic" else distribution}
    repo.cluster(platform, plain).run("render", "--check")


def test_a_written_distribution_beats_the_versions_suffix(repo):
    repo.cluster(KUBERNETES, "{version: v1.34.2+k3s1, distribution: generic}")
    assert repo.compiled().outcome.cluster.spec.distribution == "generic"


@pytest.mark.parametrize(
    ("typed", "gpu_id"),
    [
        ("RTX4090", "geforce-rtx-4090"),
        ("rtx 4090 d", "geforce-rtx-4090-d"),
        ("GeForce RTX 3080Ti", "geforce-rtx-3080-ti"),
        ("A6000", "rtx-a6000"),
        ("RTX 6000 Ada", "rtx-6000-ada"),
        ("NVIDIA T4", "t4"),
        ("l40-s", "l40s"),
        ("A10", "a10"),
        ("A100 80GB PCIe", "a100-pcie-80gb"),
        ("A100_80GB_SXM4", "a100-sxm4-80gb"),
        ("H100 80GB HBM3", "h100-sxm5-80gb"),
        ("H100 PCIe", "h100-pcie-80gb"),
        ("H20", "h20"),
        ("H100", None),
        ("H200", None),
        ("RTX", None),
    ],
)
def test_a_card_is_accepted_if_only_one_can_be_meant(typed, gpu_id):
    assert (find_gpu(typed) or [None])[0] == gpu_id


def test_no_spelling_of_an_id_means_another_card():
    for gpu_id in catalogue().models:
        for typed in (gpu_id.replace("-", ""), gpu_id.replace("-", " ").upper()):
            assert find_gpu(typed)[0] == gpu_id


@pytest.mark.parametrize(
    ("layer", "fix"),
    [
        (pool("gpu: H100 SXM"), 'Did you mean "h100-sxm5-80gb" or "h100-sxm5-94gb"?'),
        (pool("gpu: H100SXM5"), 'Did you mean "h100-sxm5-80gb" or "h100-sxm5-94gb"?'),
        (pool("gpu: H200"), 'Did you mean "h200-sxm" or "h200-nvl"?'),
        (pool("gpu: RTX 4050"), "Use an id that `gpufleet explain gpus` lists"),
        (pool("gpu: P100"), "Use an id that `gpufleet explain gpus` lists"),
        ("distribution: k8s", "Use one of: aks, eks, generic, gke"),
        (app("priorityClassName: high"), "Name a PriorityClass"),
        (app("timeout: 5"), "Use one of: type, pool"),
        (app("version: 2"), "Check the indentation: `version` belongs under the top level"),
        (pool("image: a"), "Check the indentation: `image` belongs under pools.<name>.driver"),
        (
            pool("replicas: 2"),
            "Check the indentation: `replicas` belongs under pools.<name>.sharing",
        ),
        (pool("port: 80"), "Use one of: machine, gpu, gpusPerNode"),
        (pool("gpus_per_node: 2"), 'Did you mean "gpusPerNode"?'),
    ],
)
def test_a_hint_leads_nowhere_else(repo, layer, fix):
    (finding,) = repo.cluster(KUBERNETES, layer).findings()
    assert finding["fix"].startswith(fix)


def test_a_typo_is_matched_and_another_name_is_not():
    assert close_matches("ndoes", ["nodes", "mode"]) == ["nodes"]
    assert close_matches("prod-a10", ["prod-a100", "prod-a30"]) == []
    assert close_matches("mode", ["node"]) == []
