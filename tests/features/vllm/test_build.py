"""The objects of a server, and what `capacity`, `plan`, `report` and `explain` say of it."""

import json

import pytest

from gpufleet.kube.containers import option_in
from gpufleet.platforms.kubernetes.rules.admission import beyond_restricted
from tests.rules.tables import ARGOCD, MONITORED, MPS, SLICED, app, load, pool, vllm, volume
from tests.support.repo import KUBERNETES, OPENSHIFT, spec

SMALL = load("model: Qwen/Qwen3-0.6B")
KEY = load("apiKey: {secret: s, key: k}")
SCALED = spec(MONITORED, load("replicas: 2, autoscale: {max: 4, prometheus: 'http://p:9090'}"))


def built(repo, *layers, platform=KUBERNETES):
    assert repo.cluster(platform, vllm(), *layers).findings() == []
    return repo.objects()


def pod(objects):
    return objects.one("Deployment")["spec"]["template"]["spec"]


def flag(objects, name):
    found = option_in(pod(objects)["containers"][0]["args"], name)
    return found and found[1]


@pytest.mark.parametrize("platform", [KUBERNETES, OPENSHIFT], ids=["k8s", "ocp"])
def test_four_lines_give_a_server_that_starts_and_rolls(repo, platform):
    objects = built(repo, platform=platform)
    deployment, (main,) = objects.one("Deployment")["spec"], pod(objects)["containers"]
    env = {each["name"]: each["value"] for each in main["env"]}
    assert list(beyond_restricted(deployment["template"])) == []
    assert ("runAsUser" in pod(objects)["securityContext"]) == (platform == KUBERNETES)
    assert pod(objects)["enableServiceLinks"] is False
    assert {env["HOME"], "/dev/shm"} == {mount["mountPath"] for mount in main["volumeMounts"]}
    startup = main["startupProbe"]["periodSeconds"] * main["startupProbe"]["failureThreshold"]
    assert (
        1800
        < startup
        == int(env["VLLM_ENGINE_READY_TIMEOUT_S"])
        < deployment["progressDeadlineSeconds"]
    )
    assert (
        0 < int(flag(objects, "--shutdown-timeout")) < pod(objects)["terminationGracePeriodSeconds"]
    )
    assert deployment["strategy"]["rollingUpdate"] == {"maxSurge": 0, "maxUnavailable": 1}
    assert (flag(objects, "--max-model-len"), flag(objects, "--gpu-memory-utilization")) == (
        "auto",
        None,
    )


@pytest.mark.parametrize(
    ("keys", "split"),
    [
        ("gpus: 4", ("4", None)),
        ("gpus: 3", (None, "3")),
        ("gpus: 4, model: microsoft/phi-4", ("2", "2")),
    ],
)
def test_the_split_is_one_that_the_model_allows(repo, keys, split):
    objects = built(repo, load(keys))
    assert (
        flag(objects, "--tensor-parallel-size"),
        flag(objects, "--pipeline-parallel-size"),
    ) == split


@pytest.mark.parametrize("sharing", [SLICED, MPS], ids=["time-slicing", "mps"])
def test_all_shares_of_a_card_fit_it_together(repo, sharing):
    objects = built(repo, SMALL, sharing)
    share = float(flag(objects, "--gpu-memory-utilization")) * 44.4
    assert 44 < 4 * (share + 0.5) <= 44.4
    assert 0.5 * share < int(flag(objects, "--kv-cache-memory-bytes")) / 2**30 < share - 1.1
    assert ("dev-shm" in str(pod(objects)["volumes"])) == (sharing == SLICED)


def test_a_mig_instance_is_taken_whole(repo):
    objects = built(repo, SMALL, pool("gpu: a30, mig: [{profiles: {2g.12gb: 2}}]"))
    assert flag(objects, "--gpu-memory-utilization") is None
    assert pod(objects)["containers"][0]["resources"]["limits"] == {"nvidia.com/mig-2g.12gb": 1}


def test_in_an_air_gap_a_folder_is_served_under_the_models_name(repo):
    airgap, folder = "airgap: {registry: mirror.example.com}", load("model: /data/Qwen3-8B")
    objects = built(repo, airgap, folder, volume(""), platform=OPENSHIFT)
    assert flag(objects, "--served-model-name") == "Qwen/Qwen3-8B"
    assert {"name": "HF_HUB_OFFLINE", "value": "1"} in pod(objects)["containers"][0]["env"]
    assert "vllm/vllm-openai:v0.35.0" in repo.run("images", "c").stdout


