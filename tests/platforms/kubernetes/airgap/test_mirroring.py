"""With `airgap`, everything that a cluster fetches points inside."""

import re

import pytest
import yaml

from gpufleet.catalog.stacks import stacks
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import dig
from tests.platforms.kubernetes.airgap.sites import (
    AIRGAP,
    ENGINES,
    FABRIC,
    KUBE_AIRGAP,
    MODEL_INSIDE,
    MPI_INSIDE,
    REGISTRY,
    images,
    job,
    maps,
    named_images,
    patch,
)
from tests.support.programs import mirror_file
from tests.support.repo import KUBERNETES, OPENSHIFT, ROOT

PUBLIC = re.compile(
    r"nvcr\.io|ngc\.nvidia|docker\.io|ghcr\.io|quay\.io|registry\.k8s|github\.com|huggingface"
)
NETWORK = "Mellanox/network-operator/v26.4.1/deployment/network-operator"
DIGEST = "sha256:" + "ab" * 32


def mixed_prod(repo, engine="argocd"):
    example = (ROOT / "clusters/mixed-prod.yaml").read_text()
    repo.examples("t4-lab").cluster(example, KUBE_AIRGAP, MPI_INSIDE, MODEL_INSIDE)
    if engine == "by-hand":
        return repo.write(
            "clusters/c.yaml", repo.files("clusters")["clusters/c.yaml"] + b"gitops: ~"
        )
    return repo.cluster(example, KUBE_AIRGAP, MPI_INSIDE, MODEL_INSIDE, ENGINES[engine])


def on_mirror(repo):
    return {line.split(" ")[1] for line in images(repo, "--mapping", "--strict")}


def chart_values(repo, chart):
    return repo.objects().one("Application", f"c-{chart}")["spec"]["source"]["helm"]["valuesObject"]


def upstream(path):
    return yaml.safe_load(mirror_file(path).read_text())


@pytest.mark.parametrize("engine", ENGINES)
def test_mixed_prod_names_no_public_host(repo, engine):
    mixed_prod(repo, engine).run("render", "c", "--strict")
    files = repo.files("overlays/c")
    del files["overlays/c/README.md"]
    assert len(files) > 20
    assert [name for name, text in files.items() if PUBLIC.search(text.decode())] == []
    assert not PUBLIC.search(repo.run("show", "c").stdout)


def test_every_image_that_kustomize_builds_is_listed(repo):
    built = mixed_prod(repo).kustomized()
    assert not PUBLIC.search(str(built))
    listed = {re.sub(r"-ubuntu24\.04(-amd64)?$", "", image) for image in on_mirror(repo)}
    named = set(named_images(built))
    assert len(named) > 12
    assert named <= listed


def test_network_chart_values_cover_upstreams_images(repo):
    ours = chart_values(mixed_prod(repo), "network-operator")
    subchart = upstream(f"{NETWORK}/charts/sriov-network-operator/values.yaml")
    defaults = merge_patch({"sriov-network-operator": subchart}, upstream(f"{NETWORK}/values.yaml"))
    values = merge_patch(defaults, ours)
    # These two subcharts are off.
    assert not values["nfd"]["enabled"] and not values["maintenanceOperator"]["enabled"]
    del values["node-feature-discovery"], values["maintenance-operator-chart"]
    assert not PUBLIC.search(str(values))
    operator = values["operator"]
    implied = {
        "{repository}/{image}:v26.4.1".format(**operator),
        *named_images(operator["ofedDriver"]),
        *values["sriov-network-operator"]["images"].values(),
    }
    assert len(implied) == 14
    assert implied <= on_mirror(repo)


@pytest.mark.parametrize(
    ("key", "file"),
    [
        ("gpu", "NVIDIA/gpu-operator/v26.7.0/deployments/gpu-operator/values.yaml"),
        ("network", f"{NETWORK}/values.yaml"),
    ],
)
def test_catalogue_has_the_charts_own_defaults(key, file):
    chart, values = stacks()["26.7"].charts[key], upstream(file)
    if key == "network":
        subchart = upstream(f"{NETWORK}/charts/sriov-network-operator/values.yaml")
        values = merge_patch({"sriov-network-operator": subchart}, values)
    for image in chart.images:
        if (key, image.switch) == ("gpu", "nfd.enabled"):
            continue  # The default is in NFD's own chart.
        version, theirs = chart.version.removeprefix("v"), dig(values, *image.at.split("."))
        if image.fields:
            *names, tag = (theirs.get(field) for field in image.fields)
            theirs = f"{'/'.join(names)}:{tag or f'v{version}'}"
        assert image.image.format(version=version) in (theirs, f"{theirs}:latest")
        assert image.switch is None or dig(values, *image.switch.split(".")) is image.on


