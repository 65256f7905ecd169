"""A real Kubernetes control plane on loopback, with upstream's CRDs and no kubelet.

`control_plane` is shared by the tests of one pytest process: keep to names of your own.
`fresh_control_plane` belongs to one module. `running_control_plane()` starts one anywhere.
"""

import json
import secrets
import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager

import pytest

from gpufleet.catalog.upstream import crd_files
from tests.support.programs import mirror_file, program

NODE_RESOURCES = {"cpu": "256", "memory": "2Ti", "ephemeral-storage": "10Ti", "pods": "250"}


def wait_until(condition, what="the condition", timeout=60):
    """Calls `condition` until it gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.1)
    return result


def as_stream(objects):
    # Not a List, which kubectl would validate itself instead of asking the server.
    return "\n".join(map(json.dumps, objects))


class ControlPlane:
    wait_until = staticmethod(wait_until)

    def __init__(self, folder, servers):
        self.folder, self.servers = folder, servers
        self.url = f"https://127.0.0.1:{free_ports(1)[0]}"
        self.certificate = folder / "certs" / "apiserver.crt"
        self.token = secrets.token_hex(16)
        self.kubeconfig = self.write_kubeconfig(folder / "kubeconfig", self.token)

    def write_kubeconfig(self, path, token):
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        path.write_text(json.dumps(config))
        return path

    def kubectl(self, *arguments, stdin=None, check=True):
        """Runs kubectl as an administrator, and returns the CompletedProcess."""
        own = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'kubectl'}"]
        done = subprocess.run(
            [program("kubectl"), *own, *arguments],
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert not check or done.returncode == 0, f"kubectl {arguments}:\n{done.stderr}"
        return done

    def apply(self, objects, *arguments, check=True):
        """Server-side apply with strict validation, in order, of dicts or of YAML text."""
        strict = ["--server-side", "--force-conflicts", "--validate=strict", "--filename=-"]
        text = objects if isinstance(objects, str) else as_stream(objects)
        return self.kubectl("apply", *strict, *arguments, stdin=text, check=check)

    def get(self, *arguments):
        """`kubectl get`: one object if one is named, else a list of objects."""
        found = json.loads(self.kubectl("get", *arguments, "--output=json").stdout)
        return found["items"] if found["kind"] == "List" else found

    def create_nodes(self, nodes):
        """Creates objects made by `node()`. Unlike apply, create keeps their status."""
        self.kubectl("create", "--filename=-", stdin=as_stream(nodes))

    def wait_for_namespace(self, name):
        """Waits for the default ServiceAccount, without which no pod is admitted."""
        query = ["get", "serviceaccount/default", f"--namespace={name}", "--ignore-not-found"]
        wait_until(lambda: self.kubectl(*query).stdout, f"the ServiceAccount of {name}")


def node(name, labels=None, taints=(), allocatable=None):
    """A Ready Node. `allocatable` adds to, or replaces, ample CPU, memory and pods."""
    resources = NODE_RESOURCES | {key: str(value) for key, value in (allocatable or {}).items()}
    standard = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": standard | (labels or {})},
        "spec": {"taints": list(taints)},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


class Servers:
    """Processes that end when this is closed, or when pytest dies in any way."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = {}
        # The shell leads a new process group, and kills that group when its input closes.
        self.guard = subprocess.Popen(
            ["sh", "-c", "read -r _; kill -s KILL -- -$$"], stdin=subprocess.PIPE, process_group=0
        )

    def start(self, name, *arguments, path=None, env=None, cwd=None):
        """Runs the program `name`, or the one at `path` under that name."""
        with open(self.folder / f"{name}.log", "ab") as log:
            self.processes[name] = subprocess.Popen(
                [path or program(name), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=cwd or self.folder,
                # etcd takes settings from ETCD_*, and all of them follow HTTPS_PROXY.
                env=env or {},
                process_group=self.guard.pid,
            )

    def stop(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def assert_running(self):
        for name, process in list(self.processes.items()):
            if process.poll() is not None:
                log = (self.folder / f"{name}.log").read_text(errors="replace")
                raise AssertionError(f"{name} stopped:\n{log[-3000:]}")

    def close(self):
        self.guard.stdin.close()
        for process in [self.guard, *self.processes.values()]:
            process.wait()


def free_ports(number):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(number)]
        return [listener.getsockname()[1] for listener in held]


def is_ready(server, certificate, token):
    request = urllib.request.Request(
        f"{server}/readyz", headers={"Authorization": f"Bearer {token}"}
    )
    try:
        https = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), https)
        opener.open(request, timeout=5).close()
    except urllib.error.HTTPError as error:
        error.close()
        return False
    except OSError:
        return False
    return True


def start_api_server(plane):
    servers, server = plane.servers, plane.url
    ports = [port for port in free_ports(3) if not server.endswith(f":{port}")]
    etcd, peer = (f"http://127.0.0.1:{port}" for port in ports[:2])
    (servers.folder / "tokens.csv").write_text(f"{plane.token},admin,admin,system:masters\n")
    servers.start(
        "etcd",
        "--data-dir=etcd",
        "--unsafe-no-fsync",
        f"--listen-client-urls={etcd}",
        f"--advertise-client-urls={etcd}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    )
    servers.start(
        "kube-apiserver",
        f"--etcd-servers={etcd}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={server.rpartition(':')[2]}",
        "--cert-dir=certs",
        "--endpoint-reconciler-type=none",
        # The server dials a webhook at its Service's address, which must then be this machine's.
        "--service-cluster-ip-range=127.96.0.0/16",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        # The server makes its own serving key before it reads these, so one key does for both.
        "--service-account-key-file=certs/apiserver.key",
        "--service-account-signing-key-file=certs/apiserver.key",
        f"--service-account-issuer={server}",
        "--allow-privileged",
        # So that it never looks a node's name up.
        "--kubelet-preferred-address-types=InternalIP",
        "--disable-admission-plugins=TaintNodesByCondition",
    )

    def ready():
        servers.assert_running()
        return is_ready(server, plane.certificate, plane.token)

    wait_until(ready, "kube-apiserver", timeout=180)


def install_crds(plane, paths):
    # Without validation: the Route CRD has a null in an enum.
    files = [f"--filename={path}" for path in paths]
    created = plane.kubectl("create", "--validate=false", "--output=name", *files).stdout
    names = {line.partition("/")[2] for line in created.split()}

    def established():
        served = plane.kubectl("api-resources", "--output=name", check=False).stdout
        return names <= set(served.split())

    wait_until(established, "the CRDs", timeout=180)


@contextmanager
def running_control_plane(folder, stack=None, crds=True):
    """A control plane with its data and logs in `folder`. Without CRDs it starts sooner."""
    paths = [mirror_file(file.path) for file in crd_files(stack)] if crds else []
    servers = Servers(folder)
    try:
        plane = ControlPlane(folder, servers)
        start_api_server(plane)
        if paths:
            install_crds(plane, paths)
        client = [
            f"--kubeconfig={plane.kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ]
        servers.start("kube-scheduler", *client)
        # Without the lifecycle controller, nodes that have no kubelet stay Ready.
        servers.start(
            "kube-controller-manager",
            *client,
            "--controllers=*,-node-lifecycle-controller",
            f"--flex-volume-plugin-dir={folder / 'flex'}",
        )
        try:
            plane.wait_for_namespace("default")
        finally:
            servers.assert_running()
        yield plane
    finally:
        servers.close()


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    with running_control_plane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture(scope="module")
def fresh_control_plane(tmp_path_factory):
    with running_control_plane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane
