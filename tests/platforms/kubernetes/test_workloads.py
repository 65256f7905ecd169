import functools
import hashlib
import http.server
import os
import re
import subprocess
import threading

import pytest

from tests.support.programs import program
from tests.support.repo import KUBERNETES, OPENSHIFT

FABRIC = """
fabrics: {ib: {link: infiniband, subnets: 10.0.0.0/24}}
pools: {p: {fabrics: {ib: {interfaces: ib0}}, tolerate: ["a=b:NoSchedule", "c:NoExecute"]}}
"""
TOLERATIONS = [
    {"key": "a", "operator": "Equal", "value": "b", "effect": "NoSchedule"},
    {"key": "c", "operator": "Exists", "effect": "NoExecute"},
]


def build(repo, *layers, **workload):
    return repo.cluster(*layers, {"workloads": {"w": workload}}).objects()


def pod(obj):
    return obj["spec"]["template"]["spec"]


def roles(objects):
    specs = objects.one("MPIJob")["spec"]["mpiReplicaSpecs"]
    return specs["Launcher"]["template"]["spec"], specs["Worker"]["template"]["spec"]


def rank_env(objects):
    """What a rank sees: only the launcher's variables that `-x` names."""
    launcher = roles(objects)[0]["containers"][0]
    named = {
        name
        for flag, name in zip(launcher["args"], launcher["args"][1:], strict=False)
        if flag == "-x"
    }
    assert {"PATH", "LD_LIBRARY_PATH"} <= named
    return {v["name"]: v.get("value") for v in launcher["env"] if v["name"] in named}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"fabric": "ib"}, ("IB", None, None)),
        ({"fabric": "ib", "gpuDirect": False}, ("IB", "LOC", None)),
        ({}, ("Socket", None, "1")),
    ],
    ids=["gpudirect", "rdma", "tcp"],
)
def test_one_key_chooses_the_transport(repo, keys, expected):
    env = rank_env(build(repo, KUBERNETES, FABRIC, type="mpi", workers=2, **keys))
    assert tuple(map(env.get, ("NCCL_NET", "NCCL_NET_GDR_LEVEL", "NCCL_IB_DISABLE"))) == expected
    assert (env["UCX_TLS"], env["UCX_NET_DEVICES"], env["NCCL_SOCKET_IFNAME"]) == (
        "tcp",
        "eth0",
        "eth0",
    )
    assert not {"NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "NCCL_CROSS_NIC"} & set(env)


def test_mpi_pods_have_what_they_need_and_no_more(repo):
    objects = build(repo, OPENSHIFT, FABRIC, type="mpi", workers=2, fabric="ib", pullSecrets=["s"])
    job, (launcher, worker) = objects.one("MPIJob")["spec"], roles(objects)
    assert job["launcherCreationPolicy"] == "WaitForWorkersReady"
    assert job["runPolicy"] == {"cleanPodPolicy": "Running", "backoffLimit": 3}
    for each in (launcher, worker):
        assert (each["tolerations"], each["imagePullSecrets"]) == (TOLERATIONS, [{"name": "s"}])
        assert (
            each["serviceAccountName"],
            each["containers"][0]["securityContext"]["runAsUser"],
        ) == ("w", 0)
        assert "runtimeClassName" not in each
    assert "nodeSelector" not in launcher and "'values': ['p']" in str(launcher["affinity"])
    assert "resources" not in launcher["containers"][0] and "command" not in worker["containers"][0]
    assert worker["containers"][0]["securityContext"] == {
        "runAsUser": 0,
        "capabilities": {"add": ["IPC_LOCK", "SYS_CHROOT", "AUDIT_WRITE"]},
    }
    env = {v["name"]: v["value"] for v in launcher["containers"][0]["env"]}
    assert (env["OMPI_MCA_coll_hcoll_enable"], env["OMPI_MCA_btl_tcp_if_include"]) == ("0", "eth0")
    assert objects.one("RoleBinding")["roleRef"]["name"] == "system:openshift:scc:privileged"
    assert (
        objects.one("Namespace", "w")["metadata"]["labels"]["pod-security.kubernetes.io/enforce"]
        == "privileged"
    )


def test_a_users_own_mpi_program(repo):
    env = {"UCX_TLS": "rc", "TOKEN": {"secret": "s", "key": "k"}}
    keys = {
        "image": "app:1",
        "command": ["train"],
        "args": ["a b; $c"],
        "mpirunArgs": ["-mca", "x", "y"],
        "env": env,
    }
    objects = build(repo, KUBERNETES, type="mpi", workers=2, gpus=3, **keys)
    launcher = roles(objects)[0]["containers"][0]
    assert launcher["args"][1:3] == ["-np", "6"] and launcher["args"][-5:] == [
        "-mca",
        "x",
        "y",
        "train",
        "a b; $c",
    ]
    assert rank_env(objects)["UCX_TLS"] == "rc" and "TOKEN" in rank_env(objects)
    assert {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}} in launcher[
        "env"
    ]
    assert "NCCL_NET_PLUGIN" not in rank_env(objects)