def test_gpu_and_nfd_charts_pull_from_the_mirror(repo):
    gpu, nfd = (chart_values(mixed_prod(repo), f"{key}-operator") for key in ("gpu", "nfd"))
    assert gpu["operator"]["repository"] == gpu["validator"]["repository"] == f"{REGISTRY}/nvidia"
    assert gpu["driver"] == {"manager": {"repository": f"{REGISTRY}/nvidia/cloud-native"}}
    assert nfd["image"] == {"repository": f"{REGISTRY}/nfd/node-feature-discovery"}


def test_users_chart_values_and_patches_of_them_move_too(repo):
    values = {"image": {"repository": "quay.io/me/nfd", "tag": "7"}}
    patched = {"spec": {"source": {"helm": {"valuesObject": {"nfd": {"enabled": True}}}}}}
    layers = {"operators": {"nfd": {"values": values}}}, patch("Application", patched, "c-gpu-op*")
    second_nfd = "ignore: {helm-value-breaks-stack: its image must move all the same}"
    repo.cluster(KUBERNETES, KUBE_AIRGAP, ENGINES["argocd"], second_nfd, *layers)
    assert chart_values(repo, "nfd-op")["image"] == {"repository": f"{REGISTRY}/me/nfd", "tag": "7"}
    subchart = chart_values(repo, "gpu-op")["node-feature-discovery"]
    assert subchart["image"]["repository"] == f"{REGISTRY}/nfd/node-feature-discovery"
    assert "quay.io/me/nfd:7" in images(repo)


@pytest.mark.parametrize("engine", ENGINES)
def test_mpi_operator_keeps_upstreams_name_and_its_tag(repo, engine):
    workload = {"workloads": {"w": {"type": "mpi"}}}
    repo.cluster(OPENSHIFT, AIRGAP, MPI_INSIDE, ENGINES[engine], workload).run("render")
    name = "mpioperator/mpi-operator"
    documents = [
        document
        for path, text in repo.files("overlays/c").items()
        if path.endswith(".yaml")
        for document in yaml.safe_load_all(text)
    ]
    (override,) = [fields["images"] for fields in maps(documents) if "images" in fields]
    as_map = {"name": name, "newName": f"{REGISTRY}/{name}", "newTag": "0.8.0"}
    assert override == [f"{name}={REGISTRY}/{name}:0.8.0" if engine == "argocd" else as_map]


@pytest.mark.parametrize(
    ("written", "public", "moved"),
    [
        ("busybox", "docker.io/library/busybox:latest", f"{REGISTRY}/library/busybox"),
        ("me/app:1", "docker.io/me/app:1", f"{REGISTRY}/me/app:1"),
        ("docker.io/redis:7", "docker.io/library/redis:7", f"{REGISTRY}/library/redis:7"),
        ("other.example.com:443/a/b:1", None, f"{REGISTRY}/a/b:1"),
        (f"quay.io/a/b@{DIGEST}", None, f"{REGISTRY}/a/b@{DIGEST}"),
        (f"quay.io/a/b:1@{DIGEST}", None, f"{REGISTRY}/a/b:1@{DIGEST}"),
        ("mirror.example.com:5000/elsewhere/b:1", None, None),
        ("image-registry.openshift-image-registry.svc:5000/a/b:1", None, None),
    ],
)
def test_image_names(repo, written, public, moved):
    repo.cluster(OPENSHIFT, AIRGAP, job(written))
    assert list(named_images(repo.objects().of("Job"))) == [moved or written]
    assert images(repo) == [public or written]


