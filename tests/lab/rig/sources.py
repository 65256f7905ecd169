"""One loopback server for Git, through `git http-backend`, and for the operators' charts."""

import email
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import yaml

from gpufleet.catalog.stacks import stacks
from gpufleet.catalog.upstream import crd_files
from tests.lab.programs import lab_program, module_folder
from tests.lab.rig.containers import GPU_OPERATOR, SRIOV_OPERATOR
from tests.support.history import git
from tests.support.programs import mirror_file, program

STACK = stacks()["26.7"]
# The GPU Operator's chart is also served under this version, so that it can be upgraded.
NEXT_GPU_OPERATOR = "v26.7.1"
_NETWORK_GROUPS = ("mellanox.com/", "nv-ipam.nvidia.com/")


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        return super().do_GET() if self.path.startswith("/charts/") else self.do_POST()

    def do_POST(self):
        path, _, query = self.path.partition("?")
        env = {
            "GIT_PROJECT_ROOT": self.directory,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "HTTP_GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        command = [program("git"), "http-backend"]
        answer = subprocess.run(command, env=env, input=request, capture_output=True).stdout
        head, _, body = answer.partition(b"\r\n\r\n")
        headers = email.message_from_bytes(head)
        self.send_response(int(headers.get("Status", "200").split()[0]))
        self.send_header("Content-Type", headers.get("Content-Type", "text/plain"))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serving(folder):
    """Gives the address under which `config`, `mpi-operator` and `charts` in `folder` are found."""
    _package_charts(folder / "charts")
    _copy(
        module_folder("github.com/kubeflow/mpi-operator") / "manifests",
        folder / "mpi-operator" / "manifests",
    )
    for command in (
        ["init"],
        ["add", "."],
        ["commit", "-m", "Copy"],
        ["tag", STACK.git["mpi"].version],
    ):
        git(folder / "mpi-operator", *command)
    with _Server(("127.0.0.1", 0), partial(_Handler, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def helm(*arguments, env=None):
    done = subprocess.run([lab_program("helm"), *arguments], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def chart_folder(key):
    """Upstream's own chart, as the module of its program has it."""
    module, folder = {
        "gpu": (GPU_OPERATOR, "deployments/gpu-operator"),
        "nfd": ("sigs.k8s.io/node-feature-discovery", "deployment/helm/node-feature-discovery"),
        "sriov": (SRIOV_OPERATOR, "deployment/sriov-network-operator-chart"),
    }[key]
    return module_folder(module) / folder


def network_crds():
    return [mirror_file(f.path) for f in crd_files() if f.kinds[0].startswith(_NETWORK_GROUPS)]


def _package_charts(folder):
    network = _network_chart(folder.parent / "network-operator")
    for source, version in (
        (chart_folder("nfd"), STACK.charts["nfd"].version),
        (chart_folder("gpu"), STACK.charts["gpu"].version),
        (chart_folder("gpu"), NEXT_GPU_OPERATOR),
        (network, STACK.charts["network"].version),
        (kueue_chart(folder.parent / "kueue"), STACK.charts["kueue"].version),
    ):
        helm("package", source, f"--version={version}", f"--app-version={version}", "-d", folder)
    helm("repo", "index", folder)


def kueue_chart(folder):
    """Upstream's, without the API that shows a queue's order: no server here could be reached."""
    _copy(module_folder("sigs.k8s.io/kueue") / "charts/kueue", folder)
    shutil.rmtree(folder / "templates/visibility")
    return folder


def _network_chart(folder):
    """A stand-in: NVIDIA's values and CRDs and the SR-IOV operator, but no Network Operator."""
    sriov = folder / "charts" / "sriov-network-operator"
    _copy(chart_folder("sriov"), sriov)
    (folder / "crds").mkdir()
    for crd in network_crds():
        shutil.copyfile(crd, folder / "crds" / crd.name)
    values = "Mellanox/network-operator/v26.4.1/deployment/network-operator/values.yaml"
    shutil.copyfile(mirror_file(values), folder / "values.yaml")
    part = {"name": sriov.name, "version": "1.0.0", "condition": "sriovNetworkOperator.enabled"}
    for chart, parts in ((sriov, []), (folder, [part])):
        about = {"apiVersion": "v2", "name": chart.name, "version": "1.0.0", "dependencies": parts}
        (chart / "Chart.yaml").write_text(yaml.safe_dump(about))
    return folder


def _copy(source, target):
    """Go keeps modules read-only."""
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for parent, _, _ in os.walk(target):
        os.chmod(parent, 0o755)