@pytest.mark.parametrize(
    ("platform", "expose", "kind", "holds"),
    [
        (KUBERNETES, "tls: cert, className: edge", "Ingress", "'secretName': 'cert'"),
        (KUBERNETES, "gateway: edge/public", "HTTPRoute", "'namespace': 'edge', 'name': 'public'"),
        (OPENSHIFT, "", "Route", "'termination': 'edge'"),
        (OPENSHIFT, "tls: cert", "Ingress", "'secretName': 'cert'"),
    ],
    ids=["ingress", "gateway", "route", "route-with-certificate"],
)
def test_every_service_can_be_exposed(repo, control_plane, platform, expose, kind, holds):
    def exposed(name):
        return load(f"namespace: default, expose: {{host: {name}.example.com, {expose}}}", name)

    others = [app("port: 80", "a"), load("type: stable-diffusion", "s")]
    routes = built(repo, KEY, *others, *map(exposed, "was"), platform=platform).of(kind)
    assert [("'/v1'" in str(each), holds in str(each)) for each in routes] == [
        (True, True),
        (False, True),
        (False, True),
    ]
    control_plane.apply(routes, "--dry-run=server")


def test_a_deployment_gets_its_probe(repo):
    repo.cluster(KUBERNETES, app("port: 80, probe: {path: /ready, startup: 30m}"))
    (main,) = pod(repo.objects())["containers"]
    assert main["readinessProbe"]["httpGet"] == {"path": "/ready", "port": "http"}
    assert main["startupProbe"]["failureThreshold"] * main["startupProbe"]["periodSeconds"] == 1800


def test_keda_owns_the_replicas_and_its_series_are_scraped(repo):
    objects = built(repo, SCALED)
    scaler, monitor = objects.one("ScaledObject")["spec"], objects.one("ServiceMonitor")
    assert "replicas" not in objects.one("Deployment")["spec"]
    assert (scaler["minReplicaCount"], scaler["maxReplicaCount"]) == (2, 4)
    assert scaler["triggers"][0]["metadata"]["ignoreNullValues"] == "false"
    service = objects.one("Service")
    assert (
        monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    )
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert monitor["metadata"]["labels"] == {"release": "kps"}
    assert "KEDA" in repo.compiled().outcome.built.files["README.md"]


def test_on_openshift_keda_logs_in_to_thanos(repo):
    objects = built(repo, load("autoscale: {max: 2}"), platform=OPENSHIFT)
    (trigger,) = objects.one("ScaledObject")["spec"]["triggers"]
    assert trigger["metadata"]["serverAddress"].endswith(":9092")
    assert objects.names("TriggerAuthentication") == [trigger["authenticationRef"]["name"]]
    assert "enableUserWorkload" in repo.compiled().outcome.built.files["README.md"]


@pytest.mark.parametrize(
    ("edit", "impacts"),
    [
        ("autoscale: {max: 6}", []),
        ("autoscale: {max: 3}", ["restart"]),
        ("context: 4096", ["restart"]),
    ],
)
def test_a_plan_says_when_replicas_stop(edited, edit, impacts):
    assert list(edited([KUBERNETES, ARGOCD, vllm(), SCALED], load(edit)).reach()) == impacts


def test_capacity_and_the_report_show_the_cache(repo):
    repo.cluster(KUBERNETES, vllm("context: 8192"), vllm("model: some/other", "x"))
    found = json.loads(repo.run("capacity", "--format", "json").stdout)["clusters"]["c"][
        "workloads"
    ]
    # (44.4 - 1.5 - 15.26 - 1.6) GiB, at 144 KiB for each token.
    assert found["w"]["kvCacheTokens"] == pytest.approx(189_600, rel=0.005)
    assert found["x"]["kvCacheTokens"] is None
    repo.run("report", "--output", repo.root / "r.html")
    for shown in (repo.run("capacity").stdout, (repo.root / "r.html").read_text()):
        assert "23.2 requests of 8,192" in shown


def test_what_explain_promises_passes_check(repo):
    lines = repo.run("explain", "Qwen/Qwen3-32B").stdout.splitlines()
    (row,) = [line.split() for line in lines if line.startswith("  l40s ")]
    assert row[1] == "-" and any("7g.80gb: " in line for line in lines)
    built(
        repo,
        pool("gpu: l40s"),
        load(f"model: Qwen/Qwen3-32B, gpus: 2, context: {row[2].replace(',', '')}"),
    )