def test_patched_in_and_carried_images_move(repo):
    pod = {"spec": {"template": {"spec": {"initContainers": [{"name": "i", "image": "alpine:3"}]}}}}
    repo.write(
        "clusters/_own.yaml",
        """
        apiVersion: batch/v1
        kind: CronJob
        metadata: {name: tidy, namespace: default}
        spec:
          schedule: "@daily"
          jobTemplate: {spec: {template: {spec: {
            restartPolicy: Never,
            containers: [{name: c, image: "quay.io/a/tidy:2"}],
            volumes: [{name: v, image: {reference: "quay.io/a/data:3"}}]}}}}
        ---
        apiVersion: example.com/v1
        kind: Thing
        metadata: {name: thing, namespace: default}
        spec:
          server: {image: "ghcr.io/a/server:4"}
          model: {image: {repository: nvcr.io/nim/llm, tag: "5"}}
          disk: {image: ubuntu}
        """,
    )
    own = {"manifests": {"own": {"file": "_own.yaml"}}}
    repo.cluster(OPENSHIFT, AIRGAP, job("a/b:1"), patch("Job", pod), own)
    assert images(repo) == [
        "docker.io/a/b:1",
        "docker.io/library/alpine:3",
        "ghcr.io/a/server:4",
        "nvcr.io/nim/llm:5",
        "quay.io/a/data:3",
        "quay.io/a/tidy:2",
    ]
    objects = repo.objects()
    assert str(objects).count(REGISTRY) == 6
    assert objects.one("Thing")["spec"]["disk"] == {"image": "ubuntu"}


def test_a_new_registry_reruns_a_job_whose_template_cannot_change(repo):
    before = repo.cluster(OPENSHIFT, AIRGAP, job("a/b:1")).objects().names("Job")
    other = {"airgap": {"registry": "other.example.com"}}
    assert repo.cluster(OPENSHIFT, other, job("a/b:1")).objects().names("Job") != before


def test_an_air_gap_leaves_bases_and_other_clusters_alone(repo):
    repo.cluster(KUBERNETES, FABRIC, name="open").run("render")
    before = repo.files()
    del before["overlays/.gpufleet-inputs"]
    repo.cluster(KUBERNETES, FABRIC, KUBE_AIRGAP, name="closed").run("render")
    assert before.items() <= repo.files().items()


def test_a_policys_shared_repository_and_whole_references_move(repo):
    merge = {
        "spec": {
            "global": {"repository": "nvcr.io/nvidia/mellanox", "version": "v1"},
            "nicFeatureDiscovery": {"image": "nic-feature-discovery"},
        }
    }
    toolkit = {"spec": {"toolkit": {"image": f"nvcr.io/nvidia/k8s/toolkit@{DIGEST}"}}}
    second = {"patches": {"y": {"target": {"kind": "ClusterPolicy"}, "merge": toolkit}}}
    repo.cluster(OPENSHIFT, FABRIC, AIRGAP, patch("NicClusterPolicy", merge), second)
    assert not PUBLIC.search(repo.run("show", "c").stdout)
    assert {
        "nvcr.io/nvidia/mellanox/nic-feature-discovery:v1",
        f"nvcr.io/nvidia/k8s/toolkit@{DIGEST}",
    } < set(images(repo))


def test_readme_lists_charts_git_sources_and_the_model(repo):
    mixed_prod(repo).run("render", "c")
    readme = (repo.root / "overlays/c/README.md").read_text()
    for row in (
        "| Chart gpu-operator | `v26.7.0` | `https://helm.ngc.nvidia.com/nvidia` | `oci://mirror.",
        "| Chart node-feature-discovery | `0.19.0` | `oci://registry.k8s.io/nfd/charts` |",
        "| Chart network-operator | `26.4.1` |",
        "| `v0.8.0` | `https://github.com/kubeflow/mpi-operator.git` | `https://git.example.com/",
        "| `https://files.example.com/sd.bin` |",
    ):
        assert row in readme


@pytest.mark.parametrize(
    ("layers", "where"),
    [
        ([KUBERNETES, KUBE_AIRGAP, FABRIC], ["`gpu-operator`, `nvidia-network-operator`"]),
        ([OPENSHIFT, AIRGAP, FABRIC], ["`nvidia-network-operator`"]),
        ([OPENSHIFT, AIRGAP], []),
    ],
)
def test_readme_says_where_the_package_map_must_be(repo, layers, where):
    readme = repo.cluster(*layers).compiled().outcome.built.files["README.md"]
    assert re.findall(r"ConfigMap `packages`.* in (.*)\.", readme) == where