@pytest.mark.parametrize(("type", "kind"), [("job", "Job"), ("mpi", "MPIJob")])
def test_only_an_edit_to_a_job_reruns_it(repo, type, kind):
    def name(*layers, **keys):
        (found,) = build(
            repo, OPENSHIFT, *layers, **{"type": type, "image": "a:1", "command": ["x"], **keys}
        ).names(kind)
        return found

    first = name()
    assert re.fullmatch(r"w-[0-9a-f]{8}", first)
    patch = {
        "patches": {
            "x": {
                "target": {"kind": kind, "name": first},
                "merge": {"metadata": {"labels": {"a": "b"}}},
            }
        }
    }
    assert len({first, name(image="a:2"), name(run="again"), name(patch)}) == 4
    flux = "gitops: {engine: flux, source: s}"
    assert name({"stack": "26.3"}) == name("pools: {p: {nodes: 'n[1-9]'}}") == name(flux) == first
    assert "ttlSeconds" not in repo.run("show", "c").stdout


def test_a_deployment_with_everything(repo):
    volumes = {
        "data": {"mountPath": "/data", "claim": "theirs"},
        "cache": {
            "mountPath": "/cache",
            "size": "5Gi",
            "storageClass": "fast",
            "accessMode": "ReadWriteMany",
        },
    }
    keys = {
        "image": "a",
        "gpus": 2,
        "cpus": "500m",
        "memory": "2Gi",
        "shm": "1Gi",
        "port": 80,
        "volumes": volumes,
    }
    objects = build(
        repo,
        KUBERNETES,
        type="deployment",
        expose={"host": "a.example.com"},
        labels={"q": "x"},
        annotations={"n": "1"},
        **keys,
    )
    deployment = objects.one("Deployment")
    assert pod(deployment)["containers"][0]["resources"] == {
        "limits": {"nvidia.com/gpu": 2, "memory": "2Gi"},
        "requests": {"cpu": "500m", "memory": "2Gi"},
    }
    assert pod(deployment)["volumes"] == [
        {"name": "dev-shm", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}},
        {"name": "data", "persistentVolumeClaim": {"claimName": "theirs"}},
        {"name": "cache", "persistentVolumeClaim": {"claimName": "w-cache"}},
    ]
    assert objects.one("PersistentVolumeClaim", "w-cache")["spec"] == {
        "accessModes": ["ReadWriteMany"],
        "storageClassName": "fast",
        "resources": {"requests": {"storage": "5Gi"}},
    }
    for metadata in (deployment["metadata"], deployment["spec"]["template"]["metadata"]):
        assert (metadata["labels"]["q"], metadata["annotations"]) == ("x", {"n": "1"})
    assert "q" not in deployment["spec"]["selector"]["matchLabels"]
    assert deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0
    (rule,) = objects.one("Ingress")["spec"]["rules"]
    assert (rule["host"], rule["http"]["paths"][0]["backend"]["service"]["name"]) == (
        "a.example.com",
        "w",
    )


def test_pod_is_merged_by_name(repo):
    extra = {
        "priorityClassName": "high",
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "containers": [
            {"name": "main", "env": [{"name": "B", "value": "3"}], "args": None},
            {"name": "log", "image": "b"},
        ],
    }
    keys = {"type": "job", "image": "a", "args": ["x"], "env": {"A": "1", "B": "2"}}
    repo.write("clusters/_base.yaml", {"workloads": {"w": {"pod": extra}}})
    spec = pod(build(repo, KUBERNETES, FABRIC, {"extends": "_base.yaml"}, **keys).one("Job"))
    main, sidecar = spec["containers"]
    assert main["env"] == [{"name": "A", "value": "1"}, {"name": "B", "value": "3"}]
    assert ("args" in main, main["image"], sidecar["name"]) == (False, "a", "log")
    assert (spec["priorityClassName"], spec["tolerations"]) == (
        "high",
        TOLERATIONS + extra["tolerations"],
    )


