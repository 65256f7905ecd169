"""Runs the real program of an operator's pod, with its arguments, variables and account.

So an operator starts only once its install is synced, and has only the rights that it gives.
"""

import base64
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.lab.programs import lab_program, module_folder
from tests.lab.rig.api import name_of, path
from tests.support.control_plane import free_ports

GPU_OPERATOR = "github.com/NVIDIA/gpu-operator"
SRIOV_OPERATOR = "github.com/k8snetworkplumbingwg/sriov-network-operator"


class Program(NamedTuple):
    name: str
    # The last of a repeated flag counts. All share one network, so each needs its own ports.
    flags: tuple[str, ...] = ()
    # The module whose files it reads from its working folder.
    home: str | None = None
    # Fits the files that its pod mounts to this machine.
    prepare: Callable | None = None


def _prepare_kueue(api, pod, root):
    """Without kube-proxy, its webhooks must listen at their Service's own address."""
    service = api.get("v1/services", "kueue-webhook-service", pod["metadata"]["namespace"])
    config = yaml.safe_load((root / "controller_manager_config.yaml").read_text())
    certificates = str(root / "tmp/k8s-webhook-server/serving-certs")
    config |= {
        "webhook": {"host": service["spec"]["clusterIP"], "port": 443, "certDir": certificates},
        "health": {"healthProbeBindAddress": "0"},
        "metrics": {"bindAddress": "0"},
        "leaderElection": {"leaderElect": False},
        "featureGates": {"VisibilityOnDemand": False},
    }
    (root / "config.yaml").write_text(yaml.safe_dump(config))


_NO_PROBES = "--health-probe-bind-address=0"
# By the end of the name of the pod's Deployment or DaemonSet.
PROGRAMS = {
    "gpu-operator": Program(
        "gpu-operator", ("--leader-elect=false", _NO_PROBES, "--metrics-bind-address=:{port}")
    ),
    "node-feature-discovery-master": Program(
        "nfd-master",
        (
            "-port={port}",
            "-kubeconfig={root}/kubeconfig",
            "-config={root}/etc/kubernetes/node-feature-discovery/nfd-master.conf",
        ),
    ),
    "mpi-operator": Program("mpi-operator"),
    "kueue-controller-manager": Program(
        "kueue", ("--config={root}/config.yaml",), prepare=_prepare_kueue
    ),
    "sriov-network-operator": Program(
        "sriov-operator", (_NO_PROBES, "--metrics-bind-address=:{port}"), SRIOV_OPERATOR
    ),
    "operator-webhook": Program(
        "sriov-webhook",
        (
            "--port=443",
            "--tls-cert-file={root}/etc/tls/tls.crt",
            "--tls-private-key-file={root}/etc/tls/tls.key",
        ),
    ),
}


def lay_out_gpu_operator():
    """As in its image. The mount exists only in the lab's namespace."""
    home, source = Path("/opt/gpu-operator"), module_folder(GPU_OPERATOR)
    if (home / "manifests").is_symlink():
        return
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/opt"], check=True)
    subprocess.run(["cp", "-r", "--no-preserve=mode", source / "assets", home], check=True)
    (home / "manifests").symlink_to(source / "manifests")


class Containers:
    def __init__(self, api):
        self.api, self.plane = api, api.plane
        # The pod that each program runs for, and the port that it was given.
        self.pods, self.ports = {}, {}
        # A pod that fills a Secret of its own, and waits to see that in its volume.
        self._unfilled = None

    def tick(self):
        if self._unfilled:
            self._mount(*self._unfilled)
            if any(self._unfilled[2].rglob("tls.crt")):
                self._unfilled = None

    def start(self, pod, family):
        program = next((each for key, each in PROGRAMS.items() if family.endswith(key)), None)
        if program is None:
            return
        container = pod["spec"]["containers"][0]
        if program.name in self.pods:
            # A surge pod takes over, as it would through the leader's lease.
            self.plane.servers.stop(program.name)
        root = self.plane.folder / "pods" / name_of(pod)
        root.mkdir(parents=True, exist_ok=True)
        self._mount(pod, container, root)
        if program.prepare:
            program.prepare(self.api, pod, root)
            self._unfilled = pod, container, root
        env = {each["name"]: self._value(pod, each) for each in container.get("env", ())}
        env["KUBECONFIG"] = self.plane.write_kubeconfig(root / "kubeconfig", self._token(pod))
        self.pods[program.name], (self.ports[program.name],) = name_of(pod), free_ports(1)
        flags = [flag.format(root=root, port=self.ports[program.name]) for flag in program.flags]
        self.plane.servers.start(
            program.name,
            *container.get("args", ()),
            *flags,
            path=lab_program(program.name),
            env=env,
            cwd=program.home and module_folder(program.home),
        )

    def stop(self, pod):
        for program in [name for name, owner in self.pods.items() if owner == name_of(pod)]:
            del self.pods[program]
            self.plane.servers.stop(program)

    def _token(self, pod):
        account = pod["spec"]["serviceAccountName"]
        address = path("v1/serviceaccounts", pod["metadata"]["namespace"], account)
        return self.api.call("POST", f"{address}/token", {"spec": {}})["status"]["token"]

    def _secret(self, pod, name):
        data = self.api.get("v1/secrets", name, pod["metadata"]["namespace"]).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def _value(self, pod, variable):
        source = variable.get("valueFrom", {})
        if field := source.get("fieldRef"):
            section, key = field["fieldPath"].split(".")
            return pod[section].get(key, "")
        if secret := source.get("secretKeyRef"):
            return self._secret(pod, secret["name"])[secret["key"]]
        return variable.get("value", "")

    def _mount(self, pod, container, root):
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        for mount in container["volumeMounts"]:
            volume, files = volumes[mount["name"]], {}
            if secret := volume.get("secret"):
                files = self._secret(pod, secret["secretName"])
            elif source := volume.get("configMap"):
                namespace = pod["metadata"]["namespace"]
                files = self.api.get("v1/configmaps", source["name"], namespace)["data"]
            folder = root / mount["mountPath"].lstrip("/")
            folder = folder.parent if "subPath" in mount else folder
            folder.mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (folder / name).write_text(text)