def test_tenants_and_namespaces(repo):
    layers = """
        tenants: {a: {users: [u@example.com], groups: [g], quota: {gpu: 2}}, b: {privileged: true}}
        workloads:
          x: {type: job, image: a, tenant: a}
          y: {type: job, image: a, namespace: theirs}
    """
    objects = build(repo, KUBERNETES, layers, type="job", image="a")
    levels = {
        n["metadata"]["name"]: n["metadata"]["labels"]["pod-security.kubernetes.io/enforce"]
        for n in objects.of("Namespace")
    }
    assert [levels.get(name) for name in ("a", "b", "w", "x", "theirs")] == [
        "baseline",
        "privileged",
        "baseline",
        None,
        None,
    ]
    assert [job["metadata"]["namespace"] for job in objects.of("Job")] == ["a", "theirs", "w"]
    rights = objects.one("RoleBinding")
    assert (rights["metadata"]["namespace"], rights["roleRef"]["name"]) == ("a", "edit")
    assert [(s["kind"], s["name"]) for s in rights["subjects"]] == [
        ("User", "u@example.com"),
        ("Group", "g"),
    ]


@pytest.mark.parametrize(
    ("platform", "user"), [(KUBERNETES, 1000), (OPENSHIFT, None)], ids=["k8s", "ocp"]
)
def test_stable_diffusion(repo, platform, user):
    objects = build(
        repo, platform, "pools: {p: {sharing: {mode: mps, replicas: 4}}}", type="stable-diffusion"
    )
    deployment = objects.one("Deployment")
    (server,) = pod(deployment)["containers"]
    flags = dict(zip(server["args"][::2], server["args"][1::2], strict=True))
    assert (flags["--backend"], flags["--lora-model-dir"]) == ("cuda0", "/models/lora")
    assert {"name": "MODEL_FILE", "value": flags["--model"]} in pod(deployment)["initContainers"][
        0
    ]["env"]
    assert server["env"] == [{"name": "CUDA_CACHE_PATH", "value": "/models/cuda-cache"}]
    assert server["readinessProbe"]["httpGet"] == {
        "path": "/v1/models",
        "port": int(flags["--listen-port"]),
    }
    assert pod(deployment)["securityContext"].get("runAsUser") == user
    assert [mount["mountPath"] for mount in server["volumeMounts"]] == ["/models"]
    assert deployment["spec"]["strategy"] == {"type": "Recreate"}
    assert not objects.of("Route") + objects.of("Ingress") + objects.of("RoleBinding")


@pytest.fixture
def model_server(tmp_path):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    (tmp_path / "model.gguf").write_bytes(b"weights")
    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/model.gguf?a=1&b=[2]"
        server.shutdown()


@pytest.mark.parametrize("content", [b"weights", b"other"])
def test_the_download_keeps_only_a_verified_model(repo, tmp_path, model_server, content):
    model = {"url": model_server, "sha256": hashlib.sha256(content).hexdigest()}
    deployment = build(repo, KUBERNETES, type="stable-diffusion", model=model).one("Deployment")
    (download,) = pod(deployment)["initContainers"]
    subprocess.run(
        [program("shellcheck"), "-s", "sh", "-"], input=download["command"][2].encode(), check=True
    )
    env = {variable["name"]: variable["value"] for variable in download["env"]}
    file = tmp_path / env["MODEL_FILE"].lstrip("/")
    env |= {"MODEL_FILE": str(file), "PATH": os.environ["PATH"]}
    done = subprocess.run(download["command"], env=env, capture_output=True, text=True)
    if content == b"weights":
        assert (done.returncode, file.read_bytes()) == (0, content), done.stderr
        (tmp_path / "model.gguf").unlink()
        assert subprocess.run(download["command"], env=env).returncode == 0
    else:
        assert done.returncode == 1 and "does not match" in done.stderr
        assert os.listdir(file.parent) == ["model.gguf.lock"]
